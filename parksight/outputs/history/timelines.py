"""Each place's changes of state, and the stays that they add up to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, func, or_, select, tuple_, update

from parksight.live.readings import STATE_NAMES, State
from parksight.outputs.history import schema
from parksight.outputs.history.database import upsert
from parksight.outputs.history.journal import unix
from parksight.outputs.history.reading import latest_keys
from parksight.outputs.history.watches import RIVAL_LAG_S, Watch
from parksight.site.state import Place
from parksight.site.stays import BRIEF_S, LONGEST_GAP_S


@dataclass
class _Stay:
    """A row of the stays."""

    place: int
    arrived: int
    last_seen: int | None
    departed: int | None
    arrival_seen: bool
    replaced: bool
    limit_minutes: float | None
    watch: int


@dataclass
class Timeline:
    """One place's newest change, and its stay if no frame has shown the vehicle gone."""

    number: int
    place: Place | None = None
    state: State = "unknown"
    time: int = 0
    watch: Watch | None = None
    stay: _Stay | None = None

    def has_lapsed(self, watch: Watch) -> bool:
        """Whether the watch behind the newest change is over. In a bay it may be another's."""
        own = self.watch
        if own is None or own is watch:
            return own is None
        return own.camera == watch.camera or watch.ended - own.ended > RIVAL_LAG_S


class Timelines:
    """Gathers rows until `save`. `hours` are those that they touch."""

    def __init__(self) -> None:
        self.hours: set[int] = set()
        self._timelines: dict[int, Timeline] = {}
        self._changes: dict[tuple[int, int], dict[str, int]] = {}
        self._stays: dict[tuple[int, int], _Stay] = {}
        self._begun: dict[int, int] = {}

    def __getitem__(self, number: int) -> Timeline:
        if number not in self._timelines:
            self._timelines[number] = Timeline(number)
        return self._timelines[number]

    def touch(self, first: int, last: int) -> None:
        self.hours.update(range(first // schema.HOUR_S, last // schema.HOUR_S + 1))

    def take_up(
        self, connection: Connection, numbers: Collection[int], watch: Watch, time: int
    ) -> None:
        """Go on under `watch` from `time`, with the stays that the history has then."""
        for number in numbers:
            self._let_lapse(self[number])
        self.save(connection)
        stays, watches = schema.stays.c, schema.watches
        starts = dict.fromkeys(numbers, time)
        for number in numbers:
            if (other := self[number].watch) and other.camera != watch.camera:
                starts[number] = max(other.ended, watch.began)  # where a bay's camera left off
        latest = latest_keys(stays.arrived, numbers, max(starts.values()))
        query = (
            select(schema.stays, func.coalesce(stays.last_seen, watches.c.ended).label("seen"))
            .outerjoin(watches, watches.c.id == stays.watch)
            .where(tuple_(stays.place, stays.arrived).in_(latest), stays.departed.is_(None))
        )
        for number, start in starts.items():
            self._timelines[number] = Timeline(number, time=start, watch=watch)
            self._begun[number] = min(start, self._begun.get(number, start))
            self.touch(start, watch.ended)
        for *fields, seen in connection.execute(query):
            stay = self[fields[0]].stay = _Stay(*fields)
            stay.last_seen = stay.arrived if seen is None else seen

    def _let_lapse(self, timeline: Timeline) -> None:
        if timeline.watch and timeline.stay and timeline.stay.last_seen is None:
            timeline.stay.last_seen = timeline.watch.ended
            self._stays[timeline.number, timeline.stay.arrived] = timeline.stay

    def keep_only(self, numbers: Collection[int]) -> None:
        """The places that are gone go out of sight, though their cameras are still watched."""
        for number in self._timelines.keys() - set(numbers):
            timeline = self._timelines.pop(number)
            if timeline.watch and timeline.state != "unknown":
                self._let_lapse(timeline)
                self._change(timeline, "unknown", timeline.watch.ended, timeline.watch)

    def record(
        self, timeline: Timeline, place: Place, limit: float | None, now: int, watch: Watch
    ) -> None:
        """Take a place's state, as it stands at `now`."""
        timeline.place, since = place, unix(place.since)
        if place.state == timeline.state:
            if place.replaced and timeline.stay and not timeline.stay.replaced:
                timeline.stay.replaced = True
                self._stays[timeline.number, timeline.stay.arrived] = timeline.stay
            return
        is_resumed = timeline.state == "unknown" and since <= timeline.time
        time = max(now if is_resumed else min(since, now), timeline.time, watch.began)
        self._follow_stay(timeline, place, limit, time, watch)
        self._change(timeline, place.state, time, watch)

    def _change(self, timeline: Timeline, state: State, time: int, watch: Watch) -> None:
        timeline.state, timeline.time, timeline.watch = state, time, watch
        row = {"place": timeline.number, "time": time, "watch": watch.id}
        self._changes[timeline.number, time] = row | {"state": STATE_NAMES.index(state)}
        self.touch(time, watch.ended)

    def _follow_stay(
        self, timeline: Timeline, place: Place, limit: float | None, time: int, watch: Watch
    ) -> None:
        stay, since = timeline.stay, unix(place.since)
        last_seen = time if stay is None or stay.last_seen is None else stay.last_seen
        if place.state == "occupied":
            if stay and since <= last_seen and time - last_seen <= LONGEST_GAP_S:
                stay.last_seen, stay.watch = None, watch.id
                stay.replaced |= place.replaced
            else:
                arrival_seen = not place.uncertain and time - since <= BRIEF_S
                stay = _Stay(
                    timeline.number, time, None, None, arrival_seen, False, limit, watch.id
                )
            timeline.stay = stay
        elif stay is None:
            return
        elif place.state == "unknown":
            stay.last_seen = last_seen
        else:
            stay.last_seen = time if time - last_seen <= BRIEF_S else last_seen
            stay.departed, timeline.stay = time, None
        if last_seen == time or place.state == "occupied":  # an old stay keeps its day's limit
            stay.limit_minutes = limit
        self._stays[timeline.number, stay.arrived] = stay

    def save(self, connection: Connection) -> None:
        upsert(connection, schema.changes, list(self._changes.values()))
        upsert(connection, schema.stays, [vars(stay) for stay in self._stays.values()])
        if self._begun:
            places = schema.places.c
            is_earlier = or_(places.added.is_(None), places.added > bindparam("time"))
            statement = update(schema.places).where(places.id == bindparam("number"), is_earlier)
            rows: list[Any] = [{"number": n, "time": time} for n, time in self._begun.items()]
            connection.execute(statement.values(added=bindparam("time")), rows)
        self._changes, self._stays, self._begun = {}, {}, {}
