"""The one cropping path: conversion, training, adaptation and live use all cut through here."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError, some_of
from parksight_core.lots import SQUARE_SIZE, Lot

Annotation = Literal["polygon", "box", "square", "context"]
_WIDEST_STEP = 1.7  # pixels between samples; bilinear sampling skips pixels at wider steps
_MAPS_AT_ONCE = 32  # stays in the cache, and a large lot needs no second copy of its maps


@dataclass(frozen=True)
class CropRule:
    """How a space becomes a `size` x `size` crop.

    `polygon`, `box` and `square` are the paper's. `context` is the space rectified, kept as
    upright as it stands in the frame, and enlarged by `context` to show its surroundings.
    With `averaged`, a large space's pixels are averaged, so that its crop is the same at any
    resolution; the paper, and models from 0.1.0, pick among them instead.
    """

    annotation: Annotation
    size: int = 32
    context: float = 1.0
    averaged: bool = False

    def cropper(self, windows: Array) -> "Cropper":
        return Cropper(windows, self.size, self.averaged)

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
    """Cuts many windows from a frame in one `cv2.remap`; build it once for a fixed camera."""

    def __init__(self, windows: Array, size: int, averaged: bool = False) -> None:
        self.size = size
        self._halvings = np.zeros(len(windows), int)
        if averaged:
            step = np.sqrt(np.abs(geometry.signed_area(windows))) / size
            self._halvings = np.ceil(np.log2(np.maximum(step / _WIDEST_STEP, 1))).astype(int)
        # Each window is kept in the pixels of the frame as halved for it.
        self._windows = windows / 2.0 ** self._halvings[:, None, None]
        # The maps are sorted by their halvings, so that a whole lot's need no copying.
        order = np.argsort(self._halvings, kind="stable")
        self._row_of = np.argsort(order)
        self._x, self._y = sampling_maps(self._windows[order], size)

    def __call__(self, frame: Array, which: Array | slice = slice(None)) -> Array:
        """Crops as (spaces, size, size, channels); black where a window leaves the frame."""
        halvings, indices = self._halvings[which], np.arange(len(self._halvings))[which]
        shape = (self.size, self.size, *frame.shape[2:])
        if len(indices) and not halvings.any():
            return self._sample(frame, indices).reshape(-1, *shape)
        crops = np.empty((len(indices), *shape), frame.dtype)
        for count in set(halvings.tolist()):
            group = halvings == count
            source = self._halved(frame, indices[group], count) if count else frame
            crops[group] = self._sample(source, indices[group]).reshape(-1, *shape)
        return crops

    def _sample(self, source: Array, indices: Array) -> Array:
        rows = self._row_of[indices]
        part = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        return cv2.remap(source, self._x[part], self._y[part], cv2.INTER_LINEAR)

    def _halved(self, frame: Array, indices: Array, halvings: int) -> Array:
        """The frame, halved so many times. Only the part that these windows need is filled in."""
        corners, factor = self._windows[indices].reshape(-1, 2), 2**halvings
        limit = np.array(size_of(frame)) // factor
        halved = np.zeros((*np.maximum(limit[::-1], 1), *frame.shape[2:]), frame.dtype)
        if limit.all():
            left, top = np.clip(corners.min(axis=0) - 1, 0, limit - 1).astype(int).tolist()
            right, bottom = np.clip(corners.max(axis=0) + 2, 1, limit).astype(int).tolist()
            part = frame[top * factor : bottom * factor, left * factor : right * factor]
            for _ in range(halvings):
                part = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            halved[top:bottom, left:right] = part
        return halved

    def outside(self, index: int, frame: Array) -> Array:
        """Which pixels of one window's crop lie beyond the frame's edge."""
        width, height = np.array(size_of(frame)) // 2 ** self._halvings[index] - 0.5
        x, y = self._x[self._row_of[index]], self._y[self._row_of[index]]
        return ((np.minimum(x, y) < -0.5) | (x > width) | (y > height)).reshape(self.size, -1)
