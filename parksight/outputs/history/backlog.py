"""What waits to be written."""

from parksight.outputs.history.journal import Entry, Observation
from parksight.outputs.history.sights import Sights


class Backlog:
    """`size` counts entries and their changes. Live frames that change nothing take no room."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.sights: Sights = {}
        self.size = 0
        self._newest: dict[str, Observation] = {}
        self._replaceable: dict[str, int] = {}

    def add(self, entry: Entry, is_live: bool) -> None:
        if isinstance(entry, Observation):
            camera = entry.camera
            last, self._newest[camera] = self._newest.get(camera), entry
            is_alike = last and (last.stretch, last.problem) == (entry.stretch, entry.problem)
            if not is_live or not is_alike or entry.places:
                self._replaceable.pop(camera, None)
            elif camera in self._replaceable:
                self.entries[self._replaceable[camera]] = entry
                return
            else:
                self._replaceable[camera] = len(self.entries)
        self.entries.append(entry)
        self.size += 1 + len(entry.places)
