"""Work that a running service does now and then: apply the retention, and sum up past days."""

import threading
from datetime import UTC, datetime, timedelta, tzinfo

from sqlalchemy import Connection, delete, func, select, update

from parksight.outputs.history import schema
from parksight.outputs.history.database import Database
from parksight.outputs.history.reading import (
    Period,
    Scope,
    day_of,
    midnight,
    places_in,
    read_places,
    recorded_span,
)
from parksight.outputs.history.schema import changes, outages, places, sights, stays, watches
from parksight.outputs.history.summaries import DailySummaries


def summarise_past_days(database: Database, zone: tzinfo, stop: threading.Event) -> None:
    """For the site and every zone and kind, newest first. Today is summed when it is asked for."""
    with database.transaction() as connection:
        every, recorded = read_places(connection, zone), recorded_span(connection)
    if not every or recorded is None:
        return
    midnights = Period.of(recorded, None, None, zone).midnights
    scopes = [Scope()]
    scopes += [Scope("zone", name) for name in {place.zone for place in every} if name]
    scopes += [Scope("kind", name) for name in {place.kind for place in every} if name]
    for scope in scopes:
        summaries = DailySummaries(database, scope, places_in(scope, every), midnights)
        for day in reversed(summaries.outdated()):
            if stop.is_set():
                return
            if summaries.days[day][1] < datetime.now(UTC).timestamp():
                summaries.make(day, keep=True)


def _delete_places_past(connection: Connection, number: int, cutoff: int) -> None:
    """The change that was in force at `cutoff` stays, as does a stay that went on past it."""
    old = changes.c.place == number, changes.c.time <= cutoff
    in_force = connection.scalar(select(func.max(changes.c.time)).where(*old)) or 0
    is_over = changes.c.watch.in_(select(watches.c.id).where(watches.c.ended < cutoff))
    connection.execute(delete(changes).where(*old, (changes.c.time < in_force) | is_over))
    watch_end = select(watches.c.ended).where(watches.c.id == stays.c.watch).scalar_subquery()
    last_seen = func.coalesce(stays.c.last_seen, watch_end)
    connection.execute(
        delete(stays).where(stays.c.place == number, stays.c.arrived < cutoff, last_seen < cutoff)
    )


def delete_older(
    database: Database, owner: str, zone: tzinfo, days: float, stop: threading.Event
) -> None:
    """Whole days, and only this service's: another that shares the database may keep more."""
    oldest_kept = datetime.now(UTC) - timedelta(days)
    cutoff = max(midnight(day_of(max(oldest_kept.timestamp(), 0), zone), zone), 0)
    with database.transaction() as connection:
        own = select(places.c.id).where(places.c.owner == owner)
        spaces = schema.spaces.c
        cameras = set(connection.scalars(select(spaces.camera).where(spaces.place.in_(own))))
        is_old = watches.c.camera.in_(cameras), watches.c.began < cutoff
        if connection.scalar(select(func.count()).where(*is_old)) == 0:
            return
        numbers = connection.scalars(own).all()
    for number in numbers:  # one at a time, so that the writer never waits long
        if stop.is_set():
            return
        with database.transaction() as connection:
            _delete_places_past(connection, number, cutoff)
    with database.transaction() as connection:
        for spans in (watches, outages):
            is_own = spans.c.camera.in_(cameras)
            connection.execute(delete(spans).where(is_own, spans.c.ended < cutoff))
            connection.execute(
                update(spans).where(is_own, spans.c.began < cutoff).values(began=cutoff)
            )
        connection.execute(
            delete(sights).where(sights.c.camera.in_(cameras), sights.c.time < cutoff)
        )
        connection.execute(delete(schema.summaries).where(schema.summaries.c.start < cutoff))
