"""A site whose cameras see what a test tells them to, for testing outputs without pictures."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from parksight.live.readings import Reading
from parksight.live.watching import Update
from parksight.site.ledger import Ledger
from parksight.site.settings import check_settings
from parksight.site.state import LimitEvent, News
from parksight_core.lots import Lot, Space

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
LOTS = {
    "north": {"1": {"zone": "level 1"}, "2": {"zone": "level 1"}, "3": {"bay": "B/1"}},
    "south": {"1": {"bay": "B/1"}, "2": {"kind": "loading"}},
}


class ToldSite:
    """`lots` gives each camera's spaces. The output is opened, and given all news at once."""

    def __init__(self, output, lots=LOTS, name="town"):
        self.name, self._output = name, None
        self._ledger = Ledger(self._settings(lots), self._publish)
        self.change_lots(lots)
        output.open(self.state)
        self._output = output

    @property
    def state(self):
        return self._ledger.state

    def _settings(self, lots):
        cameras = [{"name": name, "lot": "unused.json"} for name in lots]
        return check_settings({"name": self.name, "timezone": "Europe/Prague", "camera": cameras})

    def _publish(self, news):
        if self._output:
            self._output.handle(news)

    def change_lots(self, lots):
        self._ledger.configure(self._settings(lots))
        for name, spaces in lots.items():
            marked = [
                replace(Space.marked(space, "box", [n, 0, n + 1, 9]), **about)
                for n, (space, about) in enumerate(spaces.items())
            ]
            self._ledger.report(name, "starting", None, Lot((9999, 9), tuple(marked), name), None)

    def see(self, camera, letters, status="live", problem=""):
        """A letter for each space: e is empty, o occupied and u unknown."""
        lot, codes = self.state.cameras[camera].lot, np.array(["eou".index(c) for c in letters])
        reading = Reading("frame", lot.ids, codes, codes / 2, lot.outlines, problem=problem)
        image = None if status == "lost" else np.zeros((9, 9, 3), np.uint8)
        update = Update(camera, NOON, reading, [], image, {})
        self._ledger.report(camera, status, problem or None, lot, update)

    def lose(self, camera):
        self.see(camera, "u" * len(self.state.cameras[camera].spaces), "lost", "no picture")

    def overstay(self, place, picture=None):
        event = LimitEvent("overstay", self.state.places[place], NOON, 30, picture)
        self._publish(News(replace(self.state, overstays={place: event}), events=(event,)))
