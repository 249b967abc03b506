"""`parksight lot ...`"""

from pathlib import Path

import click

from parksight.commands import options
from parksight.commands.options import FILE, NEW_FILE


@click.group()
def lot() -> None:
    """Bring marked spaces in from other tools, or take them out."""


@lot.command("import")
@click.argument("file", type=FILE)
@click.option("--out", type=NEW_FILE, required=True, help="Lot file to write.")
@click.option("--image", type=FILE, help="The picture that was marked; it becomes the reference.")
@click.option("--size", metavar="WxH", help="That picture's size, if it is not at hand.")
@options.overwrite_file
def import_(file: Path, out: Path, image: Path | None, size: str | None, overwrite: bool) -> None:
    """Read PKLot, CNRPark-EXT, ACPDS, labelme, COCO, Ultralytics, YAML or a mask.

    \b
    parksight lot import bounding_boxes.json --image north.jpg --out north.json
    """
    from parksight.lots import import_lot, parse_size

    imported = import_lot(file, image, parse_size(size) if size else None)
    imported.save_new(out, overwrite)
    width, height = imported.image_size
    click.echo(f"Wrote {len(imported.spaces)} spaces, marked at {width}x{height}, to {out}.")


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
