"""Pascal VOC's XML, as labelImg and Roboflow write it."""

from pathlib import Path
from typing import Any

from parksight.lots import entries
from parksight.lots.found import Found, Shape, as_spaces, picture_named, with_label_categories
from parksight.lots.questions import Answers
from parksight_core.errors import ParksightError


def _shape(marked: Any) -> Shape:
    name = marked.findtext("name", "").strip()
    for outline in (*marked.findall("polygon"), *marked.findall("bndbox")):
        numbers = {child.tag: (child.text or "").strip() for child in outline}
        if shape := entries.shape_of(numbers, None):
            return Shape(shape.mark, shape.coordinates, name)
    raise ParksightError(f"line {marked.sourceline}: the object has no usable <bndbox>")


def read_voc(root: Any, path: Path, answers: Answers) -> Found:
    shapes = with_label_categories([_shape(marked) for marked in root.findall("object")])
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    return Found(
        as_spaces(shapes, answers),
        (width, height) if width and height else None,
        picture_named(root.findtext("filename", "").strip(), path),
    )
