"""When each camera was watched and when it was down. No time is ever recorded twice."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select

from parksight.outputs.history import schema
from parksight.outputs.history.database import upsert
from parksight.outputs.history.journal import Observation
from parksight_core.console import log

RIVAL_LAG_S = 30  # a running service has written up to this long ago, at the least


@dataclass(eq=False)
class Watch:
    id: int
    camera: str
    began: int
    ended: int


class Watches:
    """One writer's watches. `rivalled` names cameras that another running service is writing."""

    def __init__(self) -> None:
        self.rivalled: set[str] = set()
        self._current: dict[str, tuple[Hashable, Watch]] = {}
        self._stored: dict[str, list[Watch]] = {}
        self._ends_seen: dict[int, int] = {}
        self._growing: set[int] = set()
        self._repeating: set[str] = set()
        self._outages: dict[str, dict[str, Any]] = {}
        self._unsaved: set[Watch] = set()
        self._unsaved_outages: dict[tuple[str, int], dict[str, Any]] = {}

    def look_around(self, connection: Connection, observations: Sequence[Observation]) -> None:
        """Learn what the history already has of these observations' time."""
        table, times = schema.watches.c, [each.time for each in observations]
        nearby = select(schema.watches).where(
            table.camera.in_({each.camera for each in observations}),
            table.began <= max(times),
            table.ended >= min(times) - schema.HOUR_S * 2,
        )
        own = {watch.id for _, watch in self._current.values()}
        self._stored = {}
        for row in connection.execute(nearby):
            if row.id not in own:
                if row.ended > self._ends_seen.get(row.id, row.ended):
                    self._growing.add(row.id)
                self._ends_seen[row.id] = row.ended
                self._stored.setdefault(row.camera, []).append(Watch(*row))

    def extend(
        self, connection: Connection, observation: Observation, previous: Observation | None
    ) -> Watch | None:
        """The watch that now reaches to the observation; None if its time is recorded already."""
        camera, time = observation.camera, observation.time
        stretch, watch = self._current.pop(camera, (None, None))
        follows = previous is not None and previous.stretch == observation.stretch
        began = min(previous.time, time) if previous and follows else time
        if watch and stretch != observation.stretch:
            self._stored.setdefault(camera, []).append(watch)
            watch = None
        if self._is_recorded(camera, began + 1 if began < time else time, time, watch):
            if watch:
                self._stored.setdefault(camera, []).append(watch)
            return None
        if watch is None:
            self._outages.pop(camera, None)
            values = {"camera": camera, "began": began, "ended": time}
            statement = insert(schema.watches).values(values).returning(schema.watches.c.id)
            watch = Watch(connection.scalars(statement).one(), camera, began, time)
        watch.ended = max(watch.ended, time)
        self._current[camera] = observation.stretch, watch
        self._unsaved.add(watch)
        self._note_problem(observation)
        return watch

    def _is_recorded(self, camera: str, first: int, last: int, own: Watch | None) -> bool:
        self.rivalled.discard(camera)
        for other in self._stored.get(camera, ()):
            if other.began > last or (own and other.id > own.id):  # of two, the later gives way
                continue
            if other.id in self._growing and first <= other.ended + RIVAL_LAG_S:
                self.rivalled.add(camera)
                return True
            if first <= other.ended:
                if first < other.ended and camera not in self._repeating:
                    self._repeating.add(camera)
                    log.info("%s: time that the history already has is not added again", camera)
                return True
        return False

    def _note_problem(self, observation: Observation) -> None:
        camera, time = observation.camera, observation.time
        if observation.problem and camera not in self._outages:
            self._outages[camera] = {
                "camera": camera,
                "began": time,
                "problem": observation.problem,
            }
        if outage := self._outages.get(camera):
            self._unsaved_outages[camera, outage["began"]] = outage | {"ended": time}
            if not observation.problem:
                del self._outages[camera]

    def save(self, connection: Connection) -> None:
        rows = [vars(watch) for watch in self._unsaved]
        upsert(connection, schema.watches, rows, began=schema.watches.c.began)  # retention moves it
        upsert(connection, schema.outages, list(self._unsaved_outages.values()))
        self._unsaved, self._unsaved_outages = set(), {}
