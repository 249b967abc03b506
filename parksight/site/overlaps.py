"""Propose more links between two cameras, from the ground plane that the first few give."""

import cv2
import numpy as np

from parksight.site.bays import shared_spaces
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.lots import Lot

_FEWEST_LINKS, _FEW_LINKS = 4, 8
# Shares of the way from a space to its nearest neighbour.
_SAME_PLACE_WITHIN, _SLIP = 0.45, 0.12
_TRIALS, _MOST_ROUNDS = 12, 10


def _centres(lot: Lot) -> Array:
    """Where the diagonals cross, which unlike the corners' mean is one spot in every view."""
    a, b, c, d = np.moveaxis(
        np.pad(lot.outlines, ((0, 0), (0, 0), (0, 1)), constant_values=1), 1, 0
    )
    crossings = np.cross(np.cross(a, c), np.cross(b, d))
    return crossings[:, :2] / crossings[:, 2:]


def _facing(quad: Array, direction: Array) -> Array:
    """`direction` in terms of the quad's own sides, as a unit vector; alike in every view."""
    a, b, c, d = quad
    along = np.linalg.solve(np.column_stack([b - a + c - d, d - a + c - b]), direction)
    return along / max(np.linalg.norm(along), 1e-9)


class _Overlap:
    """Pairs are rows of a space's index in the first lot, and its index in the second."""

    def __init__(self, first: Lot, second: Lot, links: Array) -> None:
        self._ours, self._theirs = _centres(first), _centres(second)
        self._spacing = geometry.nearest_distances(self._theirs)
        self.pairs = links
        # Links along one row fix no plane by their centres alone.
        self._corners = [
            corner
            for row, column in links
            if first.spaces[row].mark == second.spaces[column].mark == "polygon"
            for corner in self._paired_corners(
                first.outlines[row], second.outlines[column], row, column
            )
        ]
        # Each round's pairs steady the plane, so that the next can reach further from the links.
        for _ in range(_MOST_ROUNDS):
            if not self._grow():
                break

    def _paired_corners(self, ours: Array, theirs: Array, row: int, column: int) -> Array:
        """Either outline may start at any corner; the way to another link tells which."""
        others = self._ours[self.pairs[:, 0]] - self._ours[row]
        far_row, far_column = self.pairs[np.linalg.norm(others, axis=1).argmax()]
        facing = _facing(ours, self._ours[far_row] - self._ours[row])
        direction = self._theirs[far_column] - self._theirs[column]
        turns = (np.roll(theirs, turn, axis=0) for turn in range(4))
        turned = max(turns, key=lambda quad: _facing(quad, direction) @ facing)
        return np.column_stack([ours, turned, np.full(4, self._spacing[column])])

    def _landings(self, slips: np.random.Generator | None = None) -> Array:
        """Where each of our centres falls in their picture."""
        rows, columns = self.pairs.T
        centres = np.column_stack([self._ours[rows], self._theirs[columns], self._spacing[columns]])
        source, target, spacing = np.hsplit(np.vstack([centres, *self._corners]), [2, 4])
        if slips:
            target = target + slips.normal(0, _SLIP, target.shape) * spacing
        matrix = cv2.findHomography(source, target)[0] if len(source) >= 4 else None
        if matrix is None:
            return np.full_like(self._ours, np.inf)
        return cv2.perspectiveTransform(self._ours[None], matrix)[0]

    def _is_near(self, landings: Array, columns: Array) -> Array:
        misses = np.linalg.norm(landings - self._theirs[columns], axis=-1)
        return misses < _SAME_PLACE_WITHIN * self._spacing[columns]

    def explains(self, pairs: Array) -> bool:
        return bool(self._is_near(self._landings()[pairs[:, 0]], pairs[:, 1]).all())

    def contradicts(self, pair: Array) -> bool:
        return bool(((self.pairs == pair).sum(axis=1) == 1).any())

    def _grow(self) -> bool:
        """Add the pairs that survive slips in the marking. False if there were none."""
        landed, slips = self._landings(), np.random.default_rng(0)
        nearest = np.array([np.abs(self._theirs - point).sum(axis=1).argmin() for point in landed])
        trials = np.array([landed, *(self._landings(slips) for _ in range(_TRIALS))])
        rows = np.flatnonzero(self._is_near(trials, nearest).all(axis=0))
        rows = rows[np.bincount(nearest[rows], minlength=1)[nearest[rows]] == 1]
        rows = rows[~np.isin(rows, self.pairs[:, 0]) & ~np.isin(nearest[rows], self.pairs[:, 1])]
        self.pairs = np.vstack([self.pairs, np.column_stack([rows, nearest[rows]])])
        return len(rows) > 0


def likely_links(first: Lot, second: Lot) -> list[tuple[str, str]]:
    """The ids of more pairs. None while the plane is unsure."""
    linked = shared_spaces(first, second)
    if len(linked) < _FEWEST_LINKS:
        return []
    links = np.array([(first.ids.index(a), second.ids.index(b)) for a, b in linked])
    overlap = _Overlap(first, second, links)
    if not overlap.explains(links):  # one of them is wrong, or the ground is no plane
        return []
    # A plane bends to fit one wrong link among few, so each is also put to the others.
    if len(links) <= _FEW_LINKS and any(
        _Overlap(first, second, np.delete(links, index, axis=0)).contradicts(link)
        for index, link in enumerate(links)
    ):
        return []
    found = sorted(overlap.pairs[len(links) :].tolist())
    return [(first.ids[row], second.ids[column]) for row, column in found]
