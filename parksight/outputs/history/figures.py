"""The figures that the History screen and the report show. Shares are from 0 to 1, or None."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select, tuple_

from parksight.live.times import iso_time, time_zone
from parksight.outputs.history import schema
from parksight.outputs.history.database import Database, read_about
from parksight.outputs.history.outages import read_outages
from parksight.outputs.history.reading import (
    NEVER,
    Period,
    Scope,
    StoredPlace,
    day_of,
    latest_keys,
    places_in,
    read_places,
    recorded_span,
)
from parksight.outputs.history.schema import HOUR_S
from parksight.outputs.history.summaries import SLOT_S, Capacity, Slot, Summary, Use, summary_of
from parksight.site.limits import is_overstay
from parksight.site.stays import LONGEST_UNSEEN_S
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError

LENGTH_BANDS_MINUTES = (0, 15, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
_MOST_DAYS_BY_SLOT, _MOST_DAYS_BY_HOUR = 2, 45


class NothingRecorded(ParksightError):
    pass


def _ratios(parts: Array, wholes: Array, digits: int = 4) -> list[float | None]:
    ratios = np.round(parts / np.maximum(wholes, 1), digits).tolist()
    return [ratio if whole else None for ratio, whole in zip(ratios, wholes.tolist(), strict=True)]


def _ratio(part: float, whole: float, digits: int = 4) -> float | None:
    return round(float(part / whole), digits) if whole else None


@dataclass(frozen=True, eq=False)
class Steps:
    """Sums from each of `starts` to the next. `possible_s` is every place's time, seen or not."""

    starts: Array
    seconds: Array
    occupied_s: Array
    seen_s: Array
    possible_s: Array
    full_s: Array
    peak: Array


