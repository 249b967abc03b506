"""The rows of stays.csv and occupancy.csv."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import func, select

from parksight.live.times import iso_time
from parksight.outputs.history import schema
from parksight.outputs.history.figures import Figures
from parksight.outputs.history.reading import during
from parksight.site.limits import is_overstay
from parksight.site.stays import BRIEF_S

Rows = Iterator[tuple[Any, ...]]
STAY_COLUMNS = (
    *("camera", "space", "start", "end", "minutes", "uncertain"),
    *("last_seen", "zone", "kind", "limit_minutes", "overstay"),
)
OCCUPANCY_COLUMNS = (
    *("time", "spaces", "occupied", "empty", "unknown"),
    *("occupancy", "coverage", "peak", "full_minutes"),
)


def stay_rows(figures: Figures) -> Rows:
    """Every stay that was seen during the period, whole, space by space."""
    stays, watches, zone = schema.stays.c, schema.watches.c, figures.zone
    start, end = figures.period.start, figures.period.midnights[-1]
    query = (
        select(
            stays.arrived,
            func.coalesce(stays.last_seen, watches.ended, stays.arrived),
            stays.departed,
            stays.arrival_seen,
            stays.replaced,
            stays.limit_minutes,
        )
        .outerjoin(schema.watches, watches.id == stays.watch)
        .order_by(stays.arrived)
    )
    for place in figures.places:
        with figures.database.transaction() as connection:
            parts = during(query, stays.arrived, [place.id], start, end)
            rows = [row for part in parts for row in connection.execute(part)]
        for arrived, last_seen, departed, arrival_seen, replaced, limit in rows:
            if arrived < start and last_seen <= start:
                continue
            is_present = departed is None and last_seen >= figures.recorded[1] - BRIEF_S
            if is_present and place.removed is None:
                limit = place.limit_minutes
            seen_until = iso_time(last_seen, zone)
            left = seen_until if departed == last_seen else departed and iso_time(departed, zone)
            doubts = {
                "start": not arrival_seen,
                "vehicle": replaced,
                "end": departed != last_seen and not is_present,
            }
            overstay = "maybe" if replaced else "yes"
            yield (
                place.camera,
                place.space,
                iso_time(arrived, zone),
                left,
                round((last_seen - arrived) / 60, 2),
                " and ".join(doubt for doubt, holds in doubts.items() if holds) or None,
                seen_until,
                place.zone,
                place.kind,
                None if limit is None else f"{limit:g}",
                overstay if is_overstay(last_seen - arrived, limit) else None,
            )


def occupancy_rows(figures: Figures) -> Rows:
    """Hour by hour, the mean number of spaces in each state."""
    hours = figures.steps(schema.HOUR_S)
    columns = (column.tolist() for column in vars(hours).values())
    for start, seconds, occupied, seen, possible, full, peak in zip(*columns, strict=True):
        means = possible, occupied, seen - occupied, possible - seen
        yield (
            iso_time(start, figures.zone),
            *(round(mean / seconds, 2) for mean in means),
            round(occupied / seen, 4) if seen else None,
            round(seen / possible, 4) if possible else 0,
            peak if seen else None,
            round(full / 60, 1) if seen else None,
        )


TABLES: dict[str, tuple[tuple[str, ...], Callable[[Figures], Rows]]] = {
    "stays.csv": (STAY_COLUMNS, stay_rows),
    "occupancy.csv": (OCCUPANCY_COLUMNS, occupancy_rows),
}
