"""What a space looks like, in a few numbers that owe nothing to any model."""

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule

APPEARANCE_RULE = CropRule("context", size=24, context=1.0)
CELLS = 8
APPEARANCE_LENGTH = CELLS * CELLS * 3
_LEAST_CORRELATION = 0.8
_FLAT_CONTRAST = 0.08  # of the mean brightness; below it, a pattern is noise or a faint shadow
_LEAST_CHANGE = 0.04  # likewise
_DARK = 16  # grey levels, added to the brightness so that noise in the dark is not magnified
_AROUND = np.ones((3, 3), np.uint8)


def appearances_of(crops: Array) -> Array:
    """The mean colour in each cell of a grid over each crop, as a row of bytes."""
    side = crops.shape[1]
    size_wh = CELLS, CELLS * len(crops)
    cells = cv2.resize(crops.reshape(-1, side, 3), size_wh, interpolation=cv2.INTER_AREA)
    return cells.reshape(len(crops), APPEARANCE_LENGTH)


def patterns_of(appearances: Array) -> Array:
    """Unit vectors that ignore exposure. Their last element makes any two flat crops alike."""
    levels = appearances.astype(np.float32)
    mean = levels.mean(axis=-1, keepdims=True)
    flatness = _FLAT_CONTRAST * APPEARANCE_LENGTH**0.5 * (mean + _DARK)
    pattern = np.concatenate([levels - mean, flatness], axis=-1)
    return pattern / np.linalg.norm(pattern, axis=-1, keepdims=True)


def similarity(first: Array, second: Array) -> Array:
    """From -1 to 1, for one pair of appearances or for each row of two stacks."""
    return (patterns_of(first) * patterns_of(second)).sum(axis=-1)


def looks_the_same(first: Array, second: Array) -> Array:
    """Whether a space shows the same vehicle, or the same bare ground, both times."""
    return similarity(first, second) >= _LEAST_CORRELATION


def has_changed(before: Array, after: Array) -> Array:
    """For each row of two stacks, whether something has come or gone, rather than merely shifted.

    A cell must be lighter or darker than all the cells about it were. So a swaying camera, which
    only slides the paint and the neighbours along, changes nothing.
    """
    grids = []
    for appearances in (before, after):
        exposure = appearances.mean(axis=1, keepdims=True, dtype=np.float32) + _DARK
        grids.append((appearances / exposure).reshape(-1, CELLS, 3))
    changed = np.zeros(len(before), bool)
    for one, other in (grids, grids[::-1]):
        excess = np.maximum(cv2.erode(one, _AROUND) - other, other - cv2.dilate(one, _AROUND))
        inner = excess.reshape(-1, CELLS, CELLS, 3)[:, 1:-1, 1:-1]
        changed |= inner.clip(0).mean(axis=(1, 2, 3)) > _LEAST_CHANGE
    return changed
