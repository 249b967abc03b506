"""The homography from satellite pixels to camera pixels, fitted to point pairs.

Its sign is kept so that the third coordinate is positive in front of the camera.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from apklot_tf.camera.slips import explanations
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.limits import MAX_COORDINATE, MAX_POINT_PAIRS, MAX_POINTS_BYTES
from parksight_core.tables import read_table, write_rows

COLUMNS = ("satellite_x", "satellite_y", "camera_x", "camera_y")
_NAMED_FROM, _DOUBTED_FROM, _SUSPECTED_FROM = 0.97, 0.2, 0.01  # probabilities of having slipped
_INNOCENCE_NEEDED = 0.2  # with less chance than this that the rest are all good, ask for more
_LEAST_NOISE_PX = 1.5
_LARGE_ERROR_PX = 12
_UNSURE_SHARE = 0.25  # of a space's short side


@dataclass(frozen=True, eq=False)
class Homography:
    """`errors` and `left_out_errors` are in camera pixels, one for each pair given.

    One of the `suspects`, counted from one, was mis-clicked, but the pairs cannot tell which.
    """

    matrix: Array
    pairs: Array
    used: Array
    suspects: list[int]
    slip_chances: Array
    errors: Array
    left_out_errors: Array

    @property
    def misclicked(self) -> list[int]:
        """The pairs that were left out, counted from one."""
        return (np.flatnonzero(~self.used) + 1).tolist()

    @property
    def warning(self) -> str:
        """Why this fit should not be trusted as it is, if there is a reason."""
        if self.suspects:
            return (
                f"A pair is mis-clicked, and it could be any of {some_of(self.suspects)}. Check "
                "them, or add one more pair away from the others."
            )
        if len(doubted := np.flatnonzero(self.used & (self.slip_chances > _DOUBTED_FROM))):
            return f"Check these pairs, which fit the others poorly: {some_of(doubted + 1)}."
        if self.used.sum() == 4:
            return "Any four pairs fit exactly, so a slip would not show. Add two more to check."
        if (worst := self.errors[self.used].max()) > _LARGE_ERROR_PX:
            return f"The pairs are up to {worst:.0f} px off. Are they all on flat ground?"
        return ""

    def uncertainty(self, points: Array) -> Array:
        """How far each satellite point may land from its true place: a deviation in camera px."""
        pairs, kept = self.pairs[self.used], int(self.used.sum())
        noise = max(_misfit(pairs) / max(2 * kept - 8, 1), _LEAST_NOISE_PX**2)
        weights = np.linalg.pinv(_click_covariances(self.matrix, pairs[:, :2]))
        # In centred units, or the sums below would span too many orders of magnitude.
        centre, spread = pairs[:, :2].mean(axis=0), pairs[:, :2].std()
        matrix = self.matrix @ [[spread, 0, centre[0]], [0, spread, centre[1]], [0, 0, 1]]
        fitted, asked = (_gradients(matrix, (p - centre) / spread) for p in (pairs[:, :2], points))
        covariance = noise * np.linalg.inv(np.einsum("nia,nij,njb->ab", fitted, weights, fitted))
        deviations = np.sqrt(np.abs(np.einsum("nia,ab,nib->n", asked, covariance, asked)))
        places = geometry.transform(self.matrix, points)
        for number in self.suspects:
            rival = _least_squares(
                self.pairs[self.used & (np.arange(len(self.used)) != number - 1)]
            )
            if rival is not None:
                gaps = np.linalg.norm(geometry.transform(rival, points) - places, axis=1)
                deviations = np.maximum(deviations, gaps)
        return deviations

    def is_unsure(self, stalls: Array) -> Array:
        """Which of these satellite quads may land partly on a neighbour."""
        sides = np.linalg.norm(geometry.edges(geometry.transform(self.matrix, stalls)), axis=-1)
        return self.uncertainty(stalls.mean(axis=1)) > _UNSURE_SHARE * sides.min(axis=1)

    def to_json(self) -> dict[str, Any]:
        def rms(errors: Array) -> float | None:
            finite = errors[self.used & np.isfinite(errors)]
            return float(np.sqrt(np.mean(finite**2))) if len(finite) else None

        rows = zip(self.errors, self.left_out_errors, self.used, strict=True)
        return {
            "matrix": self.matrix.tolist(),
            "rms_px": rms(self.errors),
            "leave_one_out_rms_px": rms(self.left_out_errors),
            "outliers": self.misclicked,
            "suspects": self.suspects,
            "warning": self.warning,
            "points": [
                {
                    "pair": number,
                    "error_px": float(error),
                    "leave_one_out_px": float(left_out) if np.isfinite(left_out) else None,
                    "used": bool(used),
                }
                for number, (error, left_out, used) in enumerate(rows, 1)
            ],
        }


def read_points(path: Path) -> Array:
    """One row of COLUMNS for each pair."""
    rows = read_table(path, COLUMNS, MAX_POINTS_BYTES)
    return np.array([[row.number(column) for column in COLUMNS] for row in rows]).reshape(-1, 4)


def write_points(path: Path, pairs: Array, keep_notes: bool = False) -> None:
    """With `keep_notes`, a pair keeps its other cells in `path` while either point stays put."""
    notes = {}
    for row in read_table(path, COLUMNS, MAX_POINTS_BYTES) if keep_notes else ():
        values = np.round([row.number(column) for column in COLUMNS], 2).tolist()
        notes["satellite", *values[:2]] = notes["camera", *values[2:]] = row.others(COLUMNS)
    rows = [
        dict(zip(COLUMNS, pair, strict=True))
        | (notes.get(("satellite", *pair[:2])) or notes.get(("camera", *pair[2:]), {}))
        for pair in pairs.round(2).tolist()
    ]
    write_rows(path, COLUMNS, rows)


def _facing(matrix: Array, visible: Array) -> Array:
    depth = np.median(geometry.homogeneous(matrix, visible)[:, 2])
    return matrix * np.sign(depth) / (abs(matrix[2, 2]) or 1)


def _least_squares(pairs: Array) -> Array | None:
    matrix, _ = cv2.findHomography(pairs[:, :2], pairs[:, 2:], 0)
    usable = matrix is not None and np.isfinite(matrix).all() and np.linalg.det(matrix) != 0
    return _facing(matrix, pairs[:, :2]) if usable else None


def _errors(matrix: Array, pairs: Array) -> Array:
    return np.linalg.norm(geometry.transform(matrix, pairs[:, :2]) - pairs[:, 2:], axis=1)


def _flaw_in_layout(pairs: Array) -> str | None:
    for picture, points in (("satellite", pairs[:, :2]), ("camera", pairs[:, 2:])):
        gaps = np.linalg.norm(points[:, None] - points, axis=-1) + np.tri(len(points)) * 9
        if gaps.min() < 1:
            first, second = np.array(np.unravel_index(gaps.argmin(), gaps.shape)) + 1
            return f"pairs {first} and {second} have the same {picture} point, repeated"
        # Four points in general position exist unless all, or all but one, share a line.
        for index in range(len(points)):
            rest = np.delete(points, index, axis=0)
            along, across = np.linalg.svd(rest - rest.mean(axis=0), compute_uv=False)
            if across < max(0.012 * along, np.sqrt(len(rest)) * 0.7):
                return (
                    f"the {picture} points are collinear (all, or all but one, lie on one "
                    "line); spread them over the ground"
                )
    return None


def _flaw_in_view(matrix: Array, pairs: Array) -> str | None:
    if (geometry.homogeneous(matrix, pairs[:, :2])[:, 2] <= 0).any():
        return "no camera could see these points so; two pairs may be swapped or mirrored"
    if np.linalg.det(matrix) < 0:
        return "the camera points are a mirror image of the satellite points; are they mirrored?"
    return None


def _click_covariances(matrix: Array, points: Array) -> Array:
    """For clicks good to a pixel in both pictures. A satellite click's is magnified up close."""
    mapped = geometry.transform(matrix, points)
    steps = [geometry.transform(matrix, points + step) - mapped for step in np.eye(2)]
    jacobian = np.stack(steps, axis=-1)
    return (np.eye(2) + jacobian @ jacobian.transpose(0, 2, 1)) / 2


