"""A user's own camera: a folder of frames, a lot file and a labels file."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Size
from parksight_core.errors import ParksightError
from parksight_core.lots import SQUARE_SIZE, Lot
from pklot_tf.datasets.frames import UNLABELLED, Camera, Frame, Marks, split_by_days
from pklot_tf.labels import find_frames, read_labels

DATASET = "own frames"
_DATE = re.compile(r"(20\d\d)[-_]?(0[1-9]|1[0-2])[-_]?([0-3]\d)")


def _marks(lot: Lot, labels: dict[str, int], size_wh: Size) -> Marks:
    matrix = lot.to_frame(size_wh)
    states = np.array([labels.get(name, UNLABELLED) for name in lot.ids])
    side = (lot.square_size or SQUARE_SIZE) * matrix[0, 0]
    return Marks(lot.ids, geometry.transform(matrix, lot.outlines), states, side)


def find_cameras(source: Path, lot_file: Path, labels_file: Path) -> list[Camera]:
    """Split by the dates in the frames' names; with fewer than two days, all frames train."""
    lot, pictures = Lot.load(lot_file), find_frames(source)
    by_frame: dict[str, dict[str, int]] = defaultdict(dict)
    for (name, space), label in read_labels(labels_file, pictures, lot).items():
        by_frame[name][space] = label
    if not by_frame:
        raise ParksightError(f"{labels_file}: no row has a state yet")
    frames = []
    for name, labels in sorted(by_frame.items()):
        day = "-".join(date.groups()) if (date := _DATE.search(name)) else ""
        marks = partial(_marks, lot, labels)
        frames.append(Frame(pictures[name].absolute(), marks, (lot_file, labels_file), day))
    days = {frame.day for frame in frames}
    splits = split_by_days(frames) if len(days) > 1 and all(days) else {"train": frames}
    clicks = any(space.mark == "point" for space in lot.spaces)
    return [Camera(lot.name, DATASET, splits, clicks_only=clicks)]
