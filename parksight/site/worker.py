"""One camera's thread, and its watchdog."""

import threading
import time
from datetime import UTC, datetime, tzinfo

import numpy as np

from parksight.live.frames import Frame
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.watching import Camera, Update
from parksight.site.camera_files import CameraFiles, NotSetUp
from parksight.site.faults import described
from parksight.site.ledger import Ledger
from parksight.site.models import Models
from parksight.site.playback import Playback
from parksight.site.settings import CameraSettings
from parksight.site.state import Status
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from parksight_core.lots import Lot

_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 30.0
_GRACE_S = 1.0  # the stream's own word on a loss comes first, since it knows the cause
_HUNG_AFTER_S = 60.0
_REFRESH_WAIT_S = 5.0


def all_unknown(name: str, lot: Lot, problem: str) -> Update:
    count = len(lot.ids)
    codes, probabilities = np.full(count, UNKNOWN), np.full(count, 0.5)
    reading = Reading(name, lot.ids, codes, probabilities, lot.outlines, problem=problem)
    return Update(name, datetime.now(UTC), reading, [], None)


class CameraWorker:
    """Reads one camera into the ledger. Whatever goes wrong is that camera's problem alone.

    An edit to the lot, its reference or its model keeps the connection.
    """

    def __init__(
        self,
        settings: CameraSettings,
        zone: tzinfo,
        models: Models,
        ledger: Ledger,
        playback: Playback,
    ) -> None:
        self.settings, self.zone = settings, zone
        self.files = CameraFiles(settings, zone, models)
        self.failure: ParksightError | None = None
        self.thread = threading.Thread(target=self._run, name=settings.name, daemon=True)
        self._ledger, self._playback = ledger, playback
        self._is_recording = settings.is_recording
        self._longest_silence = settings.timeout + (settings.interval or 0) + _GRACE_S
        self._password_files = [settings.password_file] if settings.password_file else []
        self._password_stamps = file_stamps(self._password_files)
        self._stop, self._has_spoken = threading.Event(), threading.Event()
        self._reading, self._reporting = threading.Lock(), threading.Lock()
        self._frame: Frame | None = None
        self._heard_at = time.monotonic()
        self._status: Status = "starting"
        self._problem: str | None = None
        self.refresh()
        if self._is_recording and self.is_usable:
            playback.join(self)

    def start(self) -> None:
        if self.failure and self._status == "failed":
            log.warning("%s: %s", self.settings.name, self.failure)
        self._heard_at = time.monotonic()
        self.thread.start()

    def stop(self) -> None:
        """Nothing more reaches the ledger, even if the thread itself hangs."""
        with self._reporting:
            self._stop.set()
        self._playback.leave(self)

    def wait_for_first_word(self, seconds: float) -> None:
        """Waits only during the camera's first `seconds`."""
        self._has_spoken.wait(self._heard_at + seconds - time.monotonic())

    @property
    def is_usable(self) -> bool:
        return self.files.watcher is not None

    @property
    def needs_replacing(self) -> bool:
        has_new_password = file_stamps(self._password_files) != self._password_stamps
        return has_new_password or self._is_silent(_HUNG_AFTER_S)

    def _is_silent(self, extra_seconds: float = 0.0) -> bool:
        if self._is_recording or not self.is_usable:
            return False
        return time.monotonic() - self._heard_at > self._longest_silence + extra_seconds

    def check_silence(self) -> None:
        """The watchdog. It needs nothing that a stuck thread could be holding."""
        if self._is_silent() and self._status not in ("lost", "failed"):
            self._report_unknown("lost", f"no picture was read for {self.settings.timeout:g} s")

    def refresh(self, reread: bool = False) -> None:
        """Take up edits to the camera's files; with `reread`, judge the last frame again anyway."""
        if (reread or self.files.have_changed) and self._reading.acquire(timeout=_REFRESH_WAIT_S):
            try:
                if self.files.have_changed:
                    self._load()
                if self._frame:
                    self._read(self._frame)
            finally:
                self._reading.release()

    def _load(self) -> None:
        if not self.is_usable:
            self._heard_at = time.monotonic()
        try:
            self.files.load()
        except Exception as error:
            self._fail(error)
            return
        self.failure = None
        if self._frame is None:
            self._report_unknown("starting", None)

    def _run(self) -> None:
        retry = _FIRST_RETRY_S
        while not self._stop.is_set():
            if (camera := self.files.camera) is None:
                self._playback.leave(self)
                self._stop.wait(0.2)
                continue
            try:
                self._follow(camera)
            except Exception as error:
                self._frame, self._heard_at = None, time.monotonic()
                self._fail(error)
            if self._is_recording:
                self._playback.leave(self)
                return
            self._stop.wait(retry)
            retry = min(2 * retry, _LONGEST_RETRY_S)

    def _follow(self, camera: Camera) -> None:
        for frame in camera.frames(self._stop):
            if self._is_recording:
                self._playback.wait_for_turn(self, frame.time.timestamp(), self._stop)
            if self._stop.is_set():
                return
            with self._reading:
                self._frame = frame
                self._read(frame)
        if self._is_recording and not (self.files.watcher and self.files.watcher.has_read_a_frame):
            self.failure = ParksightError(self._problem or "the recording has no frames")

    def _read(self, frame: Frame) -> None:
        if self.files.watcher is None:
            return
        try:
            update = self.files.watcher(frame)
        except Exception as error:
            self._heard_at = time.monotonic()
            self._fail(error)
            return
        problem = update.reading.problem or None
        if self._is_recording:
            self._report("recorded", problem, self.files.lot, update)
            return
        # A frame is as old as when it was sent, however long it then waited or took to judge.
        age = max((datetime.now(UTC) - frame.time).total_seconds(), 0)
        self._heard_at = time.monotonic() - age
        if self._is_silent():
            self._report_unknown("lost", "pictures are too old by the time they are read")
        elif frame.image is None:
            self._report("lost", problem, self.files.lot, update)
        else:
            self._report("unreadable" if problem else "live", problem, self.files.lot, update)

    def _fail(self, error: Exception) -> None:
        self.failure = (
            error if isinstance(error, ParksightError) else ParksightError(described(error))
        )
        status: Status = "unset" if isinstance(error, NotSetUp) else "failed"
        self._report_unknown(status, str(self.failure))

    def _report_unknown(self, status: Status, problem: str | None) -> None:
        """Spaces that nobody has heard of yet need no announcing, unless the camera is lost."""
        name, lot, update = self.settings.name, self.files.lot, None
        earlier = self._ledger.state.cameras.get(name)
        if lot and (status == "lost" or (earlier and earlier.update)):
            update = all_unknown(name, lot, problem or "waiting for the camera")
        self._report(status, problem, lot, update)

    def _report(
        self, status: Status, problem: str | None, lot: Lot | None, update: Update | None
    ) -> None:
        with self._reporting:
            if self._stop.is_set():
                return
            is_new = problem != self._problem
            self._status, self._problem = status, problem
            self._ledger.report(self.settings.name, status, problem, lot, update)
        if status == "starting":
            self._has_spoken.clear()
        else:
            self._has_spoken.set()
        if is_new and status in ("failed", "unreadable") and self.thread.is_alive():
            log.warning("%s: %s", self.settings.name, problem)
