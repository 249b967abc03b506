"""Runs `parksight adapt` in a subprocess, which keeps TensorFlow out of the server."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from parksight.web.workspace import Conflict, Workspace
from parksight_core.litert import BUNDLED
from parksight_core.runs import finished_run
from pklot_tf.labels import check_both_states, labels_in, write_labels


class AdaptJob:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[str] | None = None
        self._running = threading.Lock()
        self._progress, self._failure = 0.0, ""

    def status(self) -> dict[str, Any]:
        if self._running.locked():
            return {"state": "running", "progress": self._progress}
        if self._failure:
            return {"state": "failed", "detail": self._failure}
        if self._workspace.model() == BUNDLED:
            return {"state": "idle"}
        return {"state": "done", "result": finished_run(self._workspace.model_folder)["metrics"]}

    def start(self) -> None:
        workspace = self._workspace
        lot, frames = workspace.marked_lot(), workspace.frames()
        rows = {
            (frame, space): cells
            for (frame, space), cells in workspace.label_rows().items()
            if frame in frames and space in lot.ids
        }
        if labels := labels_in(rows):
            check_both_states(labels.values(), workspace.labels_file.name)
        if not self._running.acquire(blocking=False):
            raise Conflict("adaptation is already running")
        self._progress, self._failure = 0.0, ""

        def run() -> None:
            try:
                # Copies, so that the page can go on editing meanwhile.
                with tempfile.TemporaryDirectory() as scratch:
                    lot.save(lot_file := Path(scratch, "lot.json"))
                    write_labels(labels_file := Path(scratch, "labels.csv"), rows)
                    self._adapt("--lot", lot_file, *(["--labels", labels_file] if labels else []))
            except Exception as error:
                self._failure = str(error)
            finally:
                self._running.release()

        threading.Thread(target=run, daemon=True).start()

    def _adapt(self, *arguments: object) -> None:
        workspace = self._workspace
        command: list[object] = [
            sys.executable,
            "-m",
            "parksight",
            "--quiet",
            "adapt",
            workspace.frames_folder,
        ]
        command += [*arguments, "--out", workspace.model_folder, "--overwrite", "--progress-json"]
        last_line = ""
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as self._process:
            for line in self._process.stdout or ():
                if line.startswith('{"progress"'):
                    self._progress = json.loads(line)["progress"]
                else:
                    last_line = line.strip().removeprefix("Error: ")
        if self._process.returncode:
            self._failure = last_line or "adaptation was stopped"

    def cancel(self) -> None:
        if self._process:
            self._process.terminate()
