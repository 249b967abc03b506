"""Can the spaces be seen at all? A covered lens must not pass for an empty car park."""

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.crops import sampling_maps

_THUMBNAIL_PIXELS = 320 * 180
_BLACK, _BLOWN_OUT = 10, 245
_LEAST_DETAIL = 1.0  # grey levels, in a band that sensor noise and soft shading both miss
_BLIND_LOT = 0.8
_SAMPLES = 3600


def thumbnail_size(frame_wh: Size) -> Size:
    scale = np.sqrt(_THUMBNAIL_PIXELS / (frame_wh[0] * frame_wh[1]))
    width, height = (max(round(side * scale / 4), 4) * 4 for side in frame_wh)
    return width, height


def thumbnail(image: Array, size_wh: Size) -> Array:
    """Small and grey. Sampling, not averaging, makes a 4K frame as cheap as any other."""
    return cv2.cvtColor(cv2.resize(image, size_wh), cv2.COLOR_RGB2GRAY)


def _fault(levels: Array, fine: float, medium: float, coarse: float) -> str:
    """From grey levels about the spaces, and the detail there at three scales.

    Real scenes have similar amounts at every scale, day or night: medium is 0.5 to 1 times
    fine, and 0.4 to 1 times coarse. Sensor noise is nearly all fine, and blur all coarse.
    """
    if np.mean(levels <= _BLACK) > 0.9:
        return "the picture is black"
    if np.mean(levels >= _BLOWN_OUT) > 0.4:
        return "the picture is blown out"
    if medium < 0.5 * _LEAST_DETAIL or medium < 0.42 * fine:
        return "the picture is blank or covered"
    if medium > 1.2 * fine or medium < 0.28 * coarse:
        return "the picture is smeared or covered"
    return ""


class Visibility:
    """Judges the picture as a whole, then finds spaces in featureless parts of it."""

    def __init__(self, outlines: Array, frame_wh: Size) -> None:
        width, height = thumbnail_size(frame_wh)
        self._size = width // 2, height // 2
        small = geometry.transform(geometry.scaling(frame_wh, self._size), outlines)
        self._out_of_view = geometry.visible_share(outlines, frame_wh) < 0.25
        sizes = np.sqrt(np.abs(geometry.signed_area(small)))
        self._stretch = np.ones((int(np.clip(2.5 * np.median(sizes), 17, 45)) | 1,) * 2, np.uint8)
        self._in_spaces = self._pixels(small, 4)
        # A few small spaces are too little to judge by, so their surroundings count too.
        around = geometry.squares(
            small.mean(axis=1), np.maximum(1.5 * sizes, 60 / len(small) ** 0.5)
        )
        self._around = self._pixels(around, max(round((_SAMPLES / len(small)) ** 0.5), 2)).ravel()

    def _pixels(self, quads: Array, side: int) -> Array:
        """Flat indices of a grid of pixels in each quad."""
        x, y = (
            np.clip(values.round(), 0, limit - 1).astype(int)
            for values, limit in zip(sampling_maps(quads, side), self._size, strict=True)
        )
        return y * self._size[0] + x

    def __call__(self, small_grey: Array) -> tuple[Array, str]:
        """Which spaces cannot be judged, and why if that is all of them."""
        scales: list[Array] = [
            cv2.resize(small_grey, self._size, interpolation=cv2.INTER_AREA).astype("f4")
        ]
        scales.append(cv2.GaussianBlur(scales[0], (5, 5), 1))
        scales.append(cv2.blur(scales[1], (5, 5)))
        scales.append(cv2.blur(scales[2], (13, 13)))
        samples = np.array([scale.take(self._around) for scale in scales])
        problem = _fault(samples[0], *np.abs(np.diff(samples, axis=0)).mean(axis=1))
        exposure = min(max(cv2.mean(scales[0])[0] / 100, 0.4), 1)  # dusk dims the paint too
        featureless = (cv2.absdiff(scales[1], scales[2]) < _LEAST_DETAIL * exposure).view(np.uint8)
        blank = cv2.morphologyEx(featureless, cv2.MORPH_OPEN, self._stretch)
        # The rim of a cover is itself an edge, and so is not blank.
        blind = (
            cv2.dilate(blank, np.ones((7, 7), np.uint8)).take(self._in_spaces).mean(axis=1) > 0.5
        )
        if self._out_of_view.all():
            problem = "the spaces are out of view"
        elif blind.mean() > _BLIND_LOT:
            problem = problem or "the picture is blank or covered"
        return blind | self._out_of_view | bool(problem), problem
