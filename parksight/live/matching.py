"""The full match between a lot's reference picture and a frame: slow, and wary."""

from functools import cached_property

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.images import rescale

_WORKING_PIXELS = 800 * 450  # SIFT needs 260 MB for a whole 720p frame
_FEWEST_INLIERS = 18


def _working_copy(image: Array) -> tuple[Array, Array]:
    """Grey with even contrast, and the matrix from the picture's pixels to the copy's."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    small = rescale(grey, min(float(np.sqrt(_WORKING_PIXELS / grey.size)), 1.0))
    small = cv2.createCLAHE(3.0, (8, 8)).apply(small)
    return small, geometry.scaling(size_of(image), size_of(small))


def _features(grey: Array) -> tuple[Array, Array]:
    keypoints, descriptors = cv2.SIFT.create(4000, contrastThreshold=0.02).detectAndCompute(
        grey, None
    )
    if descriptors is None:
        return np.zeros((0, 2)), np.zeros((0, 128), np.float32)
    # Square roots (RootSIFT) match better across changes of light.
    rooted = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    return np.array([keypoint.pt for keypoint in keypoints]) + 0.5, rooted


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


class Matcher:
    def __init__(self, reference: Array) -> None:
        self._reference = reference

    @cached_property
    def _prepared(self) -> tuple[Array, Array, Array, Array]:
        grey, shrink = _working_copy(self._reference)
        return grey, shrink, *_features(grey)

    def __call__(self, frame: Array) -> Array | None:
        """The matrix from reference pixels to frame pixels, or None if the match is weak."""
        reference, shrink_reference, points, descriptors = self._prepared
        grey, shrink_frame = _working_copy(frame)
        frame_points, frame_descriptors = _features(grey)
        if min(len(points), len(frame_points)) < _FEWEST_INLIERS:
            return None
        neighbours = cv2.BFMatcher().knnMatch(descriptors, frame_descriptors, k=2)
        matches = [(a.queryIdx, a.trainIdx) for a, b in neighbours if a.distance < 0.8 * b.distance]
        if len(matches) < _FEWEST_INLIERS:
            return None
        here, there = np.transpose(matches)
        matrix, inliers = cv2.findHomography(
            points[here], frame_points[there], cv2.USAC_MAGSAC, 3.0, maxIters=10_000
        )
        shape = np.array(size_of(reference))
        if matrix is None or not _is_plausible(matrix, points[here][inliers[:, 0] > 0], shape):
            return None
        return np.linalg.inv(shrink_frame) @ matrix @ shrink_reference


def find_move(old: Array, new: Array) -> Array | None:
    """The matrix from one picture's pixels to another's, or None if they show different views."""
    return Matcher(old)(new)
