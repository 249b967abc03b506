"""Lots from other tools' files, and back out to them."""

from parksight.lots.importing import import_lot, parse_size
from parksight.lots.labelme import export_labelme
from parksight.lots.ultralytics import export_ultralytics

__all__ = ["export_labelme", "export_ultralytics", "import_lot", "parse_size"]
