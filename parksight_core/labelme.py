"""labelme files, old (no shape types, no image size) and current."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading
from parksight_core.files import read_bytes, relative_to_file, write_json
from parksight_core.images import IMAGE_SUFFIXES
from parksight_core.limits import MAX_COORDINATE, MAX_IMAGE_BYTES


@dataclass(frozen=True, eq=False)
class Shape:
    label: str
    kind: str
    points: Array

    def outline(self) -> Array:
        if self.kind == "rectangle":
            return geometry.box_corners(self.points.min(axis=0), self.points.max(axis=0))
        if self.kind not in ("polygon", "oriented_rectangle"):
            raise ParksightError(f"the shape {self.label!r} is a {self.kind}, not an outline")
        return self.points


def shapes_of(document: Mapping[str, Any], path: Path) -> list[Shape]:
    with reading(path, "a labelme file"):
        shapes = [
            Shape(
                str(entry["label"]).strip(),
                entry.get("shape_type") or "polygon",
                np.array(entry["points"], float).reshape(len(entry["points"]), 2),
            )
            for entry in document["shapes"]
        ]
        if not all((np.abs(shape.points) <= MAX_COORDINATE).all() for shape in shapes):
            raise ValueError("a coordinate is not a plausible number")
        return shapes


def image_file(document: Mapping[str, Any], path: Path) -> Path | None:
    """The picture with the file's own stem; `imagePath` is often stale, so it comes second."""
    suffixes = (*IMAGE_SUFFIXES, *(suffix.upper() for suffix in IMAGE_SUFFIXES))
    candidates = [path.with_suffix(suffix) for suffix in suffixes]
    named = str(document.get("imagePath") or "")
    if named.lower().endswith(IMAGE_SUFFIXES):
        candidates += [relative_to_file(path, named), path.with_name(PureWindowsPath(named).name)]
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def image_content(document: Mapping[str, Any], path: Path) -> bytes | None:
    """The encoded picture that the shapes were drawn on, if it is embedded or at hand."""
    if document.get("imageData"):
        with reading(path, "a labelme file"):
            return base64.b64decode(document["imageData"])
    file = image_file(document, path)
    return read_bytes(file, MAX_IMAGE_BYTES) if file else None


def write_labelme(path: Path, shapes: Iterable[Shape], image_path: str, size_wh: Size) -> None:
    entries: list[dict[str, Any]] = [
        {
            "label": shape.label,
            "points": shape.points.round(2).tolist(),
            "group_id": None,
            "shape_type": shape.kind,
            "flags": {},
        }
        for shape in shapes
    ]
    write_json(
        path,
        {
            "version": "5.0.0",
            "flags": {},
            "shapes": entries,
            "imagePath": image_path,
            "imageData": None,
            "imageWidth": size_wh[0],
            "imageHeight": size_wh[1],
        },
    )
