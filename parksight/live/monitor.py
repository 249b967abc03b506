"""From one decoded frame to every space's state."""

from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from parksight.live import FROZEN_AFTER_S
from parksight.live.alignment import Aligner
from parksight.live.appearance import appearances_of
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.recordings import Frame
from parksight.live.visibility import Visibility, thumbnail, thumbnail_size
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.crops import Cropper
from parksight_core.errors import ParksightError, reading
from parksight_core.images import read_image
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit, Lot
from pklot_tf.classifier import Classifier

_SURE_WITHIN = 0.1  # of 0 or 1; for a space less sure, noise alone could change the state
_CROPS_AT_ONCE = 100
_FEWEST_FOR_FROZEN = 3


class _Layout:
    """All that depends on where the spaces lie in the frame."""

    def __init__(self, monitor: "Monitor", lot_to_frame: Array, frame_wh: Size) -> None:
        lot, rule = monitor.lot, monitor.classifier.rule
        windows = rule.lot_windows(lot, lot_to_frame)
        self.outlines = geometry.transform(lot_to_frame, lot.outlines)
        self.visibility = Visibility(self.outlines, frame_wh)
        self.crop = Cropper(windows, rule.size)
        self.glance = Cropper(windows, 16)
        self.probabilities = np.full(len(windows), 0.5)
        self.judged_look = np.zeros((len(windows), 48), np.int16)


class Monitor:
    """Reads frames from one camera. Use it from one thread at a time.

    With `follow`, and a reference picture in the lot, the spaces move when the camera has.
    """

    def __init__(
        self,
        lot: Lot | str | Path,
        model: Classifier | str | Path = BUNDLED,
        fit: Fit = "exact",
        follow: bool = True,
        frozen_after: float = FROZEN_AFTER_S,
        *,
        memory: Path | None = None,
        learn: bool = False,
    ) -> None:
        self.lot = lot if isinstance(lot, Lot) else Lot.load(lot)
        if not self.lot.spaces:
            raise ParksightError(f"the lot {self.lot.name} has no spaces yet")
        self.classifier = model if isinstance(model, Classifier) else Classifier.load(model)
        self.classifier.rule.check(self.lot)
        if fit not in get_args(Fit):
            raise ParksightError(f"fit is {fit!r}, not one of {', '.join(get_args(Fit))}")
        self._fit, self._frozen_after = fit, frozen_after
        self._reference = self._read_reference() if follow else None
        self._size: Size | None = None
        self._alignment: Array | None = None
        self._last_glance = np.zeros(0, np.uint8)
        self._same_since, self._same_frames = 0.0, 0
        self.aligner: Aligner | None = None

    def _read_reference(self) -> Array | None:
        if self.lot.reference is None:
            return None
        if not self.lot.reference.is_file():
            raise ParksightError(
                f"{self.lot.reference}: the lot's reference picture is missing; put it back, "
                "or pass --no-follow"
            )
        reference = read_image(self.lot.reference)
        with reading(self.lot.reference, "the lot's reference picture"):
            self.lot.to_frame(size_of(reference))
        return reference

    def read(
        self, image: Array | str | Path, name: str = "", seconds: float | None = None
    ) -> Reading:
        """Read a picture file or an RGB array.

        For video, give each frame's `seconds`: unchanged spaces are then skipped, and a frozen
        picture is noticed.
        """
        if not isinstance(image, np.ndarray):
            image, name = read_image(Path(image)), name or str(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            got = f"{image.dtype} {image.shape}"
            raise ParksightError(f"expected a uint8 array of (height, width, 3), got {got}")
        with reading(name or "the frame", "a usable picture"):
            self._prepare_for(size_of(image))
        small_grey = thumbnail(image, self._thumbnail_size)
        blind, problem = self._layout.visibility(small_grey)
        if not problem and self.aligner:
            verdict = self.aligner(image, small_grey, seconds)
            if verdict.alignment is not self._alignment:
                self._move_to(verdict.alignment, size_of(image))
                blind, problem = self._layout.visibility(small_grey)
            if not verdict.recognised:
                problem = "the picture is not the lot's view: covered, or turned away"
        if problem:
            return self.unknown(name, problem)
        layout, stale = self._layout, ~blind
        if seconds is not None:
            glance = layout.glance(image)
            if self._is_frozen(glance, seconds):
                return self.unknown(name, "the picture is frozen")
            stale &= self._needs_judging(glance)
        for start in range(0, len(stale), _CROPS_AT_ONCE):
            part = slice(start, start + _CROPS_AT_ONCE)
            if stale[part].any():
                # A slice spares copying the sampling maps.
                which = part if stale[part].all() else start + np.flatnonzero(stale[part])
                layout.probabilities[which] = self.classifier(layout.crop(image, which))
        layout.probabilities[blind] = 0.5
        probabilities = layout.probabilities.copy()
        if seconds is None:
            layout.probabilities[:] = 0.5  # a still tells nothing about a video's next frame
        codes = np.where(blind, UNKNOWN, probabilities >= 0.5)
        appearances = appearances_of(layout.glance(image))
        return Reading(
            name,
            self.lot.ids,
            codes,
            probabilities,
            layout.outlines,
            self._alignment,
            "",
            appearances,
        )

    def read_frame(self, frame: Frame) -> Reading:
        if frame.image is None:
            return self.unknown(frame.name, frame.problem)
        return self.read(frame.image, frame.name, frame.seconds)

    def crops(self, image: Array) -> Array:
        """What the model saw of the picture last read."""
        return self._layout.crop(image)

    def unknown(self, name: str, problem: str) -> Reading:
        count = len(self.lot.ids)
        outlines = self._layout.outlines if self._size else self.lot.outlines
        codes, probabilities = np.full(count, UNKNOWN), np.full(count, 0.5)
        return Reading(name, self.lot.ids, codes, probabilities, outlines, self._alignment, problem)

    def _prepare_for(self, frame_wh: Size) -> None:
        if frame_wh != self._size:
            self._unmoved = self.lot.to_frame(frame_wh, self._fit)
            self._thumbnail_size = thumbnail_size(frame_wh)
            if self._reference is not None:
                self.aligner = Aligner(self.lot, self._reference, self._unmoved, frame_wh)
            self._move_to(None, frame_wh)
            self._size = frame_wh

    def _move_to(self, alignment: Array | None, frame_wh: Size) -> None:
        self._alignment = alignment
        self._layout = _Layout(self, self._unmoved if alignment is None else alignment, frame_wh)

    def _is_frozen(self, glance: Array, seconds: float) -> bool:
        """A live sensor never repeats itself. Only spaces count, not a clock in the corner."""
        if seconds < self._same_since or not np.array_equal(glance, self._last_glance):
            self._last_glance, self._same_since, self._same_frames = glance, seconds, 0
        self._same_frames += 1
        long_enough = 0 < self._frozen_after <= seconds - self._same_since
        return long_enough and self._same_frames >= _FEWEST_FOR_FROZEN

    def _needs_judging(self, glance: Array) -> Array:
        """Compares with each space's look when last judged, so that slow drift adds up too."""
        layout, count = self._layout, len(glance)
        cells = cv2.resize(glance.reshape(-1, 16, 3), (4, 4 * count), interpolation=cv2.INTER_AREA)
        look = cells.reshape(count, -1).astype(np.int16)
        change = np.abs(look - layout.judged_look).max(axis=1)
        unsure = np.abs(layout.probabilities - 0.5) < 0.5 - _SURE_WITHIN
        stale = unsure | (change > 3 + look.mean(axis=1) / 24)
        layout.judged_look[stale] = look[stale]
        return stale
