"""Add up changes and stays. A day's sums are kept, so that a year is read in 365 rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, Integer, cast, func, select

from parksight.live.readings import STATE_NAMES, UNKNOWN
from parksight.outputs.history import schema
from parksight.outputs.history.database import Database, Unavailable, upsert
from parksight.outputs.history.reading import (
    NEVER,
    Scope,
    StoredPlace,
    during,
    one_of,
    read_columns,
)
from parksight.outputs.history.schema import HOUR_S
from parksight_core.arrays import Array
from parksight_core.files import fingerprint

SLOT_S = 300
FULL_NEEDS_SEEN = 0.9  # of the places; with more unseen, having no empty one proves little
_OCCUPIED = STATE_NAMES.index("occupied")
_STORED = np.dtype("<i4")


class Slot(IntEnum):
    """Columns for each five minutes. Seconds are summed over the places."""

    OCCUPIED_S, SEEN_S, FULL_S, PEAK = range(4)


class Use(IntEnum):
    """Columns for each place. `WHOLE` stays were seen from arrival to departure."""

    PLACE, OCCUPIED_S, SEEN_S, ARRIVALS, DEPARTURES, WHOLE, WHOLE_S, OVERSTAYS, REPLACED = range(9)


@dataclass(frozen=True, eq=False)
class Summary:
    """`lengths` has a row of minutes and count for each length of a whole stay."""

    slots: Array
    places: Array
    lengths: Array


@dataclass(frozen=True, eq=False)
class Capacity:
    """When each of a scope's places existed. The first of them count as always having."""

    added: Array
    removed: Array

    @classmethod
    def of(cls, places: Sequence[StoredPlace]) -> "Capacity":
        added = np.array([place.added for place in places])
        removed = np.array(
            [NEVER if p.removed is None else max(p.removed, p.added) for p in places]
        )
        return cls(np.where(added <= added.min() + HOUR_S, -NEVER, added), removed)

    def at(self, times: Array) -> Array:
        return _count_at(times, self.added, self.removed)

    def seconds_each(self, start: int, end: int) -> Array:
        return np.maximum(np.minimum(self.removed, end) - np.maximum(self.added, start), 0)

    def seconds_between(self, edges: Array) -> Array:
        """Summed over the places, from each edge to the next."""
        changes = np.clip(np.concatenate([self.added, self.removed]), edges[0], edges[-1])
        points = np.union1d(edges, changes)
        total = np.concatenate([[0], np.cumsum(self.at(points[:-1]) * np.diff(points))])
        return np.diff(total[np.searchsorted(points, edges)])


def _count_at(times: Array, starts: Array, stops: Array) -> Array:
    """How many of the spans hold at each time."""
    begun = np.searchsorted(np.sort(starts), times, "right")
    return begun - np.searchsorted(np.sort(stops), times, "right")


def _seen_spans(connection: Connection, numbers: list[int], start: int, end: int) -> Array:
    """Rows of place, start, stop and whether occupied, for the time that was seen."""
    changes, watches = schema.changes.c, schema.watches.c
    query = select(changes.place, changes.time, changes.state, changes.watch)
    rows = read_columns(connection, *during(query, changes.time, numbers, start, end))
    place, time, state, watch = rows[:, np.lexsort((rows[1], rows[0]))]
    in_use = one_of(watches.id, np.unique(watch).tolist())
    ids, began, ended = read_columns(
        connection,
        select(watches.id, watches.began, watches.ended).where(in_use).order_by(watches.id),
    )
    # A watch that the retention has deleted vouches for nothing.
    index = np.where(np.isin(watch, ids), np.searchsorted(ids, watch), len(ids))
    began, ended = np.append(began, 0)[index], np.append(ended, -NEVER)[index]
    following = np.where(np.roll(place, -1) == place, np.roll(time, -1), end)
    following[-1:] = end
    starts = np.maximum(np.maximum(time, began), start)
    stops = np.minimum(following, ended)
    spans = np.stack([place, starts, stops, state == _OCCUPIED])
    return spans[:, (stops > starts) & (state != UNKNOWN)]


