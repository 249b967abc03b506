"""`parksight lot ...`"""

from pathlib import Path

import click

from parksight.commands import options
from parksight.commands.options import FILE, NEW_FILE
from parksight_core.console import log
from parksight_core.errors import some_of

_HOW_TO_ANSWER = {
    "picture": "with --image (or only its size, with --size WxH)",
    "picture_name": "with --image-name, or with an --image of that name",
    "categories": "with --category NAME for each (or --category all)",
    "box_wh": "with --box-size WxH. For clicks on the spaces' centres give --layout point, "
    "and for four corners after another --layout polygon",
    "layout": "with --layout",
}


@click.group()
def lot() -> None:
    """Bring marked spaces in from other tools, or take them out."""


@lot.command("import")
@click.argument("file", type=FILE)
@click.option("--out", type=NEW_FILE, required=True, help="Lot file to write.")
@click.option(
    "--image", type=FILE, help="The picture or video that was marked; it gives the reference."
)
@click.option("--size", metavar="WxH", help="The size that it was marked at, if not its own.")
@click.option("--image-name", metavar="NAME", help="Which picture, in a file that covers several.")
@click.option(
    "--category",
    "categories",
    metavar="NAME",
    multiple=True,
    help="A category that marks spaces. Repeat it for several, or give 'all'.",
)
@click.option("--box-size", metavar="WxH", help="A space's size, in a list of top-left corners.")
@click.option(
    "--layout",
    type=click.Choice(["xyxy", "xywh", "cxcywh", "polygon", "point"]),
    help="What bare numbers mean, where the file does not show it.",
)
@options.overwrite_file
def import_(
    file: Path,
    out: Path,
    image: Path | None,
    size: str | None,
    image_name: str | None,
    categories: tuple[str, ...],
    box_size: str | None,
    layout: str | None,
    overwrite: bool,
) -> None:
    """Read spaces from a labelling tool, a dataset, a mask or a home-made list.

    \b
    parksight lot import bounding_boxes.json --image north.jpg --out north.json
    """
    from parksight.lots import Question, import_marks, parse_size

    try:
        imported = import_marks(
            file,
            image,
            size_wh=parse_size(size) if size else None,
            categories=categories,
            box_wh=parse_size(box_size) if box_size else None,
            layout=layout,
            picture_name=image_name,
        )
    except Question as question:
        raise click.ClickException(f"{question}, {_HOW_TO_ANSWER[question.parameter]}") from None
    imported.save(out, overwrite)
    if imported.skipped:
        log.warning("%s: skipped %s", file, some_of(imported.skipped))
    width, height = imported.lot.image_size
    click.echo(f"Wrote {len(imported.lot.spaces)} spaces, marked at {width}x{height}, to {out}.")


@lot.command("export")
@click.argument("file", metavar="LOT.json", type=FILE)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["labelme", "ultralytics"]),
    required=True,
    help="Format to write.",
)
@click.option("--out", type=NEW_FILE, required=True, help="File to write.")
def export(file: Path, kind: str, out: Path) -> None:
    """Write a lot for labelme or Ultralytics.

    \b
    parksight lot export north.json --format labelme --out north-labelme.json
    """
    from parksight.lots import export_labelme, export_ultralytics
    from parksight_core.files import check_not_input
    from parksight_core.lots import Lot

    loaded = Lot.load(file)
    check_not_input([out], [loaded.reference])
    (export_labelme if kind == "labelme" else export_ultralytics)(loaded, out)
    click.echo(f"Wrote {len(loaded.spaces)} spaces to {out}.")
