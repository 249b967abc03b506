"""Write the journal's entries. A batch that fails can be written again, and adds nothing twice."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from parksight.outputs.history import schema
from parksight.outputs.history.database import Database, upsert
from parksight.outputs.history.journal import Entry, Layout, Observation, places_by_camera
from parksight.outputs.history.layout import store_layout
from parksight.outputs.history.sights import store_sights
from parksight.outputs.history.timelines import Timelines
from parksight.outputs.history.watches import Watch, Watches
from parksight.site.state import Place, SpaceKey
from parksight.site.stays import LastSight


class _Writer:
    """Holds what was learnt from the database, so it is thrown away when a write fails."""

    def __init__(self, places: Mapping[str, Place], previous: Mapping[str, Observation]) -> None:
        self.layout: Layout | None = None
        self.places, self.previous = dict(places), dict(previous)
        self.watches, self._timelines = Watches(), Timelines()
        self._numbers: dict[str, int] = {}
        self._watch_of: dict[str, Watch] = {}
        self._places_of: dict[str, list[str]] = {}

    def write(self, connection: Connection, entries: Sequence[Entry]) -> None:
        if observations := [entry for entry in entries if isinstance(entry, Observation)]:
            self.watches.look_around(connection, observations)
        for entry in entries:
            if isinstance(entry, Layout):
                self.lay_out(connection, entry)
                self.places = dict(entry.places)
            else:
                self._observe(connection, entry)
        self.watches.save(connection)
        self._timelines.save(connection)
        if self.layout:
            owner, counts = self.layout.owner, schema.revisions.c.count
            rows = [{"hour": hour, "owner": owner, "count": 1} for hour in self._timelines.hours]
            upsert(connection, schema.revisions, rows, count=counts + 1)
            self._timelines.hours.clear()

    def lay_out(self, connection: Connection, layout: Layout) -> None:
        self.watches.save(connection)
        self.layout, self._numbers = layout, store_layout(connection, layout)
        self._places_of = places_by_camera(layout.places)
        self._timelines.keep_only(self._numbers.values())

    def _observe(self, connection: Connection, observation: Observation) -> None:
        camera, timelines = observation.camera, self._timelines
        previous, self.previous[camera] = self.previous.get(camera), observation
        before = {place.id: self.places[place.id] for place in observation.places}
        self.places.update((place.id, place) for place in observation.places)
        watch = self.watches.extend(connection, observation, previous)
        if watch is None or self.layout is None:
            return
        timelines.touch(max(watch.began, previous.time if previous else 0), watch.ended)
        numbers = {
            place_id: self._numbers[place_id] for place_id in self._places_of.get(camera, ())
        }
        lapsed = {number for number in numbers.values() if timelines[number].has_lapsed(watch)}
        is_new, self._watch_of[camera] = self._watch_of.get(camera) is not watch, watch
        if lapsed:
            timelines.take_up(connection, lapsed, watch, watch.began if is_new else watch.ended)
        for place_id, number in numbers.items():
            timeline, place = timelines[number], self.places[place_id]
            if timeline.place is place:
                continue
            limit = self.layout.limits.get(place_id)
            if number in lapsed and timeline.time < observation.time:  # it was in sight all along
                timelines.record(timeline, before.get(place_id, place), limit, timeline.time, watch)
            timelines.record(timeline, place, limit, observation.time, watch)


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = _Writer({}, {})
        self._layout: Layout | None = None
        self._is_prepared = False

    @property
    def rivalled(self) -> set[str]:
        return self._writer.watches.rivalled

    def write(self, entries: Sequence[Entry], sights: Mapping[SpaceKey, LastSight]) -> None:
        writer = self._writer
        checkpoint = dict(writer.places), dict(writer.previous)
        try:
            if not self._is_prepared:
                self._database.prepare()
            with self._database.transaction() as connection:
                if self._layout and not writer.layout:
                    writer.lay_out(connection, self._layout)
                writer.write(connection, entries)
                store_sights(connection, sights)
        except BaseException:
            self._writer, self._is_prepared = _Writer(*checkpoint), False
            raise
        self._layout, self._is_prepared = writer.layout, True
