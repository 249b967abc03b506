"""CNRPark-EXT (Amato et al., 2017): a CSV of squares for each camera, and one list of labels."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import files_under, read_text
from parksight_core.limits import MAX_LIST_BYTES
from parksight_core.tables import read_table
from pklot_tf.datasets.frames import UNLABELLED, Camera, Frame, Marks, split_by_days

LABELS_FILE = "LABELS/all.txt"
MARKED_SIZE = (2592, 1944)  # the CSVs are in these pixels, though the frames are 1000x750
_LABEL = re.compile(r".*_(\d{4}-\d\d-\d\d)_(\d\d)\.(\d\d)_C(\d+)_(\d+)\.jpg\s+([01])")
_FRAME = re.compile(r"(\d{4}-\d\d-\d\d)_(\d\d)(\d\d)")


def read_slots(path: Path) -> dict[str, Array]:
    """Each slot's box, as left, top, right and bottom in MARKED_SIZE pixels."""
    slots = {}
    for row in read_table(path, ["slotid", "x", "y", "w", "h"], MAX_LIST_BYTES):
        x, y, w, h = (row.number(column) for column in "xywh")
        if row["slotid"] in slots or min(w, h) <= 0:
            raise ParksightError(f"{row.place}: slot {row['slotid']} is repeated or has no area")
        slots[row["slotid"]] = np.array([x, y, x + w, y + h])
    return slots


def _read_labels(path: Path) -> dict[tuple[int, str], dict[str, int]]:
    labels: dict[tuple[int, str], dict[str, int]] = defaultdict(dict)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if found := _LABEL.fullmatch(line.strip()):
            day, hour, minute, camera, slot, state = found.groups()
            labels[int(camera), f"{day}_{hour}{minute}"][slot] = int(state)
        elif line.strip():
            raise ParksightError(f"{path}, line {number}: not a crop's name and its label")
    return labels


def _marks(slots: dict[str, Array], labels: dict[str, int], size_wh: Size) -> Marks:
    boxes = np.array(list(slots.values())).reshape(-1, 2, 2) * size_wh / MARKED_SIZE
    states = np.array([labels.get(slot, UNLABELLED) for slot in slots])
    return Marks(list(slots), geometry.box_corners(boxes[:, 0], boxes[:, 1]), states)


def find_cameras(source: Path, train_too: bool = False) -> list[Camera]:
    labels = _read_labels(source / LABELS_FILE)
    pictures = defaultdict(list)
    for path in files_under(source, (".jpg",), skip="PATCHES"):
        if re.fullmatch(r"camera\d+", path.parent.name) and _FRAME.fullmatch(path.stem):
            pictures[int(path.parent.name.removeprefix("camera"))].append(path)
    cameras = []
    for number, paths in sorted(pictures.items()):
        csv = source / f"camera{number}.csv"
        slots = read_slots(csv) if csv.exists() else {}
        frames, skipped = [], []
        for path in paths:
            states = labels.get((number, path.stem), {})
            if unknown := states.keys() - slots.keys():
                skipped.append(f"{path}: labels for slots not in {csv.name}: {some_of(unknown)}")
            if states.keys() & slots.keys():
                time = _FRAME.sub(r"\1T\2:\3:00", path.stem)
                marks, weather = partial(_marks, slots, states), path.parents[2].name.lower()
                frames.append(Frame(path, marks, (csv, source / LABELS_FILE), time, weather))
            elif not states:
                skipped.append(f"{path}: has no labels")
        splits = split_by_days(frames) if train_too else {"test": frames}
        cameras.append(Camera(f"CNRPark-EXT-{number}", "CNRPark-EXT", splits, skipped))
    return cameras
