"""A classifier's accuracy through spaces that nobody marked: the point at zero clicks."""

from itertools import groupby, islice

import numpy as np

from parksight_core.arrays import Array, size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.learning.records import Records
from pklot_tf.finder import fusing
from pklot_tf.finder.scanning import Finder
from pklot_tf.finder.scores import match_centres
from pklot_tf.records.reading import StoredFrame, read_frames

_MOST_FRAMES = 240  # of a camera, so that the full PKLot costs minutes and not hours
_FRAMES_TO_FIND = 8  # of each day


def _days(records: Records, camera: str, split: str) -> list[list[StoredFrame]]:
    """Cameras move between days. A frame with no date is a view of its own."""
    every = -(-records.group(camera).counts[split]["frames"] // _MOST_FRAMES)
    frames = islice(read_frames(records, camera, split), 0, None, every)
    ordered = sorted(frames, key=lambda frame: (frame.day, frame.name))
    return [list(day) for _, day in groupby(ordered, lambda frame: frame.day or frame.name)]


def found_crops(
    finder: Finder, records: Records, camera: str, split: str, rule: CropRule
) -> tuple[Array, Array, int]:
    """Crops cut by the finder's outlines, their true labels, and how many labels it missed."""
    crops, labels, missed = [np.zeros((0, rule.size, rule.size, 3), np.uint8)], [], 0
    for day in _days(records, camera, split):
        looks = [finder(frame.image()) for frame in fusing.spread(day, _FRAMES_TO_FIND)]
        spaces = fusing.settled(looks, size_of(day[0].image()))
        for frame in day:
            partners = match_centres(spaces, frame.marks.outlines).partners
            matched = partners >= 0
            if matched.any():
                windows = rule.windows(spaces.quads[matched], frame.marks.square_side)
                crops.append(Cropper(windows, rule.size)(frame.image()))
            labels.extend(frame.marks.labels[partners[matched]])
            missed += len(frame.marks.labels) - int(matched.sum())
    return np.concatenate(crops), np.array(labels, int), missed
