"""Is this still the lot's view? If the camera has moved a little, move the spaces with it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from parksight.live import edges
from parksight.live.matching import KeypointMatcher
from parksight.live.views import MOST_VIEWS, View, load_views, save_views
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.lots import Lot

_NUDGE = 2  # thumbnail pixels: a move of more than half of this fails the quick check
_LEAST_CORRELATION = 0.08
_STILL_WITHIN = 4 / 1280  # of the frame's width...
_HARMLESS_MOVE = 0.12  # ...or of a space's size, if that is more
_STRONG, _WORTH_LEARNING = 12.0, 7.0  # strengths of an edge match
_ENOUGH_TILES, _SMALL_STEP = 5, 0.03
_CLOSE_VIEW = 0.02  # a space covers this share of the picture
_SAME_LAYOUT = 0.18
_CHECK_EVERY_S, _FIRST_RETRY_S, _LONGEST_RETRY_S = 0.15, 1.0, 60.0


def _texture(picture: Array, size_wh: Size) -> Array:
    """Local contrast in each quarter, clipped so that bright cars count no more than paint."""
    small = cv2.resize(picture, size_wh)  # sampling, not averaging, makes 4K as cheap as 720p
    grey = cv2.blur(edges.without_captions(edges.thumbnail(small, size_wh)), (3, 3))
    texture = np.clip(cv2.subtract(grey, cv2.blur(grey, (7, 7)), dtype=cv2.CV_32F), -2, 2)
    height, width = texture.shape[0] // 2, texture.shape[1] // 2
    return texture.reshape(2, height, 2, width).swapaxes(1, 2).reshape(4, height, width)


@dataclass(frozen=True, eq=False)
class _Settled:
    """A picture whose alignment is known, for the quick check to compare with."""

    texture: Array
    alignment: Array | None

    def holds(self, texture: Array) -> bool:
        """Three quarters must fit best unshifted, which a turn or a zoom also spoils."""
        row = _NUDGE * texture.shape[2]
        known, seen = self.texture.reshape(4, -1), texture.reshape(4, -1)[:, row:-row]
        starts = row + np.array([0, -_NUDGE, _NUDGE, -row, row])
        products = np.array([np.vecdot(known[:, s : s + seen.shape[1]], seen) for s in starts])
        norms = np.sqrt(np.vecdot(known, known) * np.vecdot(seen, seen))
        peaked = (products.argmax(axis=0) == 0) & (products[0] > _LEAST_CORRELATION * norms)
        return int(peaked.sum()) >= 3


@dataclass(frozen=True, eq=False)
class Verdict:
    """`alignment` maps lot to frame pixels, or is None if the camera has not moved."""

    alignment: Array | None
    recognised: bool = True


class _Backoff:
    """Spaces out the tries at something costly, in a video where it keeps failing."""

    def __init__(self, longest: float) -> None:
        self._longest, self._failed_at, self._wait = longest, 0.0, 0.0

    def is_due(self, seconds: float | None) -> bool:
        return seconds is None or abs(seconds - self._failed_at) >= self._wait

    def failed(self, seconds: float | None) -> None:
        if seconds is not None:
            self._failed_at = seconds
            self._wait = min(max(2 * self._wait, _FIRST_RETRY_S), self._longest)

    def reset(self) -> None:
        self._wait = 0.0


class Aligner:
    """For one lot and one size of frame. `unmoved` is the plain rescaling between them.

    Views learnt earlier are read from `views_file`, and with `save` new ones are written there.
    """

    def __init__(
        self,
        lot: Lot,
        keypoints: KeypointMatcher,
        unmoved: Array,
        frame_wh: Size,
        views_file: Path | None = None,
        save: bool = False,
    ) -> None:
        self._keypoints, self._unmoved = keypoints, unmoved
        self._size = edges.thumbnail_size(frame_wh)
        self._frame_to_thumbnail = geometry.scaling(frame_wh, self._size)
        self._lot_to_reference = geometry.scaling(lot.image_size, size_of(keypoints.grey))
        self._centres = lot.outlines.mean(axis=1)
        area = np.median(geometry.signed_area(geometry.transform(unmoved, lot.outlines)))
        self._is_close = area > _CLOSE_VIEW * frame_wh[0] * frame_wh[1]
        self._tolerance = max(
            _STILL_WITHIN * frame_wh[0], _HARMLESS_MOVE * min(np.sqrt(area), 0.05 * frame_wh[0])
        )
        self._own = self._reference_as_frame()
        self._key = hashlib.sha256(self._own.grey.tobytes()).hexdigest()
        self._learnt = load_views(views_file, self._key) if views_file else []
        self._save_to = views_file if save else None
        self._last_matched = self._own
        self._home = self._latest = _Settled(_texture(self._own.grey, self._size), None)
        self._verdict, self._checked_at = Verdict(None), -np.inf
        self._edge_tries, self._keypoint_tries = (
            _Backoff(_FIRST_RETRY_S),
            _Backoff(_LONGEST_RETRY_S),
        )
        self.keypoint_matches = 0

    def _reference_as_frame(self) -> View:
        matrix = self._frame_to_thumbnail @ self._unmoved @ np.linalg.inv(self._lot_to_reference)
        doubled_wh = 2 * self._size[0], 2 * self._size[1]
        to_doubled = (np.diag([2, 2, 1]) @ matrix)[:2]
        to_doubled[:, 2] += (to_doubled[:, :2].sum(axis=1) - 1) / 2  # OpenCV counts from centres
        placed = cv2.warpAffine(
            self._keypoints.grey, to_doubled, doubled_wh, borderMode=cv2.BORDER_REPLICATE
        )
        return View(edges.thumbnail(placed, self._size), matrix)

    def __call__(self, image: Array, seconds: float | None) -> Verdict:
        if seconds is None or abs(seconds - self._checked_at) >= _CHECK_EVERY_S:
            self._verdict = self._check(image, seconds)
            self._checked_at = -np.inf if seconds is None else seconds
        return self._verdict

    def _check(self, image: Array, seconds: float | None) -> Verdict:
        texture = _texture(image, self._size)
        for settled in dict.fromkeys([self._latest, self._home]):
            if settled.holds(texture):
                if settled.alignment is not self._latest.alignment:
                    self._latest, self._last_matched = settled, self._own
                return self._recognised()
        if not self._edge_tries.is_due(seconds):
            return self._verdict
        grey = edges.thumbnail(image, self._size)
        view = self._locate(image, grey, seconds)
        if view is None:
            self._edge_tries.failed(seconds)
            return Verdict(self._latest.alignment, self._has_same_layout(grey))
        self._last_matched = view
        self._latest = _Settled(texture, self._alignment_of(view))
        return self._recognised()

    def _recognised(self) -> Verdict:
        self._edge_tries.reset()
        self._keypoint_tries.reset()
        return Verdict(self._latest.alignment)

    def _locate(self, image: Array, grey: Array, seconds: float | None) -> View | None:
        """By edges; and by keypoints, unless the edges show all over that little has moved."""
        known, match = self._best_edge_match(grey)
        found = match.strength >= edges.SIGNIFICANT
        view = View(grey, match.matrix @ known.from_reference) if found else None
        is_small = edges.largest_step(match.matrix, self._size) < _SMALL_STEP
        is_settled = found and is_small and match.tiles >= _ENOUGH_TILES
        is_sure = match.strength >= _WORTH_LEARNING
        if not is_settled and self._keypoint_tries.is_due(seconds):
            self.keypoint_matches += 1
            if (matrix := self._keypoints(image)) is None:
                self._keypoint_tries.failed(seconds)
            else:
                to_thumbnail = self._frame_to_thumbnail @ matrix
                view = View(grey, to_thumbnail @ np.linalg.inv(self._keypoints.shrink))
                is_sure = True
        is_familiar = match.strength >= _STRONG and known in (self._own, *self._learnt)
        if view and is_sure and not is_familiar:
            self._learn(view)
        elif is_familiar and known in self._learnt:  # the longest unused is forgotten first
            self._learnt.sort(key=lambda learnt: learnt is known)
        return view

    def _best_edge_match(self, grey: Array) -> tuple[View, edges.EdgeMatch]:
        """The lot's own reference comes first, so that small errors cannot add up over months."""
        field, matches = edges.edge_field(grey), {}
        for view in dict.fromkeys([self._own, *reversed(self._learnt), self._last_matched]):
            matches[view] = edges.match_edges(edges.edge_field(view.grey), field)
            if matches[view].strength >= _STRONG:
                break
        return max(matches.items(), key=lambda item: item[1].strength)

    def _learn(self, view: View) -> None:
        self._learnt = [*self._learnt, view][-MOST_VIEWS:]
        if self._save_to:
            save_views(self._save_to, self._key, self._learnt)

    def _has_same_layout(self, grey: Array) -> bool:
        """Cars can hide all that is fixed in a close view; then only their places are left."""
        views = (self._own, self._last_matched)
        return self._is_close and any(
            edges.layout_agreement(view.grey, grey) >= _SAME_LAYOUT for view in views
        )

    def _alignment_of(self, view: View) -> Array | None:
        """A move too small to matter leaves the spaces where they are."""
        alignment = np.linalg.inv(self._frame_to_thumbnail) @ view.from_reference
        alignment = alignment @ self._lot_to_reference
        alignment /= alignment[2, 2]
        places = geometry.transform(alignment, self._centres)
        for settled in (None, self._latest.alignment):
            earlier = geometry.transform(
                self._unmoved if settled is None else settled, self._centres
            )
            if np.median(np.linalg.norm(places - earlier, axis=1)) <= self._tolerance:
                return settled
        return alignment
