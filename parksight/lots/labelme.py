"""labelme files, in and out."""

from pathlib import Path
from typing import Any

from parksight.lots.found import Found, Shape, as_spaces, with_label_categories
from parksight.lots.questions import Answers
from parksight_core import labelme
from parksight_core.arrays import size_of
from parksight_core.files import written_from
from parksight_core.images import decode_image
from parksight_core.lots import Lot, Mark, check_space_count

_KINDS: dict[Mark, str] = {"polygon": "polygon", "box": "rectangle", "point": "point"}
_LINES = ("line", "linestrip")


def _shape(drawn: labelme.Shape) -> Shape:
    if drawn.kind == "point":
        return Shape("point", drawn.points[0], drawn.label)
    if drawn.kind == "rectangle":
        return Shape("box", drawn.outline()[::2].ravel(), drawn.label)
    return Shape("polygon", drawn.outline(), drawn.label)


def read_labelme(document: dict[str, Any], path: Path, answers: Answers) -> Found:
    check_space_count(len(document["shapes"]))
    drawn = labelme.shapes_of(document, path)
    shapes = with_label_categories([_shape(each) for each in drawn if each.kind not in _LINES])
    found = Found(as_spaces(shapes, answers), picture=labelme.image_file(document, path))
    found.skipped = [f"the line {each.label!r}" for each in drawn if each.kind in _LINES]
    if document.get("imageWidth"):
        found.size = int(document["imageWidth"]), int(document["imageHeight"])
    elif content := labelme.image_content(document, path):
        found.size = size_of(decode_image(content, path))
    return found


def export_labelme(lot: Lot, out: Path) -> None:
    shapes = [labelme.Shape(s.id, _KINDS[s.mark], s.points) for s in lot.spaces]
    image = written_from(out, lot.reference) if lot.reference else f"{out.stem}.jpg"
    labelme.write_labelme(out, shapes, image, lot.image_size)
