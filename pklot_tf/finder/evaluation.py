"""Crops through spaces that nobody marked, for a classifier's accuracy at zero clicks."""

import math
from itertools import islice

import numpy as np

from parksight_core.arrays import Array, size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.learning.records import Records
from pklot_tf.finder import fusing
from pklot_tf.finder.scanning import Finder
from pklot_tf.finder.scores import match_centres
from pklot_tf.records.reading import StoredFrame, read_frames

_MOST_FRAMES = 240  # of a camera, so that the full PKLot costs seconds and not hours
_FRAMES_TO_FIND = 8
_UNMOVED_PX = 2


def _same_view(first: StoredFrame, second: StoredFrame) -> bool:
    """PKLot's outlines follow a camera that has moved, and each photo of ACPDS has its own."""
    here, there = (frame.marks.outlines.mean(axis=1) for frame in (first, second))
    return bool(np.median(np.linalg.norm(here[:, None] - there, axis=-1).min(axis=1)) < _UNMOVED_PX)


def _views(records: Records, camera: str, split: str) -> list[list[StoredFrame]]:
    every = math.ceil(records.group(camera).counts[split]["frames"] / _MOST_FRAMES)
    frames = islice(read_frames(records, camera, split), 0, None, every)
    views: list[list[StoredFrame]] = []
    for frame in sorted(frames, key=lambda frame: (frame.day, frame.name)):
        if views and _same_view(views[-1][0], frame):
            views[-1].append(frame)
        else:
            views.append([frame])
    return views


def found_crops(
    finder: Finder, records: Records, camera: str, split: str, rule: CropRule
) -> tuple[Array, Array, int]:
    """Crops cut by the finder's outlines, their true labels, and how many labels it missed."""
    crops, missed = [np.zeros((0, rule.size, rule.size, 3), np.uint8)], 0
    labels: list[int] = []
    for view in _views(records, camera, split):
        looks = [finder(frame.image()) for frame in fusing.spread(view, _FRAMES_TO_FIND)]
        spaces = fusing.settled(looks, size_of(view[0].image()))
        for frame in view:
            partners = match_centres(spaces, frame.marks.outlines).partners
            matched = partners >= 0
            if matched.any():
                windows = rule.windows(spaces.quads[matched], frame.marks.square_side)
                crops.append(Cropper(windows, rule.size)(frame.image()))
            labels.extend(frame.marks.labels[partners[matched]])
            missed += len(frame.marks.labels) - int(matched.sum())
    return np.concatenate(crops), np.array(labels, int), missed
