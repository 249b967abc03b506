"""COCO files, as CVAT and Roboflow write them."""

from pathlib import Path
from typing import Any

import numpy as np

from parksight.lots.found import Found, Shape, as_spaces, picture_named
from parksight.lots.layouts import box_from
from parksight.lots.questions import Answers


def _shape(mark: dict[str, Any], categories: dict[Any, str]) -> Shape:
    category = categories.get(mark.get("category_id"), str(mark.get("category_id", "")))
    rings = mark.get("segmentation")
    if isinstance(rings, list) and len(rings) == 1:
        return Shape("polygon", np.reshape(rings[0], (-1, 2)), mark.get("id"), category)
    return Shape("box", box_from(np.array(mark["bbox"], float), "xywh"), mark.get("id"), category)


def read_coco(document: dict[str, Any], path: Path, answers: Answers) -> Found:
    images = document["images"]
    image = images[answers.pick_picture([entry["file_name"] for entry in images])]
    categories = {entry["id"]: str(entry["name"]) for entry in document.get("categories", [])}
    marks = [mark for mark in document["annotations"] if mark["image_id"] == image["id"]]
    return Found(
        as_spaces([_shape(mark, categories) for mark in marks], answers),
        (int(image["width"]), int(image["height"])),
        picture_named(image["file_name"], path),
    )
