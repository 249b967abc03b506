"""Can the spaces be seen at all? A covered lens must not pass for an empty car park."""

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.crops import Cropper

_THUMBNAIL_PIXELS = 320 * 180
_BLACK, _BLOWN_OUT = 10, 245
_LEAST_DETAIL = 1.0  # grey levels, in a band that sensor noise and soft shading both miss
_BLIND_LOT = 0.8


def thumbnail_size(frame_wh: Size) -> Size:
    scale = np.sqrt(_THUMBNAIL_PIXELS / (frame_wh[0] * frame_wh[1]))
    width, height = (max(round(side * scale / 4), 4) * 4 for side in frame_wh)
    return width, height


def thumbnail(image: Array, size_wh: Size) -> Array:
    """Small and grey. Sampling, not averaging, makes a 4K frame as cheap as any other."""
    return cv2.cvtColor(cv2.resize(image, size_wh), cv2.COLOR_RGB2GRAY)


class Visibility:
    """Finds the spaces that lie in a featureless stretch much larger than a space."""

    def __init__(self, outlines: Array, frame_wh: Size) -> None:
        width, height = thumbnail_size(frame_wh)
        self._size = width // 2, height // 2
        small = geometry.transform(geometry.scaling(frame_wh, self._size), outlines)
        self._sample = Cropper(small, 4)
        self._in_frame = self._sample(np.ones(self._size[::-1], np.uint8)) > 0
        self._out_of_view = geometry.visible_share(outlines, frame_wh) < 0.25
        space = np.sqrt(np.median(geometry.signed_area(small)))
        self._stretch = np.ones((int(np.clip(2.5 * space, 17, 45)) | 1,) * 2, np.uint8)

    def __call__(self, small_grey: Array) -> tuple[Array, str]:
        """Which spaces cannot be judged, and why if that is all of them."""
        grey = cv2.resize(small_grey, self._size, interpolation=cv2.INTER_AREA)
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1)
        detail = cv2.absdiff(smooth, cv2.blur(smooth, (5, 5)))
        exposure = np.clip(cv2.mean(grey)[0] / 100, 0.4, 1)  # dusk dims the paint too
        featureless = (detail < _LEAST_DETAIL * exposure).view(np.uint8)
        blank = cv2.morphologyEx(featureless, cv2.MORPH_OPEN, self._stretch)
        # The rim of a cover is itself an edge, and so is not blank.
        blank = cv2.dilate(blank, np.ones((7, 7), np.uint8))
        blind = 2 * self._sample(blank).sum(axis=(1, 2)) > self._in_frame.sum(axis=(1, 2))
        levels = self._sample(grey)[self._in_frame]
        if not len(levels) or self._out_of_view.all():
            problem = "the spaces are out of view"
        elif np.mean(levels <= _BLACK) > 0.9:
            problem = "the picture is black"
        elif np.mean(levels >= _BLOWN_OUT) > _BLIND_LOT:
            problem = "the picture is blown out"
        elif blind.mean() > _BLIND_LOT or np.mean(detail > 1.5 * _LEAST_DETAIL) < 0.01:
            problem = "the picture is blank or covered"
        else:
            return blind | self._out_of_view, ""
        return np.ones_like(blind), problem