class Figures:
    """One scope over one period. With no days given, that is the whole history."""

    def __init__(
        self,
        database: Database,
        scope: Scope,
        first: date | None = None,
        last: date | None = None,
        zone: tzinfo | None = None,
        last_days: int | None = None,
    ) -> None:
        """`last_days` keeps to so many days at the history's end."""
        self.database, self.scope = database, scope
        with database.transaction() as connection:
            self.zone = zone or time_zone(read_about(connection).get("timezone"))
            self.every_place, recorded = (
                read_places(connection, self.zone),
                recorded_span(connection),
            )
        if recorded is None or not self.every_place:
            raise NothingRecorded(f"{database.name}: nothing has been recorded yet")
        if last_days and not first:
            first = (last or day_of(recorded[1], self.zone)) - timedelta(last_days - 1)
            first = first if first > day_of(recorded[0], self.zone) else None
        self.recorded, self.period = recorded, Period.of(recorded, first, last, self.zone)
        self.places = places_in(scope, self.every_place)
        self._midnights, self._capacity = self.period.midnights, Capacity.of(self.places)

    @cached_property
    def _summary(self) -> Summary:
        return summary_of(self.database, self.scope, self.places, self._midnights)

    def _time(self, seconds: float) -> str:
        return iso_time(seconds, self.zone)

    def steps(self, step_s: int | None) -> Steps:
        """By five minutes or by the hour; with None, by the day."""
        period, midnights, slots = self.period, self._midnights, self._summary.slots
        starts = np.array(midnights[:-1])
        if step_s:
            starts = np.concatenate([np.arange(*day, step_s) for day in pairwise(midnights)])
        firsts = (starts - midnights[0]) // SLOT_S
        sums, peak = (
            np.add.reduceat(slots, firsts),
            np.maximum.reduceat(slots[:, Slot.PEAK], firsts),
        )
        edges = np.clip([*starts, midnights[-1]], period.start, period.end)
        seconds, seen_s = np.diff(edges), sums[:, Slot.SEEN_S]
        # A running service may have written more since the period's end was read.
        possible_s = np.maximum(self._capacity.seconds_between(edges), seen_s)
        columns = (
            starts,
            seconds,
            sums[:, Slot.OCCUPIED_S],
            seen_s,
            possible_s,
            sums[:, Slot.FULL_S],
            peak,
        )
        return Steps(*(column[seconds > 0] for column in columns))

    @cached_property
    def _hours(self) -> Steps:
        return self.steps(HOUR_S)

    def _totals(self) -> dict[str, Any]:
        hours, uses = self._hours, self._summary.places.sum(axis=0).tolist()
        peaks, days = self._summary.slots[:, Slot.PEAK], self.steps(None)
        peak_time = self._midnights[0] + int(peaks.argmax()) * SLOT_S
        was_watched = days.seen_s > 0
        space_days = (days.possible_s / days.seconds)[was_watched].sum()
        is_seen = bool(was_watched.any())
        return {
            "spaces": int(self._capacity.at(np.array([max(self.period.end - 1, 0)]))[0]),
            "occupancy": _ratio(hours.occupied_s.sum(), hours.seen_s.sum()),
            "coverage": _ratio(hours.seen_s.sum(), hours.possible_s.sum()) or 0.0,
            "peak": int(peaks.max()) if is_seen else None,
            "peak_time": self._time(max(peak_time, self.period.start)) if peaks.any() else None,
            "full_minutes": round(int(hours.full_s.sum()) / 60, 1) if is_seen else None,
            "arrivals": uses[Use.ARRIVALS],
            "turnover": _ratio(uses[Use.ARRIVALS], space_days, 2),
            "overstays_ended": uses[Use.OVERSTAYS],
        }

    def _over_time(self) -> dict[str, Any]:
        days = len(self._midnights) - 1
        step_s = (
            SLOT_S if days <= _MOST_DAYS_BY_SLOT else HOUR_S if days <= _MOST_DAYS_BY_HOUR else None
        )
        steps = self.steps(step_s)
        return {
            "step_minutes": (step_s or 24 * HOUR_S) // 60,
            "time": steps.starts.tolist(),
            "occupancy": _ratios(steps.occupied_s, steps.seen_s),
            "coverage": _ratios(steps.seen_s, steps.possible_s),
            "peak": np.where(steps.seen_s > 0, steps.peak, np.array(None)).tolist(),
        }

    def _week(self) -> dict[str, Any]:
        """Seven rows from Monday, of 24 hours by the site's clocks."""
        hours = self._hours
        clock = (datetime.fromtimestamp(start, self.zone) for start in hours.starts.tolist())
        cells = np.array([24 * time.weekday() + time.hour for time in clock], int)
        occupied, seen, possible = (
            np.bincount(cells, seconds, 7 * 24).reshape(7, 24)
            for seconds in (hours.occupied_s, hours.seen_s, hours.possible_s)
        )
        return {
            "occupancy": list(map(_ratios, occupied, seen)),
            "coverage": list(map(_ratios, seen, possible)),
        }

    def _lengths(self) -> dict[str, Any]:
        uses, lengths = self._summary.places.sum(axis=0).tolist(), self._summary.lengths
        minutes, counts = lengths[np.argsort(lengths[:, 0])].T
        bands = np.searchsorted(LENGTH_BANDS_MINUTES, minutes, "right") - 1
        whole = uses[Use.WHOLE]
        middle = np.searchsorted(np.cumsum(counts), [(whole + 1) // 2, whole // 2 + 1])
        return {
            "ended": uses[Use.DEPARTURES],
            "seen_whole": whole,
            "replaced": uses[Use.REPLACED],
            "median_minutes": float(minutes[middle].mean()) if whole else None,
            "mean_minutes": _ratio(uses[Use.WHOLE_S] / 60, whole, 1),
            "from_minutes": LENGTH_BANDS_MINUTES,
            "counts": np.bincount(bands, counts, len(LENGTH_BANDS_MINUTES)).astype(int).tolist(),
        }

    def _spaces(self) -> list[dict[str, Any]]:
        uses = self._summary.places.T
        possible = self._capacity.seconds_each(self.period.start, self.period.end)
        possible = np.maximum(possible, uses[Use.SEEN_S])
        columns = {
            "occupancy": _ratios(uses[Use.OCCUPIED_S], uses[Use.SEEN_S]),
            "coverage": _ratios(uses[Use.SEEN_S], possible),
            "arrivals": uses[Use.ARRIVALS].tolist(),
            "mean_minutes": _ratios(uses[Use.WHOLE_S] / 60, uses[Use.WHOLE], 1),
            "overstays_ended": uses[Use.OVERSTAYS].tolist(),
        }
        return [
            _named(place) | {name: column[index] for name, column in columns.items()}
            for index, place in enumerate(self.places)
            if possible[index] or place.removed is None
        ]

    def _overstays(self, connection: Connection) -> list[dict[str, Any]]:
        """The vehicles that were over their limit when the history was last written."""
        limited = {
            p.id: p for p in self.places if p.limit_minutes is not None and p.removed is None
        }
        stays, watches = schema.stays.c, schema.watches.c
        last_seen = func.coalesce(stays.last_seen, watches.ended)
        query = (
            select(stays.place, stays.arrived, last_seen, stays.arrival_seen)
            .join(schema.watches, watches.id == stays.watch)
            .where(
                tuple_(stays.place, stays.arrived).in_(latest_keys(stays.arrived, limited, NEVER))
            )
            .where(
                stays.departed.is_(None),
                ~stays.replaced,
                last_seen >= self.recorded[1] - LONGEST_UNSEEN_S,
            )
        )
        overstays = [
            _named(limited[number])
            | {
                "since": self._time(arrived),
                "uncertain": not arrival_seen,
                "last_seen": self._time(seen),
                "minutes": round((seen - arrived) / 60, 1),
                "limit_minutes": limited[number].limit_minutes,
            }
            for number, arrived, seen, arrival_seen in connection.execute(query)
            if is_overstay(seen - arrived, limited[number].limit_minutes)
        ]
        return sorted(overstays, key=lambda each: each["limit_minutes"] - each["minutes"])

    def to_json(self) -> dict[str, Any]:
        with self.database.transaction() as connection:
            overstays = self._overstays(connection)
            outages = read_outages(connection, self.places, self.period)
        period = self.period
        return {
            "scope": vars(self.scope),
            "timezone": str(self.zone),
            "from": period.first.isoformat(),
            "to": period.last.isoformat(),
            "start": self._time(period.start),
            "end": self._time(period.end),
            "last_written": self._time(self.recorded[1]),
            **self._totals(),
            "over_time": self._over_time(),
            "week": self._week(),
            "stays": self._lengths(),
            "use": self._spaces(),
            "overstays": overstays,
            "outages": outages,
        }


def _named(place: StoredPlace) -> dict[str, Any]:
    return {"id": place.name, "zone": place.zone, "kind": place.kind}
