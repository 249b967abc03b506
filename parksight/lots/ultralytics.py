"""The list of Ultralytics' ParkingManagement."""

from pathlib import Path

from parksight_core.files import write_json
from parksight_core.lots import Lot


def export_ultralytics(lot: Lot, out: Path) -> None:
    """That format has only whole-pixel polygons, so boxes and clicks become their outlines."""
    outlines = zip(lot.spaces, lot.outlines, strict=True)
    rings = [space.points if space.mark == "polygon" else quad for space, quad in outlines]
    write_json(out, [{"points": ring.round().astype(int).tolist()} for ring in rings])
