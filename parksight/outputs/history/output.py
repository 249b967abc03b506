"""The history as an output of the site."""

import threading
from collections import deque

from parksight.outputs import Output
from parksight.outputs.history.backlog import Backlog
from parksight.outputs.history.database import Database, Unavailable
from parksight.outputs.history.journal import Journal, owner_of
from parksight.outputs.history.recorder import Recorder
from parksight.outputs.history.sights import SightPicker
from parksight.outputs.history.upkeep import delete_older, summarise_past_days
from parksight.site.faults import described
from parksight.site.state import News, SiteState
from parksight_core.console import log
from parksight_core.errors import ParksightError, some_of

MOST_QUEUED = 500_000  # frames and changes
_MOST_IN_A_BATCH = 20_000
_WRITE_EACH_S, _RETRY_EACH_S = 0.5, 2.0
_FIRST_UPKEEP_S, _UPKEEP_EACH_S = 3.0, 300.0


class History(Output):
    """A thread of its own writes, so that a database that hangs costs no news.

    With `keep_days`, whatever is older is deleted.
    """

    name = "history"

    def __init__(self, location: str, keep_days: float | None = None) -> None:
        self.database = Database(location)
        self._keep_days = keep_days
        self._recorder = Recorder(self.database)
        self._batches = deque([Backlog()])
        self._is_full = False
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="history", daemon=True)
        self._upkeep = threading.Thread(target=self._keep_up, name="history upkeep", daemon=True)

    def open(self, site: SiteState) -> None:
        self._site, self._owner = site, owner_of(site)
        self._journal, self._picker = Journal(self._owner), SightPicker(site)
        try:
            self.database.prepare()
        except Unavailable as error:
            self._report(str(error))
        self._writer.start()
        self._upkeep.start()

    def handle(self, news: News) -> None:
        self._site, sights = news.site, self._picker.pick(news)
        camera = news.site.cameras.get(news.camera or "")
        with self._lock:
            self._is_full = sum(batch.size for batch in self._batches) >= MOST_QUEUED
            if self._is_full:
                self._journal = Journal(self._owner)  # until there is room, nothing is seen
                return
            if self._batches[-1].size >= _MOST_IN_A_BATCH:
                self._batches.append(Backlog())
            for entry in self._journal.entries(news):
                self._batches[-1].add(entry, is_live=not (camera and camera.is_recording))
            self._batches[-1].sights |= sights

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        self._batches[-1].sights |= self._picker.all()
        self._batches.append(Backlog())
        is_written = self._write()
        self._upkeep.join()
        self.database.close()
        if not is_written:
            raise ParksightError(f"{self.fault}; what was queued is lost")

    def _keep_writing(self) -> None:
        while not self._closing.wait(_RETRY_EACH_S if self.fault else _WRITE_EACH_S):
            self._write()

    def _write(self) -> bool:
        """Whether all that was waiting is written."""
        with self._lock:
            if len(self._batches) == 1 and (self._batches[0].entries or self._batches[0].sights):
                self._batches.append(Backlog())
        try:
            while len(self._batches) > 1:
                self._recorder.write(self._batches[0].entries, self._batches[0].sights)
                with self._lock:
                    self._batches.popleft()
                self._report(self._rivalry())
        except Exception as error:
            full = "; the queue is full, so new changes are lost" if self._is_full else ""
            self._report(described(error) + full)
            return False
        return True

    def _rivalry(self) -> str:
        if cameras := sorted(self._recorder.rivalled & self._site.cameras.keys()):
            return (
                f"{self.database.name}: another service is writing the camera {some_of(cameras)}; "
                "give each camera a name of its own"
            )
        return ""

    def _report(self, fault: str) -> None:
        if fault and fault != self.fault:
            log.warning("history: %s", fault)
        self.fault = fault

    def _keep_up(self) -> None:
        pause = _FIRST_UPKEEP_S
        while not self._closing.wait(pause):
            if self.fault:
                continue
            pause, zone = _UPKEEP_EACH_S, self._site.zone
            try:
                if self._keep_days:
                    delete_older(self.database, self._owner, zone, self._keep_days, self._closing)
                summarise_past_days(self.database, zone, self._closing)
            except Exception as error:
                log.warning("history: %s", described(error))
