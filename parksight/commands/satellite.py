"""The `apklot` commands that take a user's own satellite image to blocks and spaces."""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import FILE, NEW_FILE
from parksight.commands.printing import percent, print_json, print_table
from parksight_core.console import log
from parksight_core.errors import ParksightError, some_of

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


@click.command()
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


@click.command()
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


@click.command()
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


@click.command()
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
