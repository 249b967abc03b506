"""A picture with its time, and how a decoded video frame becomes one."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

import numpy as np

from parksight_core.arrays import Array, Size, size_of
from parksight_core.images import check_pixels, resize


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, or the `problem` that stands in its place.

    `time` is when a camera sent it, or a recording's own time. `seconds` is its place in a video
    or stream; a still has none. `stored_size` is set when a video's pixels were not square.
    """

    name: str
    image: Array | None
    seconds: float | None = None
    problem: str = ""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    stored_size: Size | None = None

    def as_marked(self, marked_size: Size) -> "Frame":
        """A lot may have been marked on a video's stored pixels, as some players save them."""
        if self.image is None or self.stored_size is None:
            return self

        def misfit(size: Size) -> float:
            return abs(size[0] / size[1] - marked_size[0] / marked_size[1])

        if misfit(size_of(self.image)) <= misfit(self.stored_size):
            return self
        return replace(self, image=resize(self.image, self.stored_size), stored_size=None)


def video_picture(decoded: Any, pixel_shape: Fraction | None) -> tuple[Array, Size | None]:
    """A PyAV frame as a player shows it, upright and in square pixels, and its `stored_size`."""
    # A pool of conversion threads would be started for each frame, and cost more than the work.
    stored = decoded.to_ndarray(format="rgb24", threads=1)
    turns = round(decoded.rotation / 90)
    shown_size = max(round(decoded.width * float(pixel_shape or 1)), 1), decoded.height
    if shown_size == size_of(stored):
        return np.ascontiguousarray(np.rot90(stored, turns)), None
    check_pixels(shown_size, "the video")
    shown = np.rot90(resize(stored, shown_size), turns)
    return np.ascontiguousarray(shown), size_of(np.rot90(stored, turns))
