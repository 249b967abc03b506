"""A line of JSON on standard output for each change."""

import json
import os
import select
import sys
from dataclasses import replace
from typing import Any

from parksight.live.times import iso_time
from parksight.live.watching import Update
from parksight.outputs import Output, OutputClosed
from parksight.outputs.events import event_json
from parksight.site.state import News, SiteState

_CLOSED = "standard output was closed"


def _change_lines(update: Update, site: SiteState) -> list[dict[str, Any]]:
    spaces = site.cameras[update.camera].spaces
    return [
        line | {"since": iso_time(spaces[line["id"]].since, site.zone)}
        for line in update.change_lines()
    ]


def _lines(news: News) -> list[dict[str, Any]]:
    site = news.site
    updates = [news.update] if news.update else []
    if news.missed:  # a reader that fell behind is told every state again, and so is right again
        latest = (camera.update for camera in site.cameras.values() if camera.update)
        updates = [replace(update, changes=update.reading.spaces) for update in latest]
    changes = [line for update in updates for line in _change_lines(update, site)]
    return changes + [event_json(event, site.zone) for event in news.events]


class JsonLines(Output):
    name = "standard output"

    def __init__(self) -> None:
        self._stream = sys.stdout
        is_captured = sys.stdout is not sys.__stdout__
        self._descriptor = None if is_captured else self._stream.fileno()

    def handle(self, news: News) -> None:
        try:
            for line in _lines(news):
                self._write(json.dumps(line) + "\n")
        except BrokenPipeError as error:
            raise OutputClosed(_CLOSED) from error
        except OSError as error:  # to go on would leave a hole that no reader could notice
            raise OutputClosed(f"cannot write to standard output: {error.strerror}") from error

    def _write(self, text: str) -> None:
        if self._descriptor is None:
            self._stream.write(text)
            return
        # Past Python's buffer: a thread that waits inside that holds a lock which exiting needs.
        rest = text.encode()
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]

    def tick(self) -> None:
        """A quiet car park may give nothing to write for hours after the reader has gone."""
        if self._descriptor is not None and sys.platform == "linux":
            errors = select.poll()
            errors.register(self._descriptor, select.POLLERR)
            if errors.poll(0):
                raise OutputClosed(_CLOSED)
