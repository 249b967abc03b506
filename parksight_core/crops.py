"""The one cropping path: conversion, training, adaptation and live use all cut through here."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError, some_of
from parksight_core.lots import SQUARE_SIZE, Lot

Annotation = Literal["polygon", "box", "square", "context"]
_MAPS_AT_ONCE = 32  # stays in the cache, and a large lot needs no second copy of its maps


@dataclass(frozen=True)
class CropRule:
    """How a space becomes a `size` x `size` crop.

    `polygon`, `box` and `square` are the paper's. `context` is the space rectified, kept as
    upright as it stands in the frame, and enlarged by `context` to show its surroundings.
    """

    annotation: Annotation
    size: int = 32
    context: float = 1.0

    def windows(self, outlines: Array, square_side: float = SQUARE_SIZE) -> Array:
        """The quad to cut for each clockwise outline, starting at the crop's top left."""
        if self.annotation == "box":
            return geometry.bounding_boxes(outlines)
        if self.annotation == "square":
            top_left = np.floor(outlines.mean(axis=1) - square_side / 2 + 0.5)
            return geometry.box_corners(top_left, top_left + square_side)
        sides = geometry.edges(outlines)
        across = sides - np.roll(sides, 2, axis=1)  # each side plus the one opposite
        lengths = np.hypot(across[..., 0], across[..., 1])
        score = across[..., 0] / lengths
        if self.annotation == "polygon":
            # A short side goes on top, so that cars lie the same way on every camera.
            score = score + 4 * (lengths <= lengths.min(axis=1, keepdims=True) + 1e-6)
        return geometry.grown(geometry.starting_at(outlines, score.argmax(axis=1)), self.context)

    def check(self, lot: Lot) -> None:
        clicks = [space.id for space in lot.spaces if space.mark == "point"]
        if clicks and self.annotation in ("polygon", "box"):
            raise ParksightError(
                f"this model crops by {self.annotation}, but these spaces are single points: "
                f"{some_of(clicks)}; mark their outlines, or use a square or the bundled model"
            )

    def lot_windows(self, lot: Lot, lot_to_frame: Array) -> Array:
        self.check(lot)
        scale = float(np.sqrt(abs(np.linalg.det(lot_to_frame[:2, :2] / lot_to_frame[2, 2]))))
        outlines = geometry.clockwise(geometry.transform(lot_to_frame, lot.outlines))
        return self.windows(outlines, (lot.square_size or SQUARE_SIZE) * scale)


@cache
def _sample_grid(size: int) -> Array:
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size
    columns, rows = np.meshgrid(steps, steps)
    return np.stack([columns.ravel(), rows.ravel(), np.ones(size * size, np.float32)])


def sampling_maps(windows: Array, size: int) -> tuple[Array, Array]:
    """The frame's x and y for each pixel of each window's crop, counted from pixel centres."""
    matrices = geometry.unit_square_to(windows).astype(np.float32)
    maps = np.empty((2, len(windows), size * size), np.float32)
    for start in range(0, len(windows), _MAPS_AT_ONCE):
        part = slice(start, start + _MAPS_AT_ONCE)
        mapped = (matrices[part] @ _sample_grid(size)).swapaxes(0, 1)
        np.divide(mapped[:2], mapped[2], out=maps[:, part])
        maps[:, part] -= 0.5
    return maps[0], maps[1]


class Cropper:
    """Cuts every window from a frame in one `cv2.remap`; build it once for a fixed camera."""

    def __init__(self, windows: Array, size: int) -> None:
        self.size = size
        self._x, self._y = sampling_maps(windows, size)

    def __call__(self, frame: Array, which: Array | slice = slice(None)) -> Array:
        """Crops as (spaces, size, size, channels); black where a window leaves the frame."""
        x, y = self._x[which], self._y[which]
        shape = (len(x), self.size, self.size, *frame.shape[2:])
        if not len(x):
            return np.zeros(shape, frame.dtype)
        return cv2.remap(frame, x, y, cv2.INTER_LINEAR).reshape(shape)