def _gradients(matrix: Array, points: Array) -> Array:
    """How each mapped point moves with the matrix's first eight entries: (points, 2, 8)."""
    mapped = geometry.homogeneous(matrix, points)
    rows = np.column_stack([points, np.ones(len(points))]) / mapped[:, 2:]
    places, zeros = mapped[:, :2] / mapped[:, 2:], np.zeros_like(rows)
    across = np.hstack([rows, zeros, -places[:, :1] * rows])
    down = np.hstack([zeros, rows, -places[:, 1:] * rows])
    return np.stack([across, down], axis=1)[..., :8]


def _misfit(pairs: Array) -> float:
    matrix = _least_squares(pairs)
    if matrix is None or _flaw_in_view(matrix, pairs):
        return 1e12
    residual = (geometry.transform(matrix, pairs[:, :2]) - pairs[:, 2:])[..., None]
    weights = np.linalg.pinv(_click_covariances(matrix, pairs[:, :2]))
    return float((residual * (weights @ residual)).sum())


def _sort_out(pairs: Array) -> tuple[Array, list[int], Array]:
    """Which pairs to use, the suspects' numbers, and each pair's chance of having slipped."""
    chances = explanations(len(pairs), lambda kept: _misfit(pairs[kept]))
    guilt = np.zeros(len(pairs))
    for slipped, chance in chances.items():
        guilt[list(slipped)] += chance
    used = guilt < _NAMED_FROM
    if used.sum() < 5 or _flaw_in_layout(pairs[used]):  # nothing would be left to check the fit
        used[:] = True
    if chances.get(frozenset(np.flatnonzero(~used).tolist()), 0) >= _INNOCENCE_NEEDED:
        return used, [], guilt
    return used, (np.flatnonzero(used & (guilt >= _SUSPECTED_FROM)) + 1).tolist(), guilt


def fit_homography(pairs: Array) -> Homography:
    if not 4 <= len(pairs) <= MAX_POINT_PAIRS:
        raise ParksightError(f"a homography needs 4 to {MAX_POINT_PAIRS} pairs, not {len(pairs)}")
    if not (np.abs(pairs) <= MAX_COORDINATE).all():
        raise ParksightError("a coordinate is far outside any picture")
    if flaw := _flaw_in_layout(pairs):
        raise ParksightError(flaw)
    used, suspects, chances = _sort_out(pairs)
    matrix = _least_squares(pairs[used])
    if matrix is None:
        raise ParksightError("these points fit no homography")
    if flaw := _flaw_in_view(matrix, pairs[used]):
        raise ParksightError(flaw)
    errors = _errors(matrix, pairs)
    left_out = np.where(used, np.nan, errors)
    for index in np.flatnonzero(used) if used.sum() > 4 else ():
        others = _least_squares(pairs[used & (np.arange(len(pairs)) != index)])
        if others is not None:
            left_out[index] = _errors(others, pairs)[index]
    return Homography(matrix, pairs, used, suspects, chances, errors, left_out)


def fit_points_file(path: Path) -> Homography:
    pairs = read_points(path)
    with reading(path, "a points file"):
        homography = fit_homography(pairs)
    for number in homography.misclicked:
        log.warning("%s: pair %d looks mis-clicked, and is left out", path, number)
    return homography
