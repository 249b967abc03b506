"""ACPDS (Marek, 2021): every photo is its own view, with corners in 0..1."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import reading
from parksight_core.files import read_json
from pklot_tf.datasets.frames import Camera, Frame, Marks

ANNOTATIONS_FILE = "annotations.json"


def photos(document: Mapping[str, Any]) -> Iterator[tuple[str, str, Array, Array]]:
    """Each photo's split, file name, corners and labels."""
    for split, part in document.items():
        rows = zip(part["file_names"], part["rois_list"], part["occupancy_list"], strict=True)
        for name, corners, labels in rows:
            outlines = np.array(corners, float).reshape(len(labels), 4, 2)
            yield split, name, outlines, np.array(labels, bool).astype(int)


def _marks(corners: Array, labels: Array, size_wh: Size) -> Marks:
    ids = [str(number + 1) for number in range(len(labels))]
    return Marks(ids, geometry.as_quads(list(corners * size_wh)), labels)


def find_cameras(source: Path) -> list[Camera]:
    path = source / ANNOTATIONS_FILE
    camera = Camera("ACPDS", "ACPDS", {})
    with reading(path, "ACPDS's annotations"):
        for split, name, corners, labels in photos(read_json(path)):
            if split not in ("train", "valid", "test"):
                raise ValueError(f"unknown split {split!r}")
            frame = Frame(source / "images" / name, partial(_marks, corners, labels), (path,))
            camera.splits.setdefault(split, []).append(frame)
    return [camera]
