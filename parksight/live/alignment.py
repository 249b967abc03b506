"""Notice that the camera has moved, and move the spaces with it."""

from dataclasses import dataclass

import cv2
import numpy as np

from parksight.live.matching import Matcher
from parksight.live.visibility import thumbnail, thumbnail_size
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.lots import Lot

_NUDGE = 2  # thumbnail pixels: a move of more than half of this fails the cheap check
_LEAST_LIKENESS = 0.08
_STILL_WITHIN = 4 / 1280  # of the frame's width...
_HARMLESS_MOVE = 0.12  # ...or of a space's size, if that is more
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 30.0


def _texture(small_grey: Array) -> Array:
    """Local contrast, clipped so that bright cars and shadows count no more than paint."""
    grey = cv2.blur(small_grey, (3, 3))
    return np.clip(cv2.subtract(grey, cv2.blur(grey, (7, 7)), dtype=cv2.CV_32F), -2, 2)


class _View:
    """A picture whose alignment is settled, for the cheap check to compare with."""

    def __init__(self, texture: Array, alignment: Array | None) -> None:
        self.alignment = alignment
        shifts = [(0, 0), (_NUDGE, 0), (-_NUDGE, 0), (0, _NUDGE), (0, -_NUDGE)]
        shifted = np.stack([self._quarters(np.roll(texture, s, (0, 1))) for s in shifts], axis=1)
        self._shifted = shifted / (np.linalg.norm(shifted, axis=-1, keepdims=True) + 1e-6)

    @staticmethod
    def _quarters(texture: Array) -> Array:
        height, width = texture.shape
        return texture.reshape(2, height // 2, 2, width // 2).swapaxes(1, 2).reshape(4, -1)

    def likeness(self, texture: Array) -> Array:
        """Correlation in each quarter (rows), unshifted and then nudged each way (columns)."""
        quarters = self._quarters(texture)
        products = np.einsum("qsp,qp->qs", self._shifted, quarters)
        return products / (np.sqrt(np.einsum("qp,qp->q", quarters, quarters))[:, None] + 1e-6)

    def holds(self, texture: Array) -> bool:
        """Three quarters must fit best unshifted, which a turn or a zoom also spoils."""
        likeness = self.likeness(texture)
        peaked = (likeness.argmax(axis=1) == 0) & (likeness[:, 0] > _LEAST_LIKENESS)
        return int(peaked.sum()) >= 3


@dataclass(frozen=True, eq=False)
class Verdict:
    """`alignment` maps lot to frame pixels, or is None if the camera has not moved."""

    alignment: Array | None
    recognised: bool = True


@dataclass(frozen=True)
class _Doubt:
    """What a failed match left, and how long until the next is tried."""

    verdict: Verdict
    since: float
    wait: float


class Aligner:
    """For one lot and one size of frame. `unmoved` is the plain rescaling between them."""

    def __init__(self, lot: Lot, reference: Array, unmoved: Array, frame_wh: Size) -> None:
        self._to_reference = lot.to_frame(size_of(reference))
        self._centres, self._unmoved = lot.outlines.mean(axis=1), unmoved
        space = np.sqrt(np.median(geometry.signed_area(geometry.transform(unmoved, lot.outlines))))
        self._tolerance = max(
            _STILL_WITHIN * frame_wh[0], _HARMLESS_MOVE * min(space, 0.05 * frame_wh[0])
        )
        self._match = Matcher(reference)
        as_frame = unmoved @ np.linalg.inv(self._to_reference)
        placed = cv2.warpAffine(reference, as_frame[:2], frame_wh, borderMode=cv2.BORDER_REPLICATE)
        self._home = _View(_texture(thumbnail(placed, thumbnail_size(frame_wh))), None)
        self._latest = self._home
        self._doubt: _Doubt | None = None
        self.full_matches = 0

    def _distance(self, alignment: Array, other: Array | None) -> float:
        places = geometry.transform(self._unmoved if other is None else other, self._centres)
        gaps = np.linalg.norm(geometry.transform(alignment, self._centres) - places, axis=1)
        return float(np.median(gaps))

    def __call__(self, image: Array, small_grey: Array, seconds: float | None) -> Verdict:
        texture = _texture(small_grey)
        for view in dict.fromkeys([self._latest, self._home]):
            if view.holds(texture):
                self._doubt = None
                if view.alignment is not self._latest.alignment:
                    self._latest = view
                return Verdict(view.alignment)
        # A video that will not match must not pay for a full match on every frame.
        doubt = self._doubt
        if doubt and seconds is not None and 0 <= seconds - doubt.since < doubt.wait:
            return doubt.verdict
        self._doubt = None
        self.full_matches += 1
        matched = self._match(image)
        if matched is None:
            likeness = max(v.likeness(texture)[:, 0].mean() for v in (self._latest, self._home))
            verdict = Verdict(self._latest.alignment, likeness > _LEAST_LIKENESS / 2)
            if seconds is not None:
                wait = min(2 * doubt.wait, _LONGEST_RETRY_S) if doubt else _FIRST_RETRY_S
                self._doubt = _Doubt(verdict, seconds, wait)
            return verdict
        alignment = matched @ self._to_reference
        alignment /= alignment[2, 2]
        for settled in (None, self._latest.alignment):
            if self._distance(alignment, settled) <= self._tolerance:
                self._latest = _View(texture, settled)
                break
        else:
            self._latest = _View(texture, alignment)
        return Verdict(self._latest.alignment)
