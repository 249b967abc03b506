"""Read the history's places and rows, by scope and by time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain
from typing import Any, Literal

import numpy as np
from sqlalchemy import Column, Connection, Select, func, literal_column, select, tuple_

from parksight.outputs.history import schema
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError, some_of

MOST_YEARS = 40
NEVER = 1 << 60
Query = Select[*tuple[Any, ...]]
ScopeKind = Literal["site", "zone", "kind", "space"]


@dataclass(frozen=True)
class Scope:
    """The whole site, or the zone, kind or space of that name."""

    kind: ScopeKind = "site"
    name: str = ""

    @classmethod
    def chosen(cls, zone: str | None, kind: str | None, space: str | None) -> "Scope":
        choices: dict[ScopeKind, str | None] = {"zone": zone, "kind": kind, "space": space}
        given = [cls(key, name) for key, name in choices.items() if name]
        if len(given) > 1:
            raise ParksightError("choose one of a zone, a kind and a space")
        return given[0] if given else cls()

    def __str__(self) -> str:
        return "the whole site" if self.kind == "site" else f"{self.kind} {self.name}"


@dataclass(frozen=True, slots=True)
class StoredPlace:
    """`name` tells it from every other, even from a later place of the same id."""

    id: int
    site: str
    name: str
    camera: str
    space: str
    zone: str | None
    kind: str | None
    limit_minutes: float | None
    added: int
    removed: int | None

    def is_in(self, scope: Scope) -> bool:
        names = {"site": "", "zone": self.zone, "kind": self.kind, "space": self.name}
        return names[scope.kind] == scope.name


def read_places(connection: Connection, zone: tzinfo) -> list[StoredPlace]:
    """Every place that was ever watched."""
    columns = schema.places.c
    query = select(*(columns[field.name] for field in fields(StoredPlace))).order_by(columns.id)
    stored = (
        StoredPlace(*row) for row in connection.execute(query.where(columns.added.is_not(None)))
    )
    return [
        place
        if place.removed is None
        else replace(place, name=f"{place.name} (until {day_of(place.removed, zone)})")
        for place in stored
    ]


def places_in(scope: Scope, places: list[StoredPlace]) -> list[StoredPlace]:
    chosen = [place for place in places if place.is_in(scope)]
    if not chosen:
        key = "name" if scope.kind == "space" else scope.kind
        known = some_of(sorted({getattr(place, key) or "" for place in places} - {""}))
        raise ParksightError(f"the history has no {scope}; it has {known or 'none'}")
    return chosen


def midnight(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def day_of(seconds: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(seconds, zone).date()


@dataclass(frozen=True)
class Period:
    """From `start` until `end`, within the whole days from `first` to `last`."""

    first: date
    last: date
    start: int
    end: int
    zone: tzinfo

    @classmethod
    def of(
        cls, recorded: tuple[int, int], first: date | None, last: date | None, zone: tzinfo
    ) -> "Period":
        """An end that is not given is the history's own. The future is left out."""
        earliest, latest = (day_of(seconds, zone) for seconds in recorded)
        last_day = last or latest
        if first is None and earliest.year < last_day.year - MOST_YEARS <= latest.year:
            first = date(last_day.year - MOST_YEARS, 1, 1)  # a clock that was not set says 1970
        first_day = first or earliest
        if first_day > last_day:
            raise ParksightError(
                f"there are no days from {first_day} to {last_day}; "
                f"the history runs from {earliest} to {latest}"
            )
        if not 1900 < first_day.year <= last_day.year <= min(first_day.year + MOST_YEARS, 9000):
            raise ParksightError(f"a period lies after 1900, and spans at most {MOST_YEARS} years")
        start = midnight(first, zone) if first else recorded[0]
        end = recorded[1]
        if last:
            now = max(int(datetime.now(zone).timestamp()), end)
            end = min(midnight(last + timedelta(1), zone), now)
        return cls(first_day, last_day, start, max(start, end), zone)

    @property
    def midnights(self) -> list[int]:
        """Where each day begins, and the last one ends. A day may have 23 or 25 hours."""
        days = range((self.last - self.first).days + 2)
        return [midnight(self.first + timedelta(day), self.zone) for day in days]


def recorded_span(connection: Connection) -> tuple[int, int] | None:
    watches = schema.watches.c
    first, last = connection.execute(select(func.min(watches.began), func.max(watches.ended))).one()
    return None if first is None else (first, last)


def one_of(column: Column[Any], numbers: Collection[int]) -> Any:
    # Written into the statement, since databases limit how many parameters it may have.
    listed = ",".join(f"{number:d}" for number in numbers) or "NULL"
    return column.op("IN", is_comparison=True)(literal_column(f"({listed})"))


def latest_keys(column: Column[Any], numbers: Collection[int], time: int) -> Select[Any, Any]:
    """For each place, the key of its last row at or before `time`. `column` is the rows' time."""
    places, rows = schema.places, column.table.alias()
    latest = select(func.max(rows.c[column.name])).where(
        rows.c.place == places.c.id, rows.c[column.name] <= time
    )
    return select(places.c.id, latest.scalar_subquery()).where(one_of(places.c.id, numbers))


def during(
    query: Query, column: Column[Any], numbers: Collection[int], start: int, end: int
) -> list[Query]:
    """Each place's last row before `start`, which may still hold then; and those until `end`."""
    place = column.table.c.place
    return [
        query.where(tuple_(place, column).in_(latest_keys(column, numbers, start - 1))),
        query.where(one_of(place, numbers), column >= start, column < end),
    ]


def read_columns(connection: Connection, *queries: Query) -> Array:
    """The queries' whole numbers, with an array for each column."""
    rows: list[Iterable[int]] = []
    for query in queries:
        with connection.execute(query) as result:
            rows += result.cursor.fetchall()  # SQLAlchemy's own rows would double the time
    numbers = np.fromiter(chain.from_iterable(rows), np.int64)
    return numbers.reshape(-1, len(queries[0].selected_columns)).T
