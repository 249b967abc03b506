"""Runs a site's cameras and outputs. `watch` and `serve` are its two faces."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Self

from parksight.outputs.dispatcher import Dispatcher, OutputSetup
from parksight.outputs.history.sights import recall_sights
from parksight.site.allocator import return_garbage, return_pictures_when_freed
from parksight.site.faults import described
from parksight.site.ledger import Ledger
from parksight.site.models import Models
from parksight.site.playback import Playback
from parksight.site.settings import SiteSettings
from parksight.site.site_file import SiteFile
from parksight.site.standard_outputs import standard_outputs
from parksight.site.state import SiteState
from parksight.site.worker import CameraWorker
from parksight_core.console import log
from parksight_core.errors import ParksightError

_EDITS_EACH_S = 0.5
_WATCHDOG_EACH_S = 1.0
_GARBAGE_EACH_S = 60.0
_STALLED_AFTER_S = 30.0
_CLOSING_S = 5.0


class Supervisor:
    """Use it as a context manager. Given a file, it follows the edits to that file.

    `outputs` run beside those that the settings ask for.
    """

    def __init__(
        self, settings: SiteSettings | SiteFile, outputs: Mapping[str, OutputSetup] | None = None
    ) -> None:
        self.file = settings if isinstance(settings, SiteFile) else None
        self.settings = settings.settings if isinstance(settings, SiteFile) else settings
        self.models, self.outputs = Models(), Dispatcher()
        self.workers: dict[str, CameraWorker] = {}
        self._own_outputs = outputs or {}
        sights = recall_sights(self.settings.history) if self.settings.history else {}
        self._ledger = Ledger(self.settings, self.outputs.publish, sights)
        self._playback = Playback(self.outputs.wait_for_room)
        self._applying = threading.RLock()
        self._stop = threading.Event()
        self._watched_at = time.monotonic()

    @property
    def state(self) -> SiteState:
        return self._ledger.state

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self._watched_at > _STALLED_AFTER_S

    @property
    def faults(self) -> dict[str, str]:
        """What is wrong with the settings file or an output, by its name."""
        faults = {"settings": self.file.fault if self.file else "", **self.outputs.faults}
        return {name: fault for name, fault in faults.items() if fault}

    def __enter__(self) -> Self:
        if self.file:
            self.settings = self.file.settings
            self._ledger.configure(self.settings)
            self.file.on_change.append(self.apply_edits)
        self._start_parts()
        for task, pause in (
            (self._look_for_edits, _EDITS_EACH_S),
            (self._watch, _WATCHDOG_EACH_S),
            (return_garbage, _GARBAGE_EACH_S),
        ):
            threading.Thread(target=self._repeat, args=(task, pause), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        with self._applying:
            for worker in self.workers.values():
                worker.stop()
        self.outputs.close()
        deadline = time.monotonic() + _CLOSING_S
        for worker in self.workers.values():  # Python cannot exit cleanly under a running decoder
            worker.thread.join(deadline - time.monotonic())

    def run(self, stop: threading.Event) -> None:
        """Watch until `stop` is set, or every camera is a recording that has ended.

        A camera or an output that fails is an error only when there is nothing left to do.
        """
        self._load_cameras()
        if not any(worker.is_usable for worker in self.workers.values()):
            self._raise_failures()
            raise ParksightError("the settings have no [[camera]]")
        for camera in self.state.cameras.values():
            if camera.status == "unset":
                log.warning("%s: %s", camera.name, camera.problem)
        with self:
            self.outputs.check_opened()
            while not stop.wait(0.05):
                self.outputs.check_one_runs()
                if self._recordings_have_ended:
                    self.outputs.finish(stop)
                    self._raise_failures()
                    return

    @property
    def _recordings_have_ended(self) -> bool:
        with self._applying:
            return bool(self.workers) and all(
                worker.settings.is_recording and not (worker.thread.is_alive() and worker.is_usable)
                for worker in self.workers.values()
            )

    def _raise_failures(self) -> None:
        failures = {name: worker.failure for name, worker in self.workers.items() if worker.failure}
        if failures and len(self.workers) == 1:
            raise failures.popitem()[1]
        if failures:
            raise ParksightError("; ".join(f"{name}: {cause}" for name, cause in failures.items()))

    def apply_edits(self) -> None:
        with self._applying:
            if self._stop.is_set():
                return
            settings = self.file.settings if self.file else self.settings
            is_edited, self.settings = settings is not self.settings, settings
            wanted, zone = {camera.name: camera for camera in settings.cameras}, settings.zone
            outdated = [
                name
                for name, worker in self.workers.items()
                if (worker.settings, worker.zone) != (wanted.get(name), zone)
                or worker.needs_replacing
            ]
            for name in outdated:
                self.workers[name].stop()
            self.workers = {n: w for n, w in self.workers.items() if n not in outdated}
            if is_edited:
                self._ledger.configure(settings)
            if is_edited or outdated:
                self._start_parts()

    def _load_cameras(self) -> None:
        if sum(not camera.is_recording for camera in self.settings.cameras) > 1:
            return_pictures_when_freed()
        parts = self.settings.zone, self.models, self._ledger, self._playback
        self.workers = {
            camera.name: self.workers.get(camera.name) or CameraWorker(camera, *parts)
            for camera in self.settings.cameras
        }

    def _start_parts(self) -> None:
        """Every lot is in the state before an output first sees it, or any frame is read."""
        self._load_cameras()
        setups = {**self._own_outputs, **standard_outputs(self.settings)}
        self.outputs.use(setups, self._ledger.plain_state)
        for worker in self.workers.values():
            if worker.thread.ident is None:
                worker.start()

    def _repeat(self, task: Callable[[], None], pause: float) -> None:
        while not self._stop.wait(pause):
            try:
                task()
            except Exception as error:
                log.warning("%s", described(error))

    def _look_for_edits(self) -> None:
        if self.file:
            self.file.reload()
        self.apply_edits()
        for worker in self.workers.values():
            worker.refresh()

    def _watch(self) -> None:
        for worker in self.workers.values():
            worker.check_silence()
        self._ledger.tick()
        self._watched_at = time.monotonic()
