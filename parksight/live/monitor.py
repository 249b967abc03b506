"""From one decoded frame to every space's state."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from parksight.live import FROZEN_AFTER_S
from parksight.live.alignment import Aligner
from parksight.live.appearance import appearances_of
from parksight.live.frames import Frame
from parksight.live.matching import KeypointMatcher
from parksight.live.memory import CORRECTIONS_FOLDER, VIEWS_FILE, memory_folder
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.sampling import correction_of
from parksight.live.spaces import PlacedSpaces
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.images import check_rgb, read_image
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit, Lot
from pklot_tf.adapt.corrections import Corrections
from pklot_tf.adapt.recall import Recall
from pklot_tf.adapt.samples import Sample
from pklot_tf.classifier import Classifier

_FEWEST_FOR_FROZEN = 3
_ANOTHER_VIEW = "the picture is not the lot's view: covered, or turned away"


class _FreezeCheck:
    """A live sensor never repeats itself. Only spaces count, not a clock in the corner."""

    def __init__(self, after: float) -> None:
        self._after, self._last = after, np.zeros(0, np.uint8)
        self._same_since, self._same_frames = 0.0, 0
        self.is_frozen = False

    def add(self, previews: Array, seconds: float) -> None:
        if seconds < self._same_since or not np.array_equal(previews, self._last):
            self._last, self._same_since, self._same_frames = previews, seconds, 0
        self._same_frames += 1
        long_enough = 0 < self._after <= seconds - self._same_since
        self.is_frozen = long_enough and self._same_frames >= _FEWEST_FOR_FROZEN


class Monitor:
    """Reads frames from one camera. Use it from one thread at a time.

    With `follow`, and a reference picture in the lot, the spaces move when the camera has.
    `memory` is the folder of the camera's corrections; a lot file's own is used otherwise.
    With `learn`, the views that the camera learns in other lights are saved there too.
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
        if not isinstance(lot, Lot):
            memory = memory or memory_folder(Path(lot))
            lot = Lot.load(lot)
        if not lot.spaces:
            raise ParksightError(f"the lot {lot.name} has no spaces yet")
        if fit not in get_args(Fit):
            raise ParksightError(f"fit is {fit!r}, not one of {', '.join(get_args(Fit))}")
        self.lot, self._fit, self._learn = lot, fit, learn
        self.classifier = model if isinstance(model, Classifier) else Classifier.load(model)
        self.classifier.rule.check(lot)
        self.corrections = Corrections(self.classifier.file, memory and memory / CORRECTIONS_FOLDER)
        self.aligner: Aligner | None = None
        self._recall = Recall(self.classifier, lot.identities)
        self._recalled: list[Sample] | None = None
        self._revisions = np.zeros(len(lot.ids), int)
        self._views_file = memory and memory / VIEWS_FILE
        self._keypoints = _reference_matcher(lot) if follow else None
        self._frames_repeat = _FreezeCheck(frozen_after)
        self._keyframes_repeat = _FreezeCheck(frozen_after)
        self._size: Size | None = None
        self._alignment: Array | None = None

    def read(
        self, image: Array | str | Path, name: str = "", seconds: float | None = None
    ) -> Reading:
        """Read a picture file or an RGB array.

        For video, give each frame's `seconds`: unchanged spaces are then skipped, and a frozen
        picture is noticed.
        """
        return self._begin(*_as_picture(image, name), seconds, None)()

    def read_frame(self, frame: Frame) -> Reading:
        return self.begin(frame)()

    def begin(self, frame: Frame) -> Callable[[], Reading]:
        """Do the part of `read_frame` that needs frames in order, and give the rest as a function.

        Several such functions may run at once, in any threads.
        """
        if frame.image is None:
            lost = self.unknown(frame.name, frame.problem)
            return lambda: lost
        return self._begin(*_as_picture(frame.image, frame.name), frame.seconds, frame.keyframe)

    def _begin(
        self, image: Array, name: str, seconds: float | None, keyframe: Array | None
    ) -> Callable[[], Reading]:
        with reading(name or "the frame", "a usable picture"):
            self._prepare_for(size_of(image))
        is_the_view = self._follow_camera(image, seconds)
        self._take_up_corrections()
        spaces, revisions, unread = self._spaces, self._revisions, self.unknown(name, "")

        def conclude(appearances: Array, occupied: Array, unseen: Array) -> Reading:
            blind, problem = spaces.visibility(image, unseen)
            if problem or not is_the_view:
                return replace(unread, problem=problem or _ANOTHER_VIEW, is_lost=False)
            codes = np.where(blind, UNKNOWN, occupied >= 0.5)
            seen = codes, np.where(blind, 0.5, occupied), spaces.outlines, unread.alignment
            return Reading(name, self.lot.ids, *seen, appearances=appearances, revisions=revisions)

        if seconds is None:
            return lambda: conclude(
                appearances_of(spaces.preview(image)), *spaces.judge(image, self._recall)
            )
        appearances = appearances_of(previews := spaces.preview(image))
        result = conclude(appearances, *spaces.judge_changed(image, self._recall, appearances))
        self._frames_repeat.add(previews, seconds)
        if keyframe is not None:  # of a frozen picture in H.264, only keyframes repeat exactly
            same = keyframe is image
            self._keyframes_repeat.add(previews if same else spaces.preview(keyframe), seconds)
        is_frozen = self._frames_repeat.is_frozen or self._keyframes_repeat.is_frozen
        if is_frozen and not result.problem:
            result = replace(unread, problem="the picture is frozen")
        return lambda: result

    def correct(self, image: Array | str | Path, space: str, state: str) -> str:
        """Say what a space truly is in a picture. Gives the id that `corrections.undo` takes."""
        image, name = _as_picture(image, "")
        correction = correction_of(
            self.lot, image, self.read(image, name), space, state, time.time()
        )
        self.corrections.add(correction)
        return correction.id

    def crops(self, image: Array) -> Array:
        """What the model saw of the picture last read."""
        return self._spaces.crop(image)

    def unknown(self, name: str, problem: str) -> Reading:
        count = len(self.lot.ids)
        outlines = self._spaces.outlines if self._size else self.lot.outlines
        codes, probabilities = np.full(count, UNKNOWN), np.full(count, 0.5)
        placement = outlines, self._alignment
        return Reading(name, self.lot.ids, codes, probabilities, *placement, problem, is_lost=True)

    def _take_up_corrections(self) -> None:
        if (corrections := self.corrections.current()) is not self._recalled:
            revised = self._recall.update(corrections)
            self._spaces.forget(revised)
            self._revisions = self._revisions + np.isin(np.arange(len(self.lot.ids)), revised)
            self._recalled = corrections

    def _follow_camera(self, image: Array, seconds: float | None) -> bool:
        """Whether the picture shows the lot."""
        if self.aligner is None:
            return True
        verdict = self.aligner(image, seconds)
        if verdict.alignment is not self._alignment:
            self._place_spaces(verdict.alignment, size_of(image))
        return verdict.recognised

    def _prepare_for(self, frame_wh: Size) -> None:
        if frame_wh != self._size:
            self._unmoved = self.lot.to_frame(frame_wh, self._fit)
            if self._keypoints:
                framing = self._unmoved, frame_wh
                self.aligner = Aligner(
                    self.lot, self._keypoints, *framing, self._views_file, self._learn
                )
            self._place_spaces(None, frame_wh)
            self._size = frame_wh

    def _place_spaces(self, alignment: Array | None, frame_wh: Size) -> None:
        self._alignment = alignment
        to_frame = self._unmoved if alignment is None else alignment
        self._spaces = PlacedSpaces(self.lot, self.classifier, to_frame, frame_wh)


def _as_picture(image: Array | str | Path, name: str) -> tuple[Array, str]:
    if not isinstance(image, np.ndarray):
        return read_image(Path(image)), name or str(image)
    check_rgb(image)
    return image, name


def _reference_matcher(lot: Lot) -> KeypointMatcher | None:
    if lot.reference is None:
        return None
    if not lot.reference.is_file():
        raise ParksightError(
            f"{lot.reference}: the lot's reference picture is missing",
            on_command_line="put it back, or pass --no-follow",
        )
    reference = read_image(lot.reference)
    with reading(lot.reference, "the lot's reference picture"):
        lot.to_frame(size_of(reference))
    return KeypointMatcher(reference)
