"""`parksight lot detect`, `parksight lot nudge` and `parksight pklot train-finder`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FILE
from parksight.commands.printing import print_json, print_table
from parksight_core.errors import some_of
from parksight_core.files import check_not_input

_finding = options.together(
    click.argument("sources", metavar="SOURCE...", nargs=-1, required=True),
    click.option("--out", type=NEW_FILE, required=True, help="Lot file to write."),
    click.option(
        "--minutes",
        type=options.Measure(0, 7 * 24 * 60),
        default=0,
        help="How long to gather a live camera's frames; 0 takes one.",
    ),
    click.option("--certificate", metavar="sha256:HEX", help="Trust this camera certificate."),
    click.option("--model", default="bundled", help="A finder's run folder or .tflite file."),
    options.overwrite_file,
    options.as_json,
)


@click.command()
@_finding
@click.option("--overlay", type=NEW_FILE, help="Picture to write, with the spaces drawn in.")
def detect(
    sources: tuple[str, ...],
    out: Path,
    overwrite: bool,
    as_json: bool,
    overlay: Path | None,
    **finding: Any,
) -> None:
    """Find the spaces in one camera's pictures, folders, videos or live view.

    \b
    parksight lot detect day/ --out north/lot.json --overlay found.jpg
    """
    from parksight.finding import find_spaces
    from parksight_core.images import write_image

    check_not_input([out, overlay], map(Path, sources))
    found = find_spaces(sources, **finding)
    found.save(out, overwrite)
    if overlay:
        write_image(overlay, found.overlay())
    if as_json:
        print_json(
            {"spaces": len(found.spaces), "doubtful": found.doubtful, "frames": found.frames}
        )
        return
    frames = "1 frame" if found.frames == 1 else f"{found.frames} frames"
    click.echo(f"Wrote {len(found.spaces)} spaces, found in {frames}, to {out}.")
    if found.doubtful:
        click.echo(f"Check these, which are doubtful: {some_of(found.doubtful, 30)}.")


@click.command()
@click.argument("file", metavar="LOT.json", type=FILE)
@_finding
def nudge(
    file: Path,
    sources: tuple[str, ...],
    out: Path,
    overwrite: bool,
    as_json: bool,
    **finding: Any,
) -> None:
    """Move spaces that were projected from a satellite image onto what the camera sees.

    \b
    parksight lot nudge projected.json north.jpg --out north.json
    """
    import numpy as np

    from parksight.finding import find_spaces
    from parksight_core.errors import reading
    from parksight_core.lots import Lot

    lot = Lot.load(file)
    check_not_input([out], map(Path, sources))
    found = find_spaces(sources, **finding)
    with reading(file, "a lot of this camera"):
        nudged, moves = found.nudged(lot)
    nudged.save_new(out, overwrite)
    lengths = np.linalg.norm(moves, axis=1)
    moved, median = int((lengths > 0).sum()), float(np.median(lengths)) if len(lengths) else 0.0
    if as_json:
        print_json({"spaces": len(lot.spaces), "moved": moved, "median_pixels": round(median, 1)})
    else:
        click.echo(f"Moved {moved} of {len(lot.spaces)} spaces, by a median {median:.1f} pixels.")


@click.command("train-finder")
@click.argument("records", type=FOLDER, nargs=-1, required=True)
@click.option("--overhead", type=FOLDER, help="Records of satellite images with stalls outlined.")
@options.out_run
@click.option("--exclude", multiple=True, metavar="CAMERA", help="Camera to leave out.")
@click.option("--steps", type=COUNT, help="Training steps. Without it: the bundled finder's.")
@options.pretrained
@options.seed
@options.as_json
def train_finder(
    records: tuple[Path, ...],
    overhead: Path | None,
    out: Path,
    overwrite: bool,
    exclude: tuple[str, ...],
    as_json: bool,
    **changes: Any,
) -> None:
    """Train the network that finds spaces, on every camera's training frames.

    \b
    parksight pklot train-finder tfrecords/pklot tfrecords/acpds --out runs/finder
    """
    import apklot_tf
    import pklot_tf
    from parksight_core.learning.records import Records

    sources = [Records.open(folder, pklot_tf.TASK) for folder in records]
    satellite = Records.open(overhead, apklot_tf.TASK) if overhead else None
    from apklot_tf.records.tiles import read_tiles
    from pklot_tf.finder.sampling import LabelledView
    from pklot_tf.finder.training import FinderRecipe, train_finder

    tiles = read_tiles(satellite, "train") if satellite else ()
    views = [
        LabelledView.from_overhead(tile.image, tile.stalls)
        for tile in tiles
        if tile.stalls is not None and len(tile.stalls)
    ]
    if overhead and not views:
        raise click.ClickException(f"{overhead}: no training image has its stalls outlined")
    recipe = FinderRecipe(**{name: value for name, value in changes.items() if value is not None})
    metrics = train_finder(sources, views, out, recipe, exclude, overwrite)
    if as_json:
        print_json(metrics)
        return
    held = [(k.removeprefix("held_out/"), f"{v:.2f}") for k, v in metrics.items() if "/" in k]
    print_table(["camera", "held-out loss"], held)
    click.echo(f"The run is in {out}.")
