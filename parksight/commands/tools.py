"""`parksight export`, `serve` and `demo`"""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import FOLDER, NEW_FOLDER, PATH


@click.command()
@click.argument("run")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["savedmodel", "litert"]),
    required=True,
    help="Format to write.",
)
@click.option("--out", type=PATH, required=True, help="Folder for a SavedModel, file for LiteRT.")
@click.option("--int8", is_flag=True, help="Quantise LiteRT: a quarter the size, and faster.")
def export(run: str, kind: str, out: Path, int8: bool) -> None:
    """Export a run of either kind, or the bundled occupancy model.

    \b
    parksight export runs/pucpr --format litert --int8 --out pucpr.tflite
    """
    from parksight_core.files import check_not_input
    from parksight_core.learning.runs import finished_run
    from parksight_core.litert import model_location
    from pklot_tf.classifier import BUNDLED_RUN

    if int8 and kind != "litert":
        raise click.UsageError("--int8 goes with --format litert")
    folder = model_location(run, BUNDLED_RUN)
    finished_run(folder)
    check_not_input([out], folder.glob("model.*"))
    for layers in ("pklot_tf.networks", "apklot_tf.networks"):
        import_module(layers)  # registers our own layers, which Keras needs to load a model
    from parksight_core.learning.export import export_litert, export_saved_model

    if kind == "litert":
        export_litert(folder, out, int8)
    else:
        export_saved_model(folder, out)
    click.echo(f"Wrote {out}.")


@click.command()
@click.argument("workspace", type=NEW_FOLDER)
@click.option(
    "--host", default="127.0.0.1", help="Address to listen on. Beyond loopback, a token is needed."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, help="Port; 0 picks a free one."
)
@click.option(
    "--token", envvar="PARKSIGHT_TOKEN", show_envvar=True, help="Secret that visitors must give."
)
@click.option(
    "--allow-host", "hosts", multiple=True, help="Another name of this machine; repeatable."
)
@click.option("--camera", metavar="SOURCE", help="Camera to take pictures from and to watch.")
def serve(**arguments: Any) -> None:
    """Set up and watch a camera in the browser.

    \b
    parksight serve north
    """
    from parksight.web.server import serve

    serve(announce=click.echo, **arguments)


@click.command()
@click.option("--data", type=FOLDER, help="Real PKLot to use, instead of a drawn car park.")
@click.option("--out", type=NEW_FOLDER, default="parksight-demo", help="Folder to write.")
@options.seed
def demo(data: Path | None, out: Path, seed: int) -> None:
    """Run both pipelines end to end, and leave a workspace to open.

    \b
    parksight demo
    """
    from parksight.demo.tour import run_demo

    root = click.get_current_context().find_root().command

    def run(arguments: list[str]) -> None:
        if root.main(arguments, standalone_mode=False):
            raise click.ClickException("that step of the demo failed")

    run_demo(out, data, seed, run, click.secho)
