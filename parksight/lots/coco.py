"""COCO files, as CVAT and Roboflow write them."""

from pathlib import Path
from typing import Any

import numpy as np

from parksight.lots.found import Found, pick
from parksight_core.files import relative_to_file
from parksight_core.lots import Space, check_space_count


def read_coco(document: dict[str, Any], path: Path, image: Path | None) -> Found:
    entry = document["images"][pick([e["file_name"] for e in document["images"]], image)]
    marks = [mark for mark in document["annotations"] if mark["image_id"] == entry["id"]]
    check_space_count(len(marks))
    spaces = []
    for number, mark in enumerate(marks, 1):
        name, rings = mark.get("id", number), mark.get("segmentation")
        if isinstance(rings, list) and len(rings) == 1:
            spaces.append(Space.marked(name, "polygon", np.reshape(rings[0], (-1, 2))))
        else:
            x, y, width, height = map(float, mark["bbox"])
            spaces.append(Space.marked(name, "box", [x, y, x + width, y + height]))
    picture = relative_to_file(path, entry["file_name"])
    size = int(entry["width"]), int(entry["height"])
    return Found(spaces, size, picture if picture.is_file() else None)
