"""`parksight apklot`, and its commands that convert, train and evaluate."""

from pathlib import Path
from typing import Any

import click

from apklot_tf import TASK
from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FOLDER, POSITIVE, SECONDS
from parksight.commands.printing import percent, print_json, print_summaries, print_table
from parksight_core.console import log


@click.group()
def apklot() -> None:
    """Parking blocks: segment satellite images, and carry them to a camera's view."""


@apklot.command()
@click.argument("source", metavar="SRC", type=FOLDER)
@click.option("--out", type=NEW_FOLDER, default="tfrecords/apklot", help="Records folder.")
@options.metres_per_pixel
@click.option(
    "--labelme",
    "use_labelme",
    is_flag=True,
    help="Use training/ and testing/, not the Pascal masks.",
)
@click.option("--label", default="1", help="The labelme label that means a parking block.")
@options.force
@options.as_json
def convert(as_json: bool, **arguments: Any) -> None:
    """Convert APKLOT, or a folder of labelme files, to TFRecords.

    \b
    parksight apklot convert APKLOT --out tfrecords/apklot
    """
    from apklot_tf.records.conversion import GROUP, convert, statistics

    records = convert(**arguments)
    splits, about = statistics(records), records.group(GROUP).about
    if as_json:
        print_json({**about, "splits": splits, "skipped": records.skipped})
        return
    rows = [
        [
            name,
            s["images"],
            s["polygons"],
            f"{s['polygons_per_image']:.1f}",
            percent(s["block_share"]),
        ]
        for name, s in splits.items()
    ]
    print_table(["split", "images", "polygons", "polygons an image", "block pixels"], rows)
    click.echo(
        f"{about['dataset']}, split by {about['split_by']}, at {about['metres_per_pixel']:.4g} m "
        f"per pixel, is in {arguments['out']}; {len(records.skipped)} skipped."
    )


@apklot.command()
@options.records
@options.out_run
@options.unet_budget
@click.option("--jitter", is_flag=True, help="The paper's crop, flips and rotation.")
@click.option("--batch", type=COUNT, help="Batch size. Without it: 16.")
@click.option("--rate", type=POSITIVE, help="First learning rate. Without it: the preset's.")
@click.option(
    "--min-rate", type=POSITIVE, help="Use the paper's crops, and its SGD down to this rate."
)
@options.as_json
def train(records: Path, out: Path, network: Any, as_json: bool, **arguments: Any) -> None:
    """Train a U-Net, or your own network. Repeat it to resume.

    \b
    parksight apklot train tfrecords/apklot --out runs/blocks
    """
    options.open_records(records, TASK)  # mistakes are named before TensorFlow loads
    from apklot_tf.training.training import train

    if arguments["min_rate"]:
        arguments |= {"optimizer": "sgd", "varied_crops": False}
    metrics = train(records, out, model=network, **arguments)
    if as_json:
        print_json(metrics)
    else:
        click.echo(
            f"Trained for {metrics['steps']} steps; loss {metrics['loss']:.3f}, validation IoU "
            f"{percent(metrics.get('validation_iou'))}. The run is in {out}."
        )


@apklot.command()
@click.argument("model")
@options.records
@click.option(
    "--split",
    type=click.Choice(["test", "validation", "train", "all"]),
    default="test",
    help="Images to score.",
)
@click.option("--out", type=NEW_FOLDER, help="Folder for a report with box plots.")
@options.as_json
def evaluate(model: str, records: Path, split: str, out: Path | None, as_json: bool) -> None:
    """Score a model on satellite images: accuracy and foreground IoU.

    \b
    parksight apklot evaluate runs/blocks tfrecords/apklot --out reports/blocks
    """
    from apklot_tf.camera.evaluation import save_evaluation
    from apklot_tf.evaluation import evaluate
    from apklot_tf.records.conversion import GROUP
    from apklot_tf.segmenter import Segmenter

    segmenter, opened = Segmenter.load(model), options.open_records(records, TASK)
    summary = evaluate(segmenter, opened, split)
    if out:
        dataset = opened.group(GROUP).about["dataset"]
        data = f"Measured on {len(summary['images'])} satellite images of '{dataset}' ({split})."
        log.info("The report is %s", save_evaluation({model: summary}, out, data))
    if as_json:
        print_json(summary)
        return
    rows = [[i["id"], percent(i["accuracy"]), percent(i["iou"])] for i in summary["images"]]
    print_table(["image", "accuracy", "IoU"], rows)
    print_summaries({model: summary})


@apklot.command("evaluate-camera")
@click.argument("pairs", metavar="PAIRS.csv", type=FILE)
@options.out_folder
@click.option("--model", "models", multiple=True, default=["bundled"], help="Model; repeatable.")
@options.as_json
def evaluate_camera(pairs: Path, out: Path, models: tuple[str, ...], as_json: bool) -> None:
    """Score models in the camera's view, beside the true masks sent the same way.

    \b
    parksight apklot evaluate-camera views/pairs.csv --out reports/camera
    """
    from apklot_tf.camera import evaluation
    from apklot_tf.segmenter import Segmenter

    listed = evaluation.read_pairs(pairs)
    summaries = evaluation.evaluate_pairs(listed, {name: Segmenter.load(name) for name in models})
    data = evaluation.describe_views([pair.camera.name for pair in listed])
    log.info("The report is %s", evaluation.save_evaluation(summaries, out, data))
    if as_json:
        print_json(summaries)
    else:
        print_summaries(summaries)


@apklot.command("render-views")
@options.records
@options.out_folder
@click.option("--views", type=COUNT, default=3, help="Views of each test image.")
@click.option("--noise", type=SECONDS, default=1.0, help="Click noise in both pictures, in pixels.")
@options.seed
def render_views(records: Path, out: Path, views: int, noise: float, seed: int) -> None:
    """Render camera views of the test images, with points and a pairs file.

    \b
    parksight apklot render-views tfrecords/apklot --out views
    """
    from apklot_tf.camera.rendering import render_pairs
    from apklot_tf.records.tiles import read_tiles

    tiles = (
        (t.image, t.mask, t.metres_per_pixel)
        for t in read_tiles(options.open_records(records, TASK), "test")
    )
    click.echo(render_pairs(tiles, out, views, noise, seed))
