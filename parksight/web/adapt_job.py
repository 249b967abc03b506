"""Adapts a camera's model in the background, and remembers how the last try ended."""

import threading
from pathlib import Path
from typing import Any

from parksight.adapting import adapt
from parksight.site.faults import described
from parksight.web.session import Session
from parksight.web.teaching import Teaching
from parksight.web.workspace import Conflict
from parksight_core.files import read_text, write_bytes
from parksight_core.lots import Lot
from parksight_core.runs import finished_run, is_finished
from pklot_tf.labels import LabelRows

_FAILURE_FILE = "adapt-failure.txt"
_INTERRUPTED = "The last adaptation was interrupted, and the model is as it was."


class AdaptJob:
    """The failure is written before the work starts, so that even a kill leaves the truth."""

    def __init__(self, session: Session) -> None:
        self._session, self._teaching = session, session.part(Teaching)
        self._failure_file = self._teaching.memory / _FAILURE_FILE
        self._running = threading.Lock()
        self._progress, self._failure = 0.0, ""

    def status(self) -> dict[str, Any]:
        folder, named = self._session.workspace.model_folder, self._session.settings.model
        if self._running.locked():
            return {"state": "running", "progress": self._progress}
        if self._failure_file.exists():
            return {"state": "failed", "detail": self._failure or read_text(self._failure_file)}
        if not is_finished(folder):
            return {"state": "idle"}
        in_use = not named or Path(named).resolve().is_relative_to(folder)
        return {"state": "done", "result": finished_run(folder)["metrics"], "in_use": in_use}

    def start(self) -> None:
        workspace = self._session.workspace
        with workspace.writing:
            lot, rows = workspace.marked_lot(), workspace.label_rows()
        if not self._running.acquire(blocking=False):
            raise Conflict("adaptation is already running")
        try:
            write_bytes(self._failure_file, _INTERRUPTED.encode())
            self._progress, self._failure = 0.0, ""
            threading.Thread(target=self._run, args=(lot, rows), daemon=True).start()
        except BaseException:
            self._running.release()
            raise

    def _run(self, lot: Lot, rows: LabelRows) -> None:
        session, workspace = self._session, self._session.workspace
        frames = workspace.frames()
        # Rows of a removed frame or space stay in the file, in case it comes back.
        rows = {key: cells for key, cells in rows.items() if key[0] in frames and key[1] in lot.ids}
        try:
            self._teaching.confirm_answers()
            with session.monitor(lot) as monitor:
                out = workspace.model_folder
                adapt(monitor, frames, rows, out, overwrite=True, report=self._advance)
            self._failure_file.unlink(missing_ok=True)
            session.refresh()
        except Exception as error:
            self._failure = described(error)
        finally:
            self._running.release()

    def _advance(self, share: float) -> None:
        self._progress = share
