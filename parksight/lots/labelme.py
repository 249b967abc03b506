"""labelme files, in and out."""

from collections import Counter
from pathlib import Path
from typing import Any

from parksight.lots.found import Found
from parksight_core import labelme
from parksight_core.arrays import size_of
from parksight_core.files import written_from
from parksight_core.images import decode_image
from parksight_core.lots import Lot, Mark, Space, check_space_count

_LABELME_KINDS: dict[Mark, str] = {"polygon": "polygon", "box": "rectangle", "point": "point"}


def read_labelme(document: dict[str, Any], path: Path) -> Found:
    check_space_count(len(document["shapes"]))
    shapes = labelme.shapes_of(document, path)
    # A label that repeats is a class, such as "stall", and not an id.
    totals, seen = Counter(shape.label for shape in shapes), Counter[str]()
    spaces = []
    for shape in shapes:
        seen[shape.label] += 1
        name = shape.label if totals[shape.label] == 1 else f"{shape.label}-{seen[shape.label]}"
        if shape.kind == "point":
            spaces.append(Space.marked(name, "point", shape.points[0]))
        elif shape.kind == "rectangle":
            spaces.append(Space.marked(name, "box", shape.outline()[::2].ravel()))
        else:
            spaces.append(Space.marked(name, "polygon", shape.outline()))
    found = Found(spaces, picture=labelme.image_file(document, path))
    if document.get("imageWidth"):
        found.size = int(document["imageWidth"]), int(document["imageHeight"])
    elif content := labelme.image_content(document, path):
        found.size = size_of(decode_image(content, path))
    return found


def export_labelme(lot: Lot, out: Path) -> None:
    shapes = [labelme.Shape(s.id, _LABELME_KINDS[s.mark], s.points) for s in lot.spaces]
    image = written_from(out, lot.reference) if lot.reference else f"{out.stem}.jpg"
    labelme.write_labelme(out, shapes, image, lot.image_size)