def _slots(spans: Array, capacity: Capacity, start: int, end: int) -> Array:
    _, starts, stops, is_occupied = spans
    edges = np.arange(start, end, SLOT_S)
    points = np.unique(np.concatenate([edges, starts, stops, [end]]))
    times, seconds = points[:-1], np.diff(points)
    seen = _count_at(times, starts, stops)
    occupied = _count_at(times, starts[is_occupied == 1], stops[is_occupied == 1])
    full = (occupied == seen) & (seen > 0) & (seen >= FULL_NEEDS_SEEN * capacity.at(times))
    firsts = np.searchsorted(times, edges)
    sums = [np.add.reduceat(count * seconds, firsts) for count in (occupied, seen, full)]
    return np.column_stack([*sums, np.maximum.reduceat(occupied, firsts)])


def _stays(connection: Connection, numbers: list[int], start: int, end: int) -> Array:
    stays = schema.stays.c
    query = select(
        stays.place,
        stays.arrived,
        func.coalesce(stays.last_seen, -1),
        func.coalesce(stays.departed, -1),
        cast(stays.arrival_seen, Integer),
        cast(stays.replaced, Integer),
        func.coalesce(cast(60 * stays.limit_minutes, Integer), -1),
    )
    return read_columns(connection, *during(query, stays.arrived, numbers, start, end))


