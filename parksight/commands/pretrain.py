"""`parksight pklot pretrain`: the bundled model's recipe."""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FOLDER
from parksight.commands.printing import percent, print_json, print_table
from pklot_tf import TASK


@click.command()
@click.argument("records", type=FOLDER, nargs=-1, required=True)
@options.out_run
@click.option("--exclude", multiple=True, help="Camera to leave out; repeatable.")
@click.option(
    "--stall-tiles",
    type=FOLDER,
    help="Also train on these satellite tiles, which have labelme stalls/ and cars/ folders.",
)
@click.option(
    "--streets", type=FOLDER, help="Also train on these drone pictures, which have YOLO boxes."
)
@click.option("--start", type=FOLDER, help="Go on from the weights of this finished run.")
@click.option("--steps", type=COUNT, help="Training steps. Without it: 8,000.")
@options.pretrained
@options.seed
@options.as_json
def pretrain(
    records: tuple[Path, ...],
    out: Path,
    overwrite: bool,
    exclude: tuple[str, ...],
    stall_tiles: Path | None,
    streets: Path | None,
    start: Path | None,
    as_json: bool,
    **changes: Any,
) -> None:
    """Train the bundled model's recipe on every camera's training split.

    \b
    parksight pklot pretrain tfrecords/pklot tfrecords/acpds --out runs/general
    """
    sources = [options.open_records(folder, TASK) for folder in records]
    from pklot_tf.general.training import Recipe, pretrain

    recipe = Recipe(**{name: value for name, value in changes.items() if value is not None})
    metrics = pretrain(sources, out, recipe, exclude, overwrite, stall_tiles, streets, start)
    if as_json:
        print_json(metrics)
        return
    held = [(k.removeprefix("held_out/"), percent(v)) for k, v in metrics.items() if "/" in k]
    print_table(["camera", "held-out accuracy"], held)
    click.echo(f"The run is in {out}.")
