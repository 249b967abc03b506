"""Arguments and options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from parksight.live import FROZEN_AFTER_S
from parksight_core.files import check_not_input

if TYPE_CHECKING:
    from parksight_core.learning.records import Records

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Measure(click.FloatRange):
    """A plain `FloatRange` lets "nan" and "inf" through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return (
            number if math.isfinite(number) else self.fail(f"{value} is not a number", param, ctx)
        )


class _File(click.Path):
    """A file to read, or to write. A command may not be given one file as both."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        if ctx:
            read, written = ctx.meta.setdefault("parksight.files", ([], []))
            (read if self.exists else written).append(path)
            check_not_input(written, read)
        return path


PATH = click.Path(path_type=Path)
FILE = _File(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = _File(dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
POSITIVE = Measure(min=0, min_open=True)
SECONDS = Measure(min=0)


class _Network(click.ParamType[Any]):
    name = "FILE.py:FUNCTION"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from parksight_core.learning.networks import Network

        return Network.parse(value)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name


def open_records(folder: Path, task: str) -> "Records":
    """Imported on use, so that commands which only read pictures load nothing of `learning`."""
    from parksight_core.learning.records import Records

    return Records.open(folder, task)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Random seed.")
records = click.argument("records", type=FOLDER)
force = click.option("--force", is_flag=True, help="Convert even if the source is unchanged.")
out_folder = click.option("--out", type=NEW_FOLDER, required=True, help="Folder to write.")
out_run = together(
    click.option("--out", type=NEW_FOLDER, required=True, help="Run folder to write or resume."),
    click.option("--overwrite", is_flag=True, help="Replace a finished run, once this one is."),
)
model = click.option("--model", default="bundled", help="Run folder, .tflite file or 'bundled'.")
pretrained = click.option(
    "--pretrained/--no-pretrained",
    default=True,
    help="Start the encoder from ImageNet weights, downloaded once.",
)
network = click.option(
    "--network", type=_Network(), help="A function that gives your own Keras model to train."
)
network_of_run = click.option(
    "--network", type=_Network(), help="The run's network, if it has layers of your own."
)
deterministic = click.option(
    "--deterministic/--no-deterministic",
    default=True,
    help="On a GPU, give the same weights for the same seed, at some cost in speed.",
)
guard = click.option("--guard", is_flag=True, help="Use the guard against forgetting.")
metres_per_pixel = click.option(
    "--metres-per-pixel",
    type=Measure(0.001, 10),
    help="Ground resolution. Without it: a GeoTIFF's or world file's, else an estimate.",
)
unet_budget = together(
    click.option(
        "--preset", type=click.Choice(["fast", "paper"]), default="fast", help="Network and recipe."
    ),
    click.option("--steps", type=COUNT, help="Most training steps. Without it: the preset's."),
    click.option("--crop", type=click.IntRange(32, 2048), help="Side of the training crops."),
    network,
    pretrained,
    seed,
    deterministic,
)
framing = together(
    click.option(
        "--fit",
        type=click.Choice(["exact", "stretch", "crop", "pad"]),
        default="exact",
        help="How frames of another shape show the marked picture.",
    ),
    click.option(
        "--follow/--no-follow",
        default=True,
        help="Move the spaces with the camera, if the lot has a reference picture.",
    ),
)
lot_file = click.option("--lot", type=FILE, required=True, help="Lot file.")
overwrite_file = click.option(
    "--overwrite", is_flag=True, help="Replace a different file at --out."
)
frozen_after = click.option(
    "--frozen-after",
    type=SECONDS,
    default=FROZEN_AFTER_S,
    help="Seconds of identical video that mean frozen; 0 for never.",
)
