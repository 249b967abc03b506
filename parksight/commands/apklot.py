"""`parksight apklot ...`"""

from pathlib import Path
from typing import Any

import click

from apklot_tf import TASK
from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FILE, NEW_FOLDER, POSITIVE, SECONDS
from parksight.commands.printing import percent, print_json, print_summaries, print_table
from parksight_core.console import log
from parksight_core.errors import ParksightError, some_of
from parksight_core.learning.records import Records

camera_view = options.together(
    click.option("--points", type=FILE, help="CSV of matching satellite and camera points."),
    click.option("--camera-parameters", type=FILE, help="JSON of the camera's pose, instead."),
)


def _resolution(about: dict[str, Any]) -> str:
    return f"{about['metres_per_pixel']:.4g} m per pixel ({about['resolution_from']})"


def _warn_of_doubts(result: dict[str, Any]) -> None:
    if result["resolution_doubt"]:
        log.warning("%s If you know it, give --metres-per-pixel.", result["resolution_doubt"])
    if result.get("warning"):
        log.warning("%s", result["warning"])
    if result.get("unsure"):
        log.warning(
            "these spaces may be out of place; add pairs near them: %s", some_of(result["unsure"])
        )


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
    Records.open(records, TASK)  # mistakes are named before TensorFlow loads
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

    segmenter, opened = Segmenter.load(model), Records.open(records, TASK)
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


@apklot.command()
@click.argument("images", metavar="IMAGE...", type=FILE, nargs=-1, required=True)
@options.out_folder
@options.model
@options.metres_per_pixel
@options.as_json
def segment(
    images: tuple[Path, ...], out: Path, model: str, metres_per_pixel: float | None, as_json: bool
) -> None:
    """Find parking blocks: a mask, an overlay and labelme polygons for each image.

    \b
    parksight apklot segment campus.png --out blocks --metres-per-pixel 0.1
    """
    from apklot_tf.pipeline import check_outputs, segment_to_files
    from apklot_tf.satellite import open_satellite
    from apklot_tf.segmenter import Segmenter

    check_outputs(images, out)
    segmenter, results = Segmenter.load(model), []
    for image in images:
        try:
            result = segment_to_files(
                segmenter, open_satellite(image, metres_per_pixel), image, out
            )
        except ParksightError as error:
            log.error("%s", error)
            continue
        results.append(result)
        _warn_of_doubts(result)
        if not as_json:
            found = f"{result['blocks']} blocks cover {percent(result['share'])}"
            click.echo(f"{image}: {found}, at {_resolution(result)}")
    if as_json:
        print_json({"images": results})
    if len(results) < len(images):
        raise click.exceptions.Exit(1)


def _verdict(pair: dict[str, Any], suspects: list[int]) -> str:
    if not pair["used"]:
        return "mis-clicked: left out"
    return "suspect" if pair["pair"] in suspects else ""


@apklot.command()
@click.argument("points", metavar="POINTS.csv", type=FILE)
@options.as_json
def homography(points: Path, as_json: bool) -> None:
    """Fit the satellite-to-camera homography, and show each pair's error.

    \b
    parksight apklot homography points.csv
    """
    from apklot_tf.camera.homography import fit_points_file

    result = fit_points_file(points).to_json()
    if result["warning"]:
        log.warning("%s", result["warning"])
    if as_json:
        print_json(result)
        return
    rows = [
        [
            pair["pair"],
            *(pair[key] and f"{pair[key]:.2f}" for key in ("error_px", "leave_one_out_px")),
            _verdict(pair, result["suspects"]),
        ]
        for pair in result["points"]
    ]
    print_table(["pair", "error (px)", "leave-one-out (px)", ""], rows)
    click.echo(f"RMS error {result['rms_px']:.2f} px. Satellite to camera:")
    for row in result["matrix"]:
        click.echo("".join(f"{value:15.6g}" for value in row))


@apklot.command()
@click.option("--satellite", "satellite_file", type=FILE, required=True, help="Satellite image.")
@click.option(
    "--camera", "camera_file", type=FILE, required=True, help="A picture from the camera."
)
@camera_view
@options.out_folder
@options.model
@click.option("--mask", type=FILE, help="A ready satellite mask to project, instead of a model's.")
@options.metres_per_pixel
@options.as_json
def project(out: Path, as_json: bool, **arguments: Any) -> None:
    """Segment the satellite image, and draw its blocks in the camera's view.

    \b
    parksight apklot project --satellite map.png --camera cam.jpg --points points.csv --out view
    """
    from apklot_tf.pipeline import project

    result = project(out=out, **arguments)
    _warn_of_doubts(result)
    if as_json:
        print_json(result)
    else:
        click.echo(f"{result['blocks']} blocks are in view, at {_resolution(result)}. See {out}.")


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
        for t in read_tiles(Records.open(records, TASK), "test")
    )
    click.echo(render_pairs(tiles, out, views, noise, seed))


@apklot.command()
@click.argument("satellite_file", metavar="IMAGE", type=FILE)
@click.option("--out", type=NEW_FILE, required=True, help="Lot file to write.")
@options.overwrite_file
@options.metres_per_pixel
@click.option("--camera", "camera_file", type=FILE, help="Write the lot in this picture's view.")
@camera_view
@options.model
@click.option(
    "--overlay", type=NEW_FILE, help="Picture of the proposed spaces to write (.jpg or .png)."
)
@options.as_json
def stalls(out: Path, overwrite: bool, as_json: bool, **arguments: Any) -> None:
    """Propose single spaces from a satellite image, as a lot file.

    \b
    parksight apklot stalls map.png --camera cam.jpg --points points.csv --out lot.json
    """
    from apklot_tf.pipeline import propose_lot

    lot, result = propose_lot(**arguments)
    lot.save_new(out, overwrite)
    _warn_of_doubts(result)
    if as_json:
        print_json(result)
    else:
        found = f"Proposed {result['spaces']} spaces"
        if result["left_out"]:
            found += f", and left out {result['left_out']} out of sight or too small"
        click.echo(f"{found}, at {_resolution(result)}. The lot is {out}.")
