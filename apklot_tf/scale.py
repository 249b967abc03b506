"""Estimate a satellite image's ground resolution from the size of its stalls.

The block model finds stalls only near the true scale, and stalls are about equally wide everywhere.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from apklot_tf import APKLOT_METRES_PER_PIXEL
from apklot_tf.cores import STALL_MARGIN_M, core_rectangles
from apklot_tf.segmenter import Segmenter
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.console import progress
from parksight_core.images import resize

_TRIAL_SCALES = 0.035 * 2 ** (np.arange(8) / 2)
_MOST_TILES = 6  # for each trial, so that a large image takes no longer than a small one
_USUAL_DRAWN_WIDTH_M = 2.45  # how wide the model draws a stall of 2.6 m
_STALL_WIDTHS_M, _STALL_SHAPES = (1.9, 3.8), (1.5, 2.8)
_SURE_CORE = 200
_FEWEST_STALLS, _ENOUGH_STALLS = 3, 10
_SAME_WITHIN = 1.25


@dataclass(frozen=True)
class Estimate:
    """With no `stalls` to go by it is only APKLOT's usual figure. `doubt` is for people to read."""

    metres_per_pixel: float
    stalls: int
    doubt: str = ""

    @property
    def support(self) -> float:
        """The stalls' widths in pixels, added up: at twice the scale, one may pass for several."""
        return self.stalls / self.metres_per_pixel


class _Trials:
    """Runs the model at one scale after another, on the parts where it has seen most parking."""

    def __init__(self, image: Array, segmenter: Segmenter) -> None:
        self._image, self._segmenter = image, segmenter
        self._parking = np.zeros((128, 128), np.float32)

    def _windows(self, scale: float) -> list[tuple[Array, Array]]:
        """Opposite corners of the most promising tiles, as shares of the image."""
        card = self._segmenter.card
        side = card.input_size * card.metres_per_pixel / scale
        counts = np.ceil(np.array(size_of(self._image)) / side).astype(int)
        promise = cv2.resize(self._parking, counts.tolist(), interpolation=cv2.INTER_AREA)
        cells = np.array(list(np.ndindex(*counts)))
        # With nothing else to go by, people put the car park in the middle.
        off_centre = np.linalg.norm((cells + 0.5) / counts - 0.5, axis=1)
        best = np.argsort(0.01 * off_centre - promise.T.ravel())[:_MOST_TILES]
        return [(cell / counts, (cell + 1) / counts) for cell in cells[best]]

    def __call__(self, scale: float) -> Estimate:
        """What the stalls that are found at `scale` say the true one is."""
        widths: list[float] = []
        for corners in self._windows(scale):
            blocks, cores = cv2.split(
                self._segmenter.probabilities(_part(self._image, *corners), scale)
            )
            widths += _stall_widths(cores, self._segmenter.card.metres_per_pixel)
            seen = _part(self._parking, *corners)
            np.maximum(seen, resize(blocks, size_of(seen)) / 255, out=seen)
        correction = _USUAL_DRAWN_WIDTH_M / float(np.median(widths)) if widths else 1
        return Estimate(float(scale * correction), len(widths))


def _part(picture: Array, start: Array, end: Array) -> Array:
    left, top = np.floor(start * size_of(picture)).astype(int)
    right, bottom = np.ceil(end * size_of(picture)).astype(int)
    return picture[top:bottom, left:right]


def _stall_widths(cores: Array, metres_per_pixel: float) -> list[float]:
    """Of the cores that the model is sure of, and that have a stall's size and shape."""
    widths = []
    for core in core_rectangles(cores, metres_per_pixel):
        sides = np.linalg.norm(geometry.edges(core)[:2], axis=1) + 2 * STALL_MARGIN_M
        width, length = np.sort(sides)
        x, y = (core.mean(axis=0) / metres_per_pixel).astype(int)
        if (
            cores[y, x] >= _SURE_CORE
            and _STALL_WIDTHS_M[0] <= width <= _STALL_WIDTHS_M[1]
            and _STALL_SHAPES[0] <= length / width <= _STALL_SHAPES[1]
        ):
            widths.append(float(width))
    return widths


def agree(first: float, second: float) -> bool:
    return max(first / second, second / first) <= _SAME_WITHIN


def estimate_scale(image: Array) -> Estimate:
    segmenter = Segmenter.load()
    segmenter.card = replace(segmenter.card, turned_too=False)  # widths need no second look
    trial = _Trials(image, segmenter)
    trials = list(map(trial, progress(_TRIAL_SCALES, "Estimating the scale", "trials")))
    trials = [estimate for estimate in trials if estimate.stalls >= _FEWEST_STALLS]
    if not trials:
        return Estimate(APKLOT_METRES_PER_PIXEL, 0, "no stalls were found to measure it by")
    best = max(trials, key=lambda estimate: estimate.support)
    # Away from its own scale, the model draws stalls nearer the usual width than they are.
    for _ in range(2):
        closer = trial(best.metres_per_pixel)
        best = closer if closer.stalls >= best.stalls / 2 else best
    if best.stalls < _ENOUGH_STALLS:
        return replace(best, doubt=f"it rests on only {best.stalls} stalls")
    for rival in trials:
        ratio = rival.metres_per_pixel / best.metres_per_pixel
        if rival.support > 0.7 * best.support and not agree(ratio**0.5, 1):
            return replace(
                best, doubt=f"{rival.metres_per_pixel:.2g} m per pixel fits about as well"
            )
    return best
