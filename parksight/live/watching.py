"""Follow one camera, and report steady states."""

import math
import threading
from collections.abc import Generator, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

import numpy as np

from parksight.live import FROZEN_AFTER_S, HOLD_S, INTERVAL_S, TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD
from parksight.live.frames import Frame
from parksight.live.memory import memory_folder
from parksight.live.monitor import Monitor
from parksight.live.readings import Reading, SpaceState
from parksight.live.recordings import files_of, frames_in_time_order
from parksight.live.steady import Steady
from parksight.live.streams import Stream, is_stream
from parksight.live.workers import in_turn
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit, Lot
from pklot_tf.classifier import Classifier


@dataclass(frozen=True, repr=False)  # the source may hold a password
class Camera:
    """One camera's settings. Times are in seconds; docs/cameras.md explains each."""

    source: str
    lot: Lot
    model: Classifier | str | Path = BUNDLED
    fit: Fit = "exact"
    follow: bool = True
    hold: float = HOLD_S
    interval: float | None = INTERVAL_S
    timeout: float = TIMEOUT_S
    frozen_after: float = FROZEN_AFTER_S
    password_env: str | None = CAMERA_PASSWORD
    certificate: str | None = None
    zone: tzinfo | None = None
    memory: Path | None = None
    learn: bool = False

    def monitor(self) -> Monitor:
        settings = self.lot, self.model, self.fit, self.follow, self.frozen_after
        return Monitor(*settings, memory=self.memory, learn=self.learn)

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        if not is_stream(self.source):
            yield from frames_in_time_order(files_of(Path(self.source)), self.zone)
            return
        settings = self.password_env, self.timeout, self.interval, self.certificate
        with Stream(self.source, *settings) as stream:
            yield from stream.frames(stop)


@dataclass(frozen=True, eq=False)
class Update:
    """The steady states after a frame, and those among them that have just changed.

    `time` is the frame's. `since` gives, for each change, when the new state was first seen.
    """

    camera: str
    time: datetime
    reading: Reading
    changes: list[SpaceState]
    image: Array | None
    since: Mapping[str, datetime] = field(default_factory=dict)

    def change_lines(self) -> list[dict[str, Any]]:
        shared = {"time": self.time.isoformat(timespec="seconds"), "camera": self.camera}
        shared["frame"] = self.reading.frame
        problem = {"problem": self.reading.problem} if self.reading.problem else {}
        return [shared | vars(change) | self.reading.counts | problem for change in self.changes]


class Watcher:
    """Turns one camera's frames into updates. A frame that cannot be used makes all unknown.

    A new state must last `hold` seconds, so while no space is about to change, the camera may skip
    keyframes for that long. If one has changed by then, they are read after all, and the change is
    reported no later, and with the same `since`.
    """

    def __init__(self, camera: Camera) -> None:
        self._lot, self._hold = camera.lot, camera.hold
        self._monitor = in_turn(camera.monitor)
        self._steady = Steady(len(camera.lot.spaces), camera.hold)
        self._codes = np.full(len(camera.lot.spaces), -1)
        self._oldest = math.inf
        if is_stream(camera.source):
            self._oldest = camera.timeout + (camera.interval or 0)
        self.has_read_a_frame = False

    def __call__(self, frame: Frame) -> Update:
        return in_turn(lambda: self._update(frame.as_marked(self._lot.image_size)))

    def _read(self, frame: Frame) -> Reading:
        try:
            reading = self._monitor.read_frame(frame)
        except ParksightError as error:
            return self._monitor.unknown(frame.name, str(error))
        self.has_read_a_frame |= frame.image is not None
        return reading

    def _would_be_pending(self, reading: Reading, time: datetime) -> bool:
        return deepcopy(self._steady)(reading, time.timestamp()).is_pending

    def _back_to_the_change(self, frame: Frame, reading: Reading) -> list[tuple[Reading, datetime]]:
        """The readings of the skipped frames that show a change, oldest first."""
        found: list[tuple[Reading, datetime]] = []
        skipped = frame.skipping.skipped
        changing = reading.codes != self._codes
        if skipped and changing.any() and not self._would_be_pending(reading, frame.time):
            skipped.clear()
        while skipped and changing.any():
            if earlier := skipped.pop()():
                reading = self._read(earlier.as_marked(self._lot.image_size))
                changing &= reading.codes != self._codes
                found.insert(0, (reading, earlier.time))
        skipped.clear()
        return found

    def _update(self, frame: Frame) -> Update:
        reading = self._read(frame)
        age = (datetime.now(UTC) - frame.time).total_seconds()
        if age > self._oldest and not reading.problem:
            problem = f"this machine is too slow: the picture was {age:.0f} s old when it was read"
            reading = self._monitor.unknown(frame.name, problem)
        for earlier, time in self._back_to_the_change(frame, reading):
            self._steady(earlier, time.timestamp())
        steady = self._steady(reading, frame.time.timestamp())
        changed = np.flatnonzero(steady.reading.codes != self._codes)
        self._codes = steady.reading.codes
        if not reading.problem and not steady.is_pending:
            frame.skipping.allowed_seconds = self._hold
        spaces = steady.reading.spaces if len(changed) else []
        changes = [spaces[index] for index in changed]
        since = {spaces[i].id: datetime.fromtimestamp(steady.since[i], UTC) for i in changed}
        return Update(self._lot.name, frame.time, steady.reading, changes, frame.image, since)


def watch_camera(camera: Camera, stop: threading.Event) -> Generator[Update, None, None]:
    """A live camera is followed through any fault. A recording with no usable frame raises."""
    watcher, problem = Watcher(camera), ""
    for frame in camera.frames(stop):
        if stop.is_set():
            return
        update = watcher(frame)
        problem = update.reading.problem
        yield update
    if not watcher.has_read_a_frame and not stop.is_set():
        raise ParksightError(problem)


def watch(
    source: str | Path,
    lot: Lot | str | Path,
    model: str | Path = BUNDLED,
    *,
    fit: Fit = "exact",
    follow: bool = True,
    hold: float = HOLD_S,
    interval: float | None = INTERVAL_S,
    certificate: str | None = None,
    stop: threading.Event | None = None,
) -> Generator[Update, None, None]:
    """An update for each frame, until a recording ends, `stop` is set, or the loop is left."""
    memory = None if isinstance(lot, Lot) else memory_folder(Path(lot))
    lot = lot if isinstance(lot, Lot) else Lot.load(lot)
    camera = Camera(
        str(source), lot, model, fit, follow, hold, interval, certificate=certificate, memory=memory
    )
    return watch_camera(camera, stop or threading.Event())
