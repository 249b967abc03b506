"""The homography from satellite pixels to camera pixels, fitted to point pairs.

Its sign is kept so that the third coordinate is positive in front of the camera.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError, reading
from parksight_core.limits import MAX_COORDINATE, MAX_POINT_PAIRS, MAX_POINTS_BYTES
from parksight_core.tables import read_table, write_rows

COLUMNS = ("satellite_x", "satellite_y", "camera_x", "camera_y")
_MOST_MISCLICKS = 5
# A mis-click must explain this much squared error, in clicks that are good to a pixel...
_MISCLICK_ERROR = 40
# ...and this many times what a pair among the others does.
_MISCLICK_RATIO = 12


@dataclass(frozen=True, eq=False)
class Homography:
    """`errors` and `left_out_errors` are in camera pixels, one for each pair given."""

    matrix: Array
    errors: Array
    used: Array
    left_out_errors: Array

    @property
    def misclicked(self) -> list[int]:
        """The pairs that were left out, counted from one."""
        return (np.flatnonzero(~self.used) + 1).tolist()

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


def _misfit(pairs: Array) -> float:
    """Squared error, allowing for a satellite click's slip being magnified near the camera."""
    matrix = _least_squares(pairs)
    if matrix is None or (geometry.homogeneous(matrix, pairs[:, :2])[:, 2] <= 0).any():
        return 1e12
    mapped = geometry.transform(matrix, pairs[:, :2])
    steps = [geometry.transform(matrix, pairs[:, :2] + step) - mapped for step in np.eye(2)]
    jacobian = np.stack(steps, axis=-1)
    covariance = np.eye(2) + jacobian @ jacobian.transpose(0, 2, 1)
    residual = (mapped - pairs[:, 2:])[..., None]
    return float((residual * (np.linalg.pinv(covariance) @ residual)).sum())


def _without_misclicks(pairs: Array) -> Array:
    """Drop the worst pair again and again; keep the drops up to the last that mattered."""
    kept = best = np.arange(len(pairs))
    misfit = _misfit(pairs)
    for _ in range(min(len(pairs) - 5, max(len(pairs) // 4, 1), _MOST_MISCLICKS)):
        trials = [np.delete(kept, index) for index in range(len(kept))]
        misfits = [_misfit(pairs[trial]) for trial in trials]
        kept, gain, misfit = trials[int(np.argmin(misfits))], misfit - min(misfits), min(misfits)
        if gain > max(_MISCLICK_ERROR, _MISCLICK_RATIO * misfit / (len(kept) - 4)):
            best = kept
    return np.isin(np.arange(len(pairs)), best)


def fit_homography(pairs: Array) -> Homography:
    if not 4 <= len(pairs) <= MAX_POINT_PAIRS:
        raise ParksightError(f"a homography needs 4 to {MAX_POINT_PAIRS} pairs, not {len(pairs)}")
    if not (np.abs(pairs) <= MAX_COORDINATE).all():
        raise ParksightError("a coordinate is far outside any picture")
    if flaw := _flaw_in_layout(pairs):
        raise ParksightError(flaw)
    used = _without_misclicks(pairs)
    matrix = _least_squares(pairs[used])
    if matrix is None:
        raise ParksightError("these points fit no homography")
    if flaw := _flaw_in_layout(pairs[used]) or _flaw_in_view(matrix, pairs[used]):
        raise ParksightError(flaw)
    errors = _errors(matrix, pairs)
    left_out = np.where(used, np.nan, errors)
    for index in np.flatnonzero(used) if used.sum() > 4 else ():
        others = _least_squares(pairs[used & (np.arange(len(pairs)) != index)])
        if others is not None:
            left_out[index] = _errors(others, pairs)[index]
    return Homography(matrix, errors, used, left_out)


def fit_points_file(path: Path) -> Homography:
    pairs = read_points(path)
    with reading(path, "a points file"):
        homography = fit_homography(pairs)
    for number in homography.misclicked:
        log.warning("%s: pair %d looks mis-clicked, and is left out", path, number)
    return homography
