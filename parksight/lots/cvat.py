"""CVAT's own XML for pictures."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from parksight.lots.found import Found, Shape, as_spaces, picture_named, with_label_categories
from parksight.lots.questions import Answers
from parksight_core.errors import ParksightError

_KINDS = ("polygon", "box", "points")


def _shapes(marked: Any) -> list[Shape]:
    label = marked.get("label", "")
    if marked.tag == "box":
        box = np.array([marked.attrib[key] for key in ("xtl", "ytl", "xbr", "ybr")], float)
        if degrees := float(marked.get("rotation", 0)):
            centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
            return [Shape("polygon", cv2.boxPoints((tuple(centre), tuple(size), degrees)), label)]
        return [Shape("box", box, label)]
    points = [point.split(",") for point in marked.attrib["points"].strip("; ").split(";")]
    if marked.tag == "points":
        return [Shape("point", point, label) for point in points]
    return [Shape("polygon", points, label)]


def read_cvat(root: Any, path: Path, answers: Answers) -> Found:
    images = root.findall("image")
    if not images:
        raise ParksightError("it has tracks and no pictures; export it as 'CVAT for images'")
    image = images[answers.pick_picture([entry.attrib["name"] for entry in images])]
    shapes = [shape for marked in image if marked.tag in _KINDS for shape in _shapes(marked)]
    return Found(
        as_spaces(with_label_categories(shapes), answers),
        (int(image.attrib["width"]), int(image.attrib["height"])),
        picture_named(image.attrib["name"], path),
        [f"the {e.tag} on line {e.sourceline}" for e in image if e.tag not in _KINDS],
    )
