"""`parksight pklot ...`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FOLDER
from parksight.commands.printing import percent, print_json, print_table
from pklot_tf import ANNOTATIONS, FINE_TUNING_EPOCHS, MAX_EPOCHS, TASK

ANNOTATION = click.Choice(ANNOTATIONS)


@click.group()
def pklot() -> None:
    """Occupancy: convert datasets, train, evaluate and run the paper's experiments."""


@pklot.command()
@click.argument("folder", metavar="DIR", type=NEW_FOLDER)
@click.option("--url", help="A mirror of the archive.")
@click.option("--size", type=COUNT, help="Its size in bytes, if it is another archive.")
@click.option("--sha256", help="Its digest, if it is another archive.")
def download(folder: Path, **mirror: Any) -> None:
    """Download (4.9 GB), check and unpack PKLot. Repeat it to resume.

    \b
    parksight pklot download data
    """
    from pklot_tf.datasets.download import download

    click.echo(download(folder, **{name: value for name, value in mirror.items() if value}))


@pklot.command()
@click.argument("source", metavar="SRC", type=FOLDER)
@click.option("--out", type=NEW_FOLDER, default="tfrecords/pklot", help="Records folder.")
@click.option(
    "--annotation",
    "annotations",
    type=ANNOTATION,
    multiple=True,
    default=ANNOTATIONS,
    help="Crops to store.",
)
@click.option("--lot", type=FILE, help="With --labels: SRC is a folder of your own frames.")
@click.option("--labels", type=FILE, help="Labels for your own frames.")
@click.option("--train-too", is_flag=True, help="Split CNRPark-EXT by days, not all to test.")
@options.force
@options.as_json
def convert(as_json: bool, **arguments: Any) -> None:
    """Convert PKLot, ACPDS, CNRPark-EXT or your own frames to TFRecords.

    \b
    parksight pklot convert data/PKLot --out tfrecords/pklot
    """
    from pklot_tf.records.writing import convert

    records = convert(**arguments)
    if as_json:
        print_json(
            {
                "cameras": {n: g.counts for n, g in records.groups.items()},
                "skipped": records.skipped,
            }
        )
        return
    keys = ("frames", "empty", "occupied", "unlabelled")
    rows = [
        [name, split, *(group.counts[split][key] for key in keys)]
        for name, group in sorted(records.groups.items())
        for split in sorted(group.counts, key=lambda split: split != "train")
    ]
    print_table(["camera", "split", *keys], rows)
    click.echo(f"Records are in {arguments['out']}; {len(records.skipped)} files skipped.")


@pklot.command(context_settings={"allow_extra_args": True})
@options.records
@click.option(
    "--camera", "cameras", multiple=True, required=True, help="Camera to train on; repeatable."
)
@click.option("--annotation", type=ANNOTATION, required=True, help="Kind of crop.")
@options.out_run
@click.option("--augment", is_flag=True, help="Add flip, saturation, contrast, shift and zoom.")
@click.option("--epochs", type=COUNT, default=MAX_EPOCHS, help="Most epochs; it may stop early.")
@options.network
@options.seed
@options.deterministic
@options.as_json
def train(records: Path, network: Any, as_json: bool, **arguments: Any) -> None:
    """Train the paper's 3-conv network, or your own. Repeat it to resume.

    \b
    parksight pklot train tfrecords/pklot --camera PUCPR --annotation polygon --out runs/pucpr
    """
    from parksight_core.runs import check_destination

    arguments["cameras"] += tuple(click.get_current_context().args)  # --camera A B
    options.open_records(records, TASK)  # mistakes are named before TensorFlow loads
    check_destination(arguments["out"], arguments["overwrite"])
    from pklot_tf.paper.training import train

    metrics = train(records, model=network, **arguments)
    if as_json:
        print_json(metrics)
    else:
        click.echo(
            f"Trained for {len(metrics['history'])} epochs; validation accuracy "
            f"{percent(metrics['validation']['accuracy'])}. The run is in {arguments['out']}."
        )


@pklot.command()
@click.argument("model")
@options.records
@click.option("--camera", "cameras", multiple=True, help="Only this camera; repeatable.")
@click.option(
    "--split",
    type=click.Choice(["train", "valid", "test"]),
    help="Without it: test, or else valid.",
)
@options.as_json
def evaluate(model: str, records: Path, as_json: bool, **arguments: Any) -> None:
    """Score a model for each camera and weather.

    \b
    parksight pklot evaluate runs/pucpr tfrecords/pklot
    """
    from pklot_tf.classifier import Classifier
    from pklot_tf.evaluation import evaluate

    result = evaluate(Classifier.load(model), options.open_records(records, TASK), **arguments)
    if as_json:
        print_json(result)
        return
    rows = []
    for camera, whole in [*result["cameras"].items(), ("all", result["overall"])]:
        weathers = {f"  {name}": part for name, part in whole.get("weather", {}).items()}
        for name, part in [(camera, whole), *(weathers.items() if len(weathers) > 1 else ())]:
            accuracies = percent(part["accuracy"]), percent(part["balanced_accuracy"])
            auc = part["auc"] and f"{part['auc']:.4f}"
            confusion = ["{} / {}".format(*row) for row in part["confusion"]]
            rows.append([name, part["samples"], *accuracies, auc, *confusion])
    print_table(
        ["camera", "samples", "accuracy", "balanced", "AUC", "is empty", "is occupied"], rows
    )
    click.echo("The last two columns count: said empty / said occupied.")


@pklot.command()
@click.argument("run")
@options.records
@click.option("--camera", required=True, help="Target camera.")
@click.option("--samples", "count", type=COUNT, required=True, help="Random labels to use.")
@options.out_run
@options.guard
@click.option("--epochs", type=COUNT, default=FINE_TUNING_EPOCHS, help="Epochs.")
@options.network_of_run
@options.seed
@options.deterministic
@options.as_json
def finetune(
    run: str,
    records: Path,
    guard: bool,
    epochs: int,
    seed: int,
    deterministic: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Fine-tune a run on a few samples of another camera.

    \b
    parksight pklot finetune runs/pucpr tfrecords/pklot --camera UFPR05 --samples 1000 --out run2
    """
    from parksight_core.litert import model_location
    from pklot_tf.classifier import BUNDLED_RUN

    base, opened = model_location(run, BUNDLED_RUN), options.open_records(records, TASK)
    from pklot_tf.paper.finetuning import finetune
    from pklot_tf.paper.recipe import PaperRecipe

    recipe = PaperRecipe(epochs, seed=seed, deterministic=deterministic)
    result = finetune(base, opened, recipe=recipe, guarded=guard, **arguments)
    if as_json:
        print_json(result)
        return
    roles = dict.fromkeys(result["sources"], "source") | {result["target"]: "target"}
    before, after = result["before"]["cameras"], result["after"]["cameras"]
    rows = [
        [c, roles.get(c, ""), percent(before[c]["accuracy"]), percent(after[c]["accuracy"])]
        for c in after
    ]
    print_table(["camera", "role", "before", "after"], rows)
