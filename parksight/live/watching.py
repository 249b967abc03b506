"""Follow one camera or several, and report steady states."""

import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from parksight.live import FROZEN_AFTER_S, HOLD_S, INTERVAL_S, TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD
from parksight.live.monitor import Monitor
from parksight.live.readings import UNKNOWN, Reading, SpaceState
from parksight.live.recordings import Frame, files_of, recorded_frames
from parksight.live.streams import Stream, is_stream
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit, Lot

_SECONDS_PER_STILL = 1.0


@dataclass(frozen=True, repr=False)  # the source may hold a password
class Camera:
    """One camera's settings. Times are in seconds; docs/deploy.md explains each."""

    source: str
    lot: Lot
    model: str | Path = BUNDLED
    fit: Fit = "exact"
    follow: bool = True
    hold: float = HOLD_S
    interval: float = INTERVAL_S
    timeout: float = TIMEOUT_S
    frozen_after: float = FROZEN_AFTER_S
    password_env: str | None = CAMERA_PASSWORD

    def monitor(self) -> Monitor:
        return Monitor(self.lot, self.model, self.fit, self.follow, self.frozen_after)

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        if is_stream(self.source) and not Path(self.source).is_dir():
            with Stream(self.source, self.password_env, self.timeout) as stream:
                yield from stream.frames(stop, self.interval)
        else:
            yield from recorded_frames(files_of(Path(self.source)))


@dataclass(frozen=True, eq=False)
class Update:
    """The steady states after a frame, and those among them that have just changed."""

    camera: str
    time: datetime
    reading: Reading
    changes: list[SpaceState]
    image: Array | None

    def change_lines(self) -> list[dict[str, Any]]:
        shared = {"time": self.time.isoformat(timespec="seconds"), "camera": self.camera}
        shared["frame"] = self.reading.frame
        problem = {"problem": self.reading.problem} if self.reading.problem else {}
        return [shared | vars(change) | self.reading.counts | problem for change in self.changes]


class Debouncer:
    """A space flips only once it has looked the other way for `hold` seconds on end.

    Losing sight of a space, and the first sight of it, count at once.
    """

    def __init__(self, count: int, hold: float) -> None:
        self._hold = hold
        self._codes = np.full(count, -1)
        self._probabilities = np.full(count, 0.5)
        self._differs_since = np.full(count, np.inf)

    def __call__(self, reading: Reading, seconds: float) -> tuple[Reading, Array]:
        """The steady reading, and which spaces have changed."""
        differs = reading.codes != self._codes
        self._differs_since = np.where(differs, np.minimum(self._differs_since, seconds), np.inf)
        at_once = (reading.codes == UNKNOWN) | (self._codes == UNKNOWN) | (self._codes < 0)
        changed = differs & (at_once | (seconds - self._differs_since >= self._hold))
        self._differs_since[changed] = np.inf
        self._codes = np.where(changed, reading.codes, self._codes)
        self._probabilities = np.where(
            differs & ~changed, self._probabilities, reading.probabilities
        )
        return replace(reading, codes=self._codes, probabilities=self._probabilities), changed


def watch_camera(camera: Camera, stop: threading.Event) -> Generator[Update, None, None]:
    monitor, steady = camera.monitor(), Debouncer(len(camera.lot.spaces), camera.hold)
    seconds, has_worked = 0.0, False
    for frame in camera.frames(stop):
        if stop.is_set():
            return
        seconds = seconds + _SECONDS_PER_STILL if frame.seconds is None else frame.seconds
        try:
            reading = monitor.read_frame(frame)
        except ParksightError as error:
            # A wrong shape from the start is the user's to fix; later it is a camera's hiccup.
            if not has_worked:
                raise
            reading = monitor.unknown(frame.name, str(error))
        has_worked |= frame.image is not None
        reading, changed = steady(reading, seconds)
        spaces = reading.spaces if changed.any() else []
        changes = [spaces[index] for index in np.flatnonzero(changed)]
        yield Update(camera.lot.name, datetime.now(UTC), reading, changes, frame.image)
    if not has_worked and not stop.is_set():
        raise ParksightError(reading.problem)


def watch(
    source: str | Path,
    lot: Lot | str | Path,
    model: str | Path = BUNDLED,
    *,
    fit: Fit = "exact",
    follow: bool = True,
    hold: float = HOLD_S,
    stop: threading.Event | None = None,
) -> Generator[Update, None, None]:
    """An update for each frame, until a recording ends, `stop` is set, or the loop is left."""
    lot = lot if isinstance(lot, Lot) else Lot.load(lot)
    return watch_camera(
        Camera(str(source), lot, model, fit, follow, hold), stop or threading.Event()
    )


def watch_cameras(
    cameras: Sequence[Camera], stop: threading.Event
) -> Generator[Update, None, None]:
    """Each camera has a thread, so that one which hangs holds up no other."""
    news: queue.Queue[Update | Exception | None] = queue.Queue(len(cameras))

    def follow(camera: Camera) -> None:
        try:
            for update in watch_camera(camera, stop):
                news.put(update)
        except Exception as error:
            news.put(error)
        news.put(None)

    for camera in cameras:
        threading.Thread(target=follow, args=(camera,), daemon=True).start()
    running = len(cameras)
    try:
        while running:
            item = news.get()
            if item is None:
                running -= 1
            elif isinstance(item, Exception):
                raise item
            else:
                yield item
    finally:
        stop.set()
        while running:
            running -= news.get() is None
