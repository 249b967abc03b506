"""A picture with its time, and how a decoded video frame becomes one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

import cv2
import numpy as np

from parksight_core.arrays import Array, Size, size_of
from parksight_core.images import resize

_LEAST_STRETCH, _MOST_STRETCH = 1.005, 4.0  # less is rounding, and more is a wrong header
_PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "nv12", "gray")
_THUMBNAIL_SIDE, _NOISE_LEVELS = 160, 4
_LONGEST_REPEAT_S = 0.2


@dataclass
class Skipping:
    """Comes with a live frame, so that keyframes in which nothing happens need not be decoded.

    `skipped` decodes those since the frame before, oldest first. Whoever judges the frame sets
    `allowed_seconds`: how long the next ones may wait, before any must be looked at.
    """

    skipped: list[Callable[[], "Frame | None"]] = field(default_factory=list)
    allowed_seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, or the `problem` that stands in its place.

    `time` is when a camera sent it, or a recording's own time. `seconds` is its place in a video
    or stream; a still has none. `stored_size` is set when a video's pixels were not square.
    `keyframe` is the picture of a keyframe that came since the frame before, perhaps this one.
    """

    name: str
    image: Array | None
    seconds: float | None = None
    problem: str = ""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    stored_size: Size | None = None
    keyframe: Array | None = None
    skipping: Skipping = field(default_factory=Skipping)

    def as_marked(self, marked_size: Size) -> "Frame":
        """A lot may have been marked on a video's stored pixels, as some players save them."""
        if self.image is None or self.stored_size is None:
            return self

        def misfit(size: Size) -> float:
            return abs(size[0] / size[1] - marked_size[0] / marked_size[1])

        if misfit(size_of(self.image)) <= misfit(self.stored_size):
            return self
        image = resize(self.image, self.stored_size)
        keyframe = None if self.keyframe is None else resize(self.keyframe, self.stored_size)
        return replace(self, image=image, keyframe=keyframe, stored_size=None)


def video_frame(
    decoded: Any, pixel_shape: Fraction | None, name: str, seconds: float | None, time: datetime
) -> Frame:
    """A PyAV frame as a player shows it: upright, and in square pixels."""
    # A pool of conversion threads would be started for each frame, and cost more than the work.
    image = decoded.to_ndarray(format="rgb24", threads=1)
    turns, stored_size = round(decoded.rotation / 90), None
    stretch = float(pixel_shape or 1)
    if _LEAST_STRETCH < max(stretch, 1 / stretch) < _MOST_STRETCH:
        stored_size = size_of(np.rot90(image, turns))
        image = resize(image, (max(round(decoded.width * stretch), 1), decoded.height))
    upright = np.ascontiguousarray(np.rot90(image, turns))
    keyframe = upright if decoded.key_frame else None
    return Frame(name, upright, seconds, time=time, stored_size=stored_size, keyframe=keyframe)


def _brightness(decoded: Any) -> Array | None:
    """A thumbnail, cheaply, if the frame has a plane of 8-bit brightness. Noise cancels in it."""
    if decoded.format.name not in _PLANAR_FORMATS:
        return None
    plane = decoded.planes[0]
    small: Array = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]
    while min(small.shape) > _THUMBNAIL_SIDE:
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return small.astype(np.int16)


class VideoConverter:
    """`video_frame` for a video's frames in order.

    Where no part of a frame has changed, it is given the very `image` of the one before, so that
    it is neither converted nor judged again.
    """

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._last_brightness: Array | None = None

    def __call__(
        self, decoded: Any, pixel_shape: Fraction | None, name: str, seconds: float, time: datetime
    ) -> Frame:
        brightness, last = _brightness(decoded), self._last
        is_recent = last and 0 <= seconds - (last.seconds or 0) < _LONGEST_REPEAT_S
        if last and is_recent and not decoded.key_frame and self._is_unchanged(brightness):
            return replace(last, name=name, seconds=seconds, time=time, keyframe=None)
        self._last = video_frame(decoded, pixel_shape, name, seconds, time)
        self._last_brightness = brightness
        return self._last

    def _is_unchanged(self, brightness: Array | None) -> bool:
        earlier = self._last_brightness
        if brightness is None or earlier is None or brightness.shape != earlier.shape:
            return False
        return bool(np.abs(brightness - earlier).max() <= _NOISE_LEVELS)
