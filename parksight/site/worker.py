"""One camera's thread, and its watchdog."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import numpy as np

from parksight.live.frames import Frame
from parksight.live.memory import memory_folder
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.streams import check_source
from parksight.live.watching import Camera, Update, Watcher
from parksight.site.faults import described
from parksight.site.ledger import Ledger
from parksight.site.models import Models, model_files
from parksight.site.passwords import source_with_password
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


class _NotSetUp(ParksightError):
    """Nothing is wrong yet: the camera lacks an address or spaces."""


def all_unknown(name: str, lot: Lot, problem: str) -> Update:
    count = len(lot.ids)
    codes, probabilities = np.full(count, UNKNOWN), np.full(count, 0.5)
    reading = Reading(name, lot.ids, codes, probabilities, lot.outlines, problem=problem)
    return Update(name, datetime.now(UTC), reading, [], None, {})


class CameraWorker:
    """Reads one camera into the ledger. Whatever goes wrong is that camera's problem alone.

    An edit to the lot, its reference or its model keeps the connection, and replaces the watcher.
    """

    def __init__(
        self,
        settings: CameraSettings,
        zone: tzinfo,
        models: Models,
        ledger: Ledger,
        wait_for_outputs: Callable[[threading.Event], None],
    ) -> None:
        self.settings, self.zone = settings, zone
        self.failure = ""
        self.has_ended, self._has_reported = threading.Event(), threading.Event()
        self._models, self._ledger, self._wait_for_outputs = models, ledger, wait_for_outputs
        self._is_recording = settings.is_recording
        self._stop, self._is_usable = threading.Event(), threading.Event()
        self._reading, self._reporting = threading.RLock(), threading.Lock()
        self._lot: Lot | None = None
        self._camera: Camera | None = None
        self._watcher: Watcher | None = None
        self._frame: Frame | None = None
        self._files: list[Path] = []
        self._stamps: object = None
        self._password_stamps = self._stamps_of(settings.password_file)
        self._heard_at = time.monotonic()
        self._status: Status = "starting"
        self._problem: str | None = None

    @staticmethod
    def _stamps_of(path: Path | None) -> object:
        return file_stamps([path] if path else [])

    def start(self) -> None:
        threading.Thread(target=self._run, name=self.settings.name, daemon=True).start()

    def stop(self) -> None:
        """Nothing more reaches the ledger, even if the thread itself hangs."""
        with self._reporting:
            self._stop.set()

    def wait_for_first_word(self, seconds: float) -> None:
        """Waits only while the camera is that new."""
        self._has_reported.wait(self._heard_at + seconds - time.monotonic())

    @property
    def is_usable(self) -> bool:
        return self._is_usable.is_set()

    @property
    def is_unset(self) -> bool:
        return self._status == "unset"

    @property
    def needs_replacing(self) -> bool:
        if self._stamps_of(self.settings.password_file) != self._password_stamps:
            return True
        return self._silent_seconds() > self._longest_silence + _HUNG_AFTER_S

    @property
    def _longest_silence(self) -> float:
        return self.settings.timeout + (self.settings.interval or 0) + _GRACE_S

    def _silent_seconds(self) -> float:
        if self._is_recording or not self.is_usable:
            return 0.0
        return time.monotonic() - self._heard_at

    def check_silence(self) -> None:
        """The watchdog. It needs nothing that a stuck thread could be holding."""
        is_silent = self._silent_seconds() > self._longest_silence
        if is_silent and self._status not in ("lost", "failed"):
            self._report_unknown("lost", f"no picture was read for {self.settings.timeout:g} s")

    def refresh(self, reread: bool = False) -> None:
        """Take up edits to the camera's files; with `reread`, judge the last frame again anyway."""
        if not reread and file_stamps(self._files) == self._stamps:
            return
        if not self._reading.acquire(timeout=_REFRESH_WAIT_S):
            return
        try:
            if file_stamps(self._files) != self._stamps:
                self._load()
            if self._frame and self._silent_seconds() <= self._longest_silence:
                self._read(self._frame)
        finally:
            self._reading.release()

    def _load(self) -> None:
        settings, was_usable = self.settings, self.is_usable
        # Stamped before they are read, so that an edit in between is not missed.
        self._files = [settings.lot, *model_files(settings)]
        self._stamps = stamps = file_stamps(self._files)
        try:
            lot = self._marked_lot()
            if lot.reference:
                self._files.append(lot.reference)
                self._stamps = stamps + file_stamps([lot.reference])
            self._camera = self._live_camera(lot)
            self._watcher = Watcher(self._camera)
        except Exception as error:
            self._is_usable.clear()
            self._watcher, self.failure = None, described(error)
            self._report_unknown(
                "unset" if isinstance(error, _NotSetUp) else "failed", self.failure
            )
            return
        self.failure = ""
        if not was_usable:
            self._heard_at = time.monotonic()
        self._is_usable.set()
        if self._frame is None or self._silent_seconds() > self._longest_silence:
            self._report_unknown(self._status if was_usable else "starting", None)

    def _marked_lot(self) -> Lot:
        if not self.settings.lot.exists():
            self._lot = None
            raise _NotSetUp(f"{self.settings.lot}: no such lot file; mark the camera's spaces")
        self._lot = replace(Lot.load(self.settings.lot), name=self.settings.name)
        if not self._lot.spaces:
            raise _NotSetUp(f"the lot {self._lot.name} has no spaces yet")
        return self._lot

    def _live_camera(self, lot: Lot) -> Camera:
        settings = self.settings
        if settings.source is None:
            raise _NotSetUp("the camera has no address yet")
        camera = Camera(
            source_with_password(settings),
            lot,
            self._models.of(settings),
            password_env=settings.password_env or None,
            zone=self.zone,
            memory=memory_folder(settings.lot),
            learn=not self._is_recording,
            **settings.model_dump(
                include={"fit", "follow", "hold", "interval", "timeout", "frozen_after"}
                | {"certificate"}
            ),
        )
        check_source(camera.source, camera.password_env, camera.certificate)
        return camera

    def _run(self) -> None:
        retry = _FIRST_RETRY_S
        while not self._stop.is_set():
            if not self._is_usable.wait(0.5) or self._camera is None:
                continue
            try:
                self._follow(self._camera)
            except Exception as error:
                self.failure, self._frame = described(error), None
                self._heard_at = time.monotonic()
                self._report_unknown("failed", self.failure)
            if self._is_recording:
                break
            self._stop.wait(retry)
            retry = min(2 * retry, _LONGEST_RETRY_S)
        self.has_ended.set()

    def _follow(self, camera: Camera) -> None:
        for frame in camera.frames(self._stop):
            if self._stop.is_set():
                return
            with self._reading:
                self._frame = frame
                self._read(frame)
                self._heard_at = time.monotonic()
            if self._is_recording:
                self._wait_for_outputs(self._stop)
        if self._is_recording and not (self._watcher and self._watcher.has_read_a_frame):
            self.failure = self._problem or "the recording has no frames"

    def _read(self, frame: Frame) -> None:
        if self._watcher is None:
            return
        try:
            update = self._watcher(frame)
        except Exception as error:
            self._report_unknown("failed", described(error))
            return
        problem = update.reading.problem or None
        status: Status = "unreadable" if problem else "live"
        if self._is_recording:
            status = "recorded"
        elif frame.image is None:
            status = "lost"
        self._report(status, problem, update)

    def _report_unknown(self, status: Status, problem: str | None) -> None:
        name, lot = self.settings.name, self._lot
        has_spoken = self._ledger.state.cameras.get(name)
        update = None
        if lot and (status == "lost" or (has_spoken and has_spoken.update)):
            update = all_unknown(name, lot, problem or "waiting for the camera")
        self._report(status, problem, update, lot)

    def _report(
        self, status: Status, problem: str | None, update: Update | None, lot: Lot | None = None
    ) -> None:
        with self._reporting:
            if self._stop.is_set():
                return
            if problem and problem != self._problem and status == "failed":
                log.warning("%s: %s", self.settings.name, problem)
            self._status, self._problem = status, problem
            self._ledger.report(self.settings.name, status, problem, lot or self._lot, update)
        if status != "starting":
            self._has_reported.set()
