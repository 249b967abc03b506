"""The spans of a period in which a camera, or the service itself, was down."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, select

from parksight.live.times import iso_time
from parksight.outputs.history.reading import Period, StoredPlace, one_of
from parksight.outputs.history.schema import outages, spaces, watches
from parksight.site.stays import BRIEF_S

MOST_LISTED = 20
NOT_WATCHED = "not watched: the service was stopped, or the recording has a gap"
Outage = tuple[str, int, int, str]


def _unwatched(connection: Connection, until: dict[str, int], period: Period) -> Iterator[Outage]:
    """Between a camera's watches, and after its last. Before its first it did not exist."""
    reached: dict[str, int] = {}
    query = select(watches.c.camera, watches.c.began, watches.c.ended).order_by(watches.c.began)
    for camera, began, ended in connection.execute(query.where(watches.c.camera.in_(until))):
        if camera in reached:
            yield camera, reached[camera], began, NOT_WATCHED
        reached[camera] = max(ended, reached.get(camera, ended))
    for camera, ended in reached.items():
        if min(until[camera], period.end) - ended > BRIEF_S:  # or else the next frame is due
            yield camera, ended, until[camera], NOT_WATCHED


def read_outages(
    connection: Connection, places: Sequence[StoredPlace], period: Period
) -> dict[str, Any]:
    """How many there were, and the longest. Cameras that were down together share an entry."""
    ends = {place.id: period.end if place.removed is None else place.removed for place in places}
    until: dict[str, int] = {}
    members = select(spaces.c.camera, spaces.c.place).where(one_of(spaces.c.place, ends))
    for camera, number in connection.execute(members):
        until[camera] = max(until.get(camera, 0), ends[number])
    stored = select(outages).where(
        outages.c.camera.in_(until), outages.c.began < period.end, outages.c.ended > period.start
    )
    merged: dict[tuple[int, int, str], dict[str, Any]] = {}
    for camera, began, ended, problem in (
        *connection.execute(stored),
        *_unwatched(connection, until, period),
    ):
        start, end = max(began, period.start), min(ended, period.end)
        if start < end:
            outage: dict[str, Any] = {"start": start, "end": end, "problem": problem, "cameras": []}
            merged.setdefault((start // 60, end // 60, problem), outage)["cameras"].append(camera)
    longest = sorted(merged.values(), key=lambda each: each["start"] - each["end"])[:MOST_LISTED]
    return {
        "count": len(merged),
        "longest": [
            each
            | {edge: iso_time(each[edge], period.zone) for edge in ("start", "end")}
            | {"minutes": round((each["end"] - each["start"]) / 60, 1)}
            for each in sorted(longest, key=lambda each: each["start"])
        ],
    }
