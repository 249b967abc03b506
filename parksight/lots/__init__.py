"""Lots from other tools' files, and back out to them."""

from parksight.lots.importing import Imported, import_lot, import_marks, parse_size
from parksight.lots.labelme import export_labelme
from parksight.lots.questions import Question
from parksight.lots.ultralytics import export_ultralytics

__all__ = [
    "Imported",
    "Question",
    "export_labelme",
    "export_ultralytics",
    "import_lot",
    "import_marks",
    "parse_size",
]
