"""`parksight export`"""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import PATH
from parksight_core.console import log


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
@options.network_of_run
def export(run: str, kind: str, out: Path, int8: bool, network: Any) -> None:
    """Export a run of any kind, or the bundled occupancy model.

    \b
    parksight export runs/pucpr --format litert --int8 --out pucpr.tflite
    """
    from apklot_tf.segmenter import BlocksCard
    from parksight_core.errors import reading
    from parksight_core.files import check_not_input, write_bytes
    from parksight_core.litert import model_location
    from parksight_core.runs import LITERT_FILE, finished_run
    from pklot_tf.adapt.corrections import carried_by, with_corrections
    from pklot_tf.classifier import BUNDLED_RUN, OccupancyCard
    from pklot_tf.finder.card import FinderCard

    if int8 and kind != "litert":
        raise click.UsageError("--int8 goes with --format litert")
    folder = model_location(run, BUNDLED_RUN)
    stored = finished_run(folder)["card"]
    with reading(folder, "a run folder"):
        kinds = {kind.task: kind for kind in (OccupancyCard, BlocksCard, FinderCard)}
        card = kinds[stored["task"]].from_json(stored)
    check_not_input([out], folder.glob("model.*"))
    corrections = carried_by(folder / LITERT_FILE)
    for layers in ("pklot_tf.general.network", "apklot_tf.training.networks"):
        import_module(layers)  # registers our own layers, which Keras needs to load a model
    from parksight_core.learning.export import export_litert, export_saved_model

    if kind == "litert":
        export_litert(folder, card, out, int8, network)
        if corrections:
            write_bytes(out, with_corrections(out, corrections))
    else:
        export_saved_model(folder, card, out, network)
        if corrections:
            log.warning("a SavedModel is the network alone; LiteRT also carries the corrections")
    click.echo(f"Wrote {out}.")