def summarise(
    connection: Connection, places: Sequence[StoredPlace], start: int, end: int
) -> Summary:
    """A stay's arrival counts when it came, and its length when it left."""
    numbers = [place.id for place in places]
    spans = _seen_spans(connection, numbers, start, end)
    place, arrived, last_seen, departed, arrival_seen, replaced, limit_s = _stays(
        connection, numbers, start, end
    )
    seconds, has_left = last_seen - arrived, (start <= departed) & (departed < end)
    is_one_vehicle = has_left & (replaced == 0)
    is_whole = is_one_vehicle & (arrival_seen == 1) & (last_seen == departed)

    def each_place(of: Array, values: Array) -> Array:
        return np.bincount(np.searchsorted(numbers, of), values, len(numbers))

    columns = {
        Use.PLACE: np.array(numbers),
        Use.OCCUPIED_S: each_place(spans[0], (spans[2] - spans[1]) * spans[3]),
        Use.SEEN_S: each_place(spans[0], spans[2] - spans[1]),
        Use.ARRIVALS: each_place(place, (arrived >= start) & (arrival_seen == 1)),
        Use.DEPARTURES: each_place(place, has_left),
        Use.WHOLE: each_place(place, is_whole),
        Use.WHOLE_S: each_place(place, is_whole * seconds),
        Use.OVERSTAYS: each_place(place, is_one_vehicle & (limit_s >= 0) & (seconds > limit_s)),
        Use.REPLACED: each_place(place, has_left & (replaced == 1)),
    }
    uses = np.column_stack([columns[column] for column in Use]).astype(np.int64)
    return Summary(
        _slots(spans, Capacity.of(places), start, end),
        uses[uses[:, 1:].any(axis=1)],
        np.column_stack(np.unique((seconds[is_whole] + 30) // 60, return_counts=True)),
    )


class DailySummaries:
    """A scope's summary for each day between `midnights`: stored, or else made now."""

    def __init__(
        self, database: Database, scope: Scope, places: Sequence[StoredPlace], midnights: list[int]
    ) -> None:
        self._database, self._places = database, places
        self._scope = f"{scope.kind}:{scope.name}"
        self.days = list(pairwise(midnights))
        summaries, revisions = schema.summaries.c, schema.revisions.c
        self._is_ours = (
            summaries.scope == self._scope,
            summaries.start.between(midnights[0], midnights[-1]),
        )
        hours = revisions.hour.between(midnights[0] // HOUR_S, midnights[-1] // HOUR_S)
        # Read before the rows are, so that a write in between outdates the summary.
        with database.transaction() as connection:
            query = select(revisions.hour, revisions.count).where(hours).order_by(revisions.hour)
            hour, count = read_columns(connection, query)
        edges, total = np.array(midnights), np.concatenate([[0], np.cumsum(count)])
        self._writes = (
            total[np.searchsorted(hour, (edges[1:] - 1) // HOUR_S, "right")]
            - total[np.searchsorted(hour, edges[:-1] // HOUR_S)]
        ).tolist()
        members = "" if scope.kind == "site" else fingerprint([place.id for place in places])
        capacities = Capacity.of(places).seconds_between(edges).tolist()
        self._bases = [
            f"{end - start} {writes} {capacity} {members}"
            for (start, end), writes, capacity in zip(
                self.days, self._writes, capacities, strict=True
            )
        ]

    def outdated(self) -> list[int]:
        """The numbers of the days that have rows, and no summary that still holds."""
        summaries = schema.summaries.c
        with self._database.transaction() as connection:
            query = select(summaries.start, summaries.basis).where(*self._is_ours)
            stored = {row.start: row.basis for row in connection.execute(query)}
        return [
            day
            for day, (start, _) in enumerate(self.days)
            if self._writes[day] and stored.get(start) != self._bases[day]
        ]

    def make(self, day: int, keep: bool) -> Summary:
        start, end = self.days[day]
        with self._database.transaction() as connection:
            summary = summarise(connection, self._places, start, end)
        if keep:
            tables = {
                name: table.astype(_STORED).tobytes() for name, table in vars(summary).items()
            }
            row = {"scope": self._scope, "start": start, "basis": self._bases[day], **tables}
            with suppress(Unavailable), self._database.transaction() as connection:
                upsert(connection, schema.summaries, [row])
        return summary

    def __iter__(self) -> Iterator[Summary]:
        with self._database.transaction() as connection:
            rows = connection.execute(select(schema.summaries).where(*self._is_ours))
            stored = {row.start: row for row in rows}
        for day, (start, end) in enumerate(self.days):
            row = stored.get(start)
            if row and row.basis == self._bases[day]:
                yield _unpacked(row.slots, row.places, row.lengths)
            elif self._writes[day]:
                yield self.make(day, keep=False)
            else:
                slots = len(range(start, end, SLOT_S))
                yield _unpacked(bytes(slots * len(Slot) * _STORED.itemsize), b"", b"")


def _unpacked(slots: bytes, places: bytes, lengths: bytes) -> Summary:
    parts = (slots, len(Slot)), (places, len(Use)), (lengths, 2)
    return Summary(*(np.frombuffer(part, _STORED).reshape(-1, width) for part, width in parts))


def summary_of(
    database: Database, scope: Scope, places: Sequence[StoredPlace], midnights: list[int]
) -> Summary:
    """Of all the days together, with a row for every place."""
    if scope.kind == "space":  # so few rows need no stored sums
        with database.transaction() as connection:
            parts = iter([summarise(connection, places, midnights[0], midnights[-1])])
    else:
        parts = iter(DailySummaries(database, scope, places, midnights))
    numbers = np.array([place.id for place in places])
    uses, slots, lengths = np.zeros((len(numbers), len(Use)), np.int64), [], []
    for part in parts:
        # Another service may have added a place since `places` were read.
        known = part.places[part.places[:, Use.PLACE] <= numbers[-1]]
        uses[np.searchsorted(numbers, known[:, Use.PLACE])] += known
        slots.append(part.slots)
        lengths.append(part.lengths)
    uses[:, Use.PLACE] = numbers
    return Summary(np.concatenate(slots).astype(np.int64), uses, np.concatenate(lengths))
