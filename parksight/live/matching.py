"""Match two pictures by their keypoints: slow and wary, but it follows any turn or zoom."""

import threading
from functools import cached_property

import cv2
import numpy as np

from parksight.live import edges
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.images import rescale
from parksight_core.lots import SAME_SHAPE_WITHIN

_WORKING_PIXELS = 800 * 450  # SIFT needs 260 MB for a whole 720p frame
_FEWEST_INLIERS = 18
_DISTINCT = 0.8  # Lowe's ratio
_ONE_AT_A_TIME = threading.Lock()  # or a site's cameras would all take that memory at dusk


def _working_copy(image: Array) -> tuple[Array, Array]:
    """Grey and not too large, and the matrix from the picture's pixels to the copy's."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    small = rescale(grey, min(float(np.sqrt(_WORKING_PIXELS / grey.size)), 1.0))
    return small, geometry.scaling(size_of(image), size_of(small))


def _features(grey: Array) -> tuple[Array, Array]:
    even = cv2.createCLAHE(3.0, (8, 8)).apply(grey)
    mask = np.zeros_like(grey)
    edges.without_captions(mask)[:] = 255
    with _ONE_AT_A_TIME:
        sift = cv2.SIFT.create(4000, contrastThreshold=0.02)
        keypoints, descriptors = sift.detectAndCompute(even, mask)
    if descriptors is None:
        return np.zeros((0, 2)), np.zeros((0, 128), np.uint8)
    return np.array([keypoint.pt for keypoint in keypoints]) + 0.5, descriptors.astype(np.uint8)


def _rooted(descriptors: Array) -> Array:
    """Square roots (RootSIFT) match better across changes of light. They have unit length."""
    totals = np.maximum(descriptors.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.sqrt(descriptors / totals)


def _distinct_matches(first: Array, second: Array) -> tuple[Array, Array]:
    """The rows of `first` whose nearest in `second` is clearly nearer than the next, and those."""
    others, nearest, is_distinct = _rooted(second).T, [], []
    for block in np.array_split(_rooted(first), len(first) // 500 + 1):
        cosines, rows = block @ others, np.arange(len(block))
        nearest.append(best := cosines.argmax(axis=1))
        gaps = 1 - cosines[rows, best]  # half the squared distance
        cosines[rows, best] = -1
        is_distinct.append(gaps < _DISTINCT**2 * (1 - cosines.max(axis=1)))
    here = np.flatnonzero(np.concatenate(is_distinct))
    return here, np.concatenate(nearest)[here]


def _is_plausible(matrix: Array, inliers: Array, shape: Array) -> bool:
    """Many distinct points, spread over the picture, and a change that a nudge could cause."""
    corners = geometry.UNIT_SQUARE * shape
    if (geometry.homogeneous(matrix, corners)[:, 2] <= 0).any():
        return False
    moved = geometry.transform(matrix, corners)
    stretch = np.linalg.norm(geometry.edges(moved), axis=1) / np.tile(shape, 2)
    spread = cv2.contourArea(cv2.convexHull(inliers.astype(np.float32))) / shape.prod()
    return bool(
        len(np.unique(inliers.round(), axis=0)) >= _FEWEST_INLIERS
        and spread > 0.1
        and geometry.signed_area(moved) > 0
        and 0.5 < stretch.min() <= stretch.max() < min(2, 1.6 * stretch.min())
    )


class KeypointMatcher:
    """Keeps only a small grey copy of the reference, and the matrix `shrink` that leads there."""

    def __init__(self, reference: Array) -> None:
        self.grey, self.shrink = _working_copy(reference)

    @cached_property
    def _reference_features(self) -> tuple[Array, Array]:
        return _features(self.grey)

    def __call__(self, frame: Array) -> Array | None:
        """The matrix from reference pixels to frame pixels, or None if the match is weak."""
        points, descriptors = self._reference_features
        grey, shrink_frame = _working_copy(frame)
        frame_points, frame_descriptors = _features(grey)
        if min(len(points), len(frame_points)) < _FEWEST_INLIERS:
            return None
        here, there = _distinct_matches(descriptors, frame_descriptors)
        if len(here) < _FEWEST_INLIERS:
            return None
        matrix, inliers = cv2.findHomography(
            points[here], frame_points[there], cv2.USAC_MAGSAC, 3.0, maxIters=10_000
        )
        shape = np.array(size_of(self.grey))
        if matrix is None or not _is_plausible(matrix, points[here][inliers[:, 0] > 0], shape):
            return None
        return np.linalg.inv(shrink_frame) @ matrix @ self.shrink


def find_move(old: Array, new: Array) -> Array | None:
    """The matrix from one picture's pixels to another's, or None if they show different views."""
    if (matrix := KeypointMatcher(old)(new)) is not None:
        return matrix
    # Keypoints seldom match from day to night; edges do, if the move is small.
    size_wh = edges.thumbnail_size(size_of(old))
    from_old, from_new = (geometry.scaling(size_of(picture), size_wh) for picture in (old, new))
    stretch = np.diag(from_old) / np.diag(from_new)
    if abs(stretch[0] / stretch[1] - 1) > SAME_SHAPE_WITHIN:
        return None
    match = edges.match_edges(*(edges.edge_field(edges.thumbnail(p, size_wh)) for p in (old, new)))
    if match.strength < edges.SIGNIFICANT:
        return None
    return np.linalg.inv(from_new) @ match.matrix @ from_old
