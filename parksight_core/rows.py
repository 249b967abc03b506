"""Divide a row of spaces, given by its four corners, in true perspective."""

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError

_CLICK_SLIP_PX = 4.0


def _lean(corners: Array) -> float:
    """How fast the ground's scale changes from left to right; zero for a level camera."""
    horizon = np.linalg.inv(geometry.unit_square_to(corners - corners.mean(axis=0)))[2]
    return float(horizon[0] / horizon[2])


def _levelled(corners: Array) -> Array:
    """The nearest corners that a level camera could see, if a click's slip is enough to get there.

    A long thin row's perspective rests on the heights of its two ends, so a slip of two pixels
    there can shift the middle by half a space.
    """
    moved, nudges = corners, 0.01 * np.eye(8).reshape(8, 4, 2)
    for _ in range(2):
        slope = np.array([_lean(moved + nudge) - _lean(moved) for nudge in nudges]) / 0.01
        moved = moved - (_lean(moved) * slope / (slope @ slope)).reshape(4, 2)
    return moved if np.abs(moved - corners).max() <= _CLICK_SLIP_PX else corners


def divide_row(corners: Array, count: int, depth: int = 1, level: bool = True) -> Array:
    """Spaces that are equal on the ground, so the far ones come out smaller.

    The row runs from the first corner to the second; `depth` 2 is a double row. Without
    `level`, the corners are taken as exact.
    """
    corners = corners[[0, 1, 3, 2]] if geometry.is_crossed(corners) else corners
    if geometry.is_crossed(corners) or not geometry.is_convex(geometry.clockwise(corners)):
        raise ParksightError("click a row's four corners in order, going round it")
    cells = np.array([(along, deep) for deep in range(depth) for along in range(count)])
    shares = (geometry.UNIT_SQUARE + cells[:, None]) / (count, depth)
    return geometry.transform(
        geometry.unit_square_to(_levelled(corners) if level else corners), shares
    )
