"""Pass states that were drawn, not read from pictures, through a real site into its history."""

from collections.abc import Mapping
from datetime import datetime
from typing import Self

import numpy as np

from parksight.live.readings import UNKNOWN, Reading
from parksight.live.watching import Update
from parksight.outputs.history.output import History
from parksight.outputs.history.sights import recall_sights
from parksight.site.ledger import Ledger
from parksight.site.settings import SiteSettings
from parksight.site.state import LimitEvent, News
from parksight_core.arrays import Array
from parksight_core.lots import Lot


class Replay:
    """A context manager, which stands for one run of the service."""

    def __init__(self, settings: SiteSettings, lots: Mapping[str, Lot]) -> None:
        self.lots = dict(lots)
        self.events: list[LimitEvent] = []
        self.history = History(str(settings.history), settings.history_days)
        self._is_open = False
        self.ledger = Ledger(settings, self._publish, recall_sights(str(settings.history)))
        for camera, lot in lots.items():
            self.ledger.report(camera, "starting", None, lot, None)

    def __enter__(self) -> Self:
        self.history.open(self.ledger.state)
        self._is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        self.history.close()

    def _publish(self, news: News) -> None:
        self.events += news.events
        if self._is_open:
            self.history.handle(news)

    def show(
        self,
        camera: str,
        time: datetime,
        codes: Array,
        appearances: Array | None = None,
        problem: str = "",
    ) -> None:
        """One frame. With a `problem`, every space is unknown."""
        lot = self.lots[camera]
        if problem:
            codes, appearances = np.full(len(codes), UNKNOWN), None
        reading = Reading(
            "drawn",
            lot.ids,
            codes,
            codes.astype(float),
            lot.outlines,
            problem=problem,
            appearances=appearances,
        )
        update = Update(camera, time, reading, [], None)
        self.ledger.report(camera, "recorded", problem or None, lot, update)
