"""Keep how each space was last seen, so that its stay can survive a restart."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import Connection, select

from parksight.live.readings import STATE_NAMES
from parksight.outputs.history import schema
from parksight.outputs.history.database import Database, upsert
from parksight.outputs.history.journal import unix
from parksight.site.state import CameraState, News, SiteState, SpaceKey
from parksight.site.stays import LastSight, last_sight
from parksight_core.errors import ParksightError

Sights = dict[SpaceKey, LastSight]
_ALL_EACH = timedelta(minutes=10)  # the light drifts, so an arrival's appearance will not do


def _sights_of(
    camera: CameraState, hidden_at: Mapping[str, datetime | None], site: SiteState
) -> Sights:
    """Of the spaces whose ids are in `hidden_at`, which has None for those still in sight."""
    overstays = {key for event in site.overstays.values() for key in event.place.keys}
    sights = {}
    for index, space in enumerate(camera.spaces.values()):
        if space.id in hidden_at and (
            sight := last_sight(camera, index, space, hidden_at[space.id])
        ):
            key = camera.name, space.key
            sights[key] = replace(sight, overstay=key in overstays)
    return sights


class SightPicker:
    """Picks the sights worth storing: of spaces that have changed, and now and then of all."""

    def __init__(self, site: SiteState) -> None:
        self._site = site
        self._all_at: dict[str, datetime] = {}

    def pick(self, news: News) -> Sights:
        before, self._site = self._site, news.site
        camera = news.site.cameras.get(news.camera or "")
        if camera is None or camera.update is None:
            return {}
        earlier = before.cameras.get(camera.name, camera)
        last, now = self._all_at.get(camera.name), camera.update.time
        if news.events or last is None or abs(now - last) >= _ALL_EACH:
            self._all_at[camera.name], due = now, set(camera.spaces)
        elif earlier.spaces is camera.spaces:
            return {}
        else:
            due = {name for name, new in camera.spaces.items() if new != earlier.spaces.get(name)}
        spaces = (camera.spaces[name] for name in due)
        hidden = {space.id: space.since for space in spaces if space.state == "unknown"}
        return _sights_of(earlier, hidden, before) | _sights_of(
            camera, dict.fromkeys(due), news.site
        )

    def all(self) -> Sights:
        sights: Sights = {}
        for camera in self._site.cameras.values():
            sights |= _sights_of(camera, dict.fromkeys(camera.spaces), self._site)
        return sights


def store_sights(connection: Connection, sights: Mapping[SpaceKey, LastSight]) -> None:
    """An old recording does not overwrite what was seen later."""
    rows = [
        {
            "camera": camera,
            "key": key,
            "time": unix(sight.time),
            "state": STATE_NAMES.index(sight.state),
            "since": unix(sight.since),
            "uncertain": sight.uncertain,
            "overstay": sight.overstay,
            "appearance": None if sight.appearance is None else sight.appearance.tobytes(),
        }
        for (camera, key), sight in sights.items()
    ]
    upsert(connection, schema.sights, rows, only_if=lambda new: new.time >= schema.sights.c.time)


def recall_sights(location: str) -> Sights:
    """Empty if the history cannot be read: the output says why, and the watching begins anyway."""
    with suppress(ParksightError), Database(location) as database:
        database.check()
        with database.transaction() as connection:
            return {
                (row.camera, row.key): LastSight(
                    STATE_NAMES[row.state],
                    datetime.fromtimestamp(row.since, UTC),
                    row.uncertain,
                    datetime.fromtimestamp(row.time, UTC),
                    row.appearance and np.frombuffer(row.appearance, np.uint8),
                    row.overstay,
                )
                for row in connection.execute(select(schema.sights))
            }
    return {}
