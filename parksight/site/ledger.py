"""Keeps a site's state up to date, and makes news of every change."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from parksight.live.watching import Update
from parksight.site.limits import Limits
from parksight.site.merging import PlacePlan, merge, plan_places
from parksight.site.settings import SiteSettings
from parksight.site.state import (
    CameraState,
    LimitEvent,
    News,
    Place,
    SeenSpace,
    SiteState,
    SpaceKey,
    Status,
)
from parksight.site.stays import BRIEF_S, LastSight, Stays, recent_appearances, seconds_since_update
from parksight_core.lots import Lot


def _has_same_states(camera: CameraState, lot: Lot | None, update: Update | None) -> bool:
    if lot is not camera.lot or update is None or camera.update is None:
        return False
    return np.array_equal(update.reading.codes, camera.update.reading.codes)


def _has_changed(space: SeenSpace, earlier: CameraState) -> bool:
    old = earlier.spaces.get(space.id) if earlier.update else None
    return old is None or (old.key, old.state) != (space.key, space.state)


def _with_changes(update: Update, changed: Sequence[SeenSpace]) -> Update:
    """A monitor that is new, or was overruled by the watchdog, cannot know what changed."""
    since = {space.id: space.since for space in changed}
    changes = [space for space in update.reading.spaces if space.id in since] if since else []
    return replace(update, changes=changes, since=since)


def _with_update(camera: CameraState, update: Update, is_first: bool) -> CameraState:
    return replace(
        camera,
        update=update,
        appearances=recent_appearances(camera, update),
        last_frame=camera.last_frame if update.image is None else update.time,
        watched_since=update.time if is_first else camera.watched_since,
    )


def _without_picture(camera: CameraState) -> CameraState:
    return replace(camera, update=camera.update and replace(camera.update, image=None))


class Ledger:
    """Any thread may call it. `publish` is called in order, and must not wait for anything.

    `sights` say how the spaces were last seen before this run, so that their stays can go on.
    """

    def __init__(
        self,
        settings: SiteSettings,
        publish: Callable[[News], None],
        sights: Mapping[SpaceKey, LastSight] | None = None,
    ) -> None:
        self._stays: defaultdict[str, Stays] = defaultdict(Stays)
        for (camera, key), sight in (sights or {}).items():
            self._stays[camera].out_of_sight[key] = sight
        self._limits = Limits(sights or {})
        self._publish = publish
        self._lock = threading.Lock()
        self._plans: dict[str, PlacePlan] = {}
        self._place_of: dict[tuple[str, str], str] = {}
        # Queued news must not keep every camera's old picture alive.
        self._plain_cameras: dict[str, CameraState] = {}
        self.state = SiteState(settings.name, settings.zone, datetime.now(UTC))
        self.configure(settings)

    @property
    def plain_state(self) -> SiteState:
        """The state without the cameras' pictures."""
        return replace(self.state, cameras=self._plain_cameras)

    def configure(self, settings: SiteSettings) -> None:
        with self._lock:
            cameras = {
                camera.name: replace(
                    self.state.cameras.get(camera.name) or CameraState(camera.name, camera.folder),
                    folder=camera.folder,
                    lot_file=camera.lot,
                    is_recording=camera.is_recording,
                )
                for camera in settings.cameras
            }
            self._plain_cameras = {name: _without_picture(cameras[name]) for name in cameras}
            self.state = replace(
                self.state, name=settings.name, zone=settings.zone, cameras=cameras
            )
            self._limit_settings = settings.limits
            places, events = self._plan_again(), self._plan_limits()
            for name, camera in cameras.items():
                if camera.update:
                    events += self._limits.check(self.state, name, camera.update.time)
            self._announce(places=places, events=events)

    def report(
        self, name: str, status: Status, problem: str | None, lot: Lot | None, update: Update | None
    ) -> None:
        """A camera's newest word. With no `update` yet, its spaces are unknown."""
        with self._lock:
            earlier, stays = self.state.cameras[name], self._stays[name]
            if update and earlier.update and earlier.is_recording and status != "recorded":
                update = replace(update, time=earlier.update.time)  # not the wall clock's
            step = seconds_since_update(earlier, update)
            after_gap = stays.pace.is_gap(step)
            spaces, renewed = earlier.spaces, []
            if abs(step) > BRIEF_S or not _has_same_states(earlier, lot, update):
                spaces = stays.follow(earlier, lot, update, after_gap) if lot else {}
                renewed = [s for s in spaces.values() if s is not earlier.spaces.get(s.id)]
            changed = [s for s in renewed if _has_changed(s, earlier)]
            camera = replace(
                earlier, status=status, problem=problem, lot=lot, spaces=spaces, update=None
            )
            if lot is not earlier.lot:
                camera = replace(camera, appearances=())
            if update:
                update = _with_changes(update, changed)
                camera = _with_update(camera, update, after_gap or earlier.update is None)
            self._put(camera)
            if update and self._follows_recordings:
                self.state = replace(self.state, time=update.time)
            if lot is earlier.lot:
                places, events = self._merge_again(renewed, after_gap), []
            else:
                places, events = self._plan_again(), self._plan_limits()
            if update:
                events += self._limits.check(self.state, name, update.time)
            self._announce(name, update, changed if update else (), places, events)

    def tick(self) -> None:
        with self._lock:
            self._read_clock()

    @property
    def _follows_recordings(self) -> bool:
        cameras = self.state.cameras.values()
        return bool(cameras) and all(camera.is_recording for camera in cameras)

    def _put(self, camera: CameraState) -> None:
        self.state = replace(self.state, cameras={**self.state.cameras, camera.name: camera})
        self._plain_cameras = {**self._plain_cameras, camera.name: _without_picture(camera)}

    def _plan_again(self) -> list[Place]:
        self._plans = plan_places(self.state.cameras.values())
        self._place_of = {
            member: place_id for place_id, plan in self._plans.items() for member in plan.members
        }
        return self._merge(self._plans, kept={})

    def _plan_limits(self) -> list[LimitEvent]:
        ended = self._limits.plan(self.state, self._limit_settings)
        self.state = replace(self.state, limits=self._limits.minutes)
        return ended

    def _merge_again(self, spaces: Sequence[SeenSpace], after_gap: bool) -> list[Place]:
        if not spaces:
            return []
        place_ids = [self._place_of[space.camera, space.id] for space in spaces]
        return self._merge(place_ids, dict(self.state.places), after_gap)

    def _merge(
        self, place_ids: Iterable[str], kept: dict[str, Place], after_gap: bool = False
    ) -> list[Place]:
        """Returns the places that are new, or whose state has changed."""
        changed = []
        for place_id in place_ids:
            earlier = self.state.places.get(place_id)
            plan, carried_on = self._plans[place_id], None if after_gap else earlier
            kept[place_id] = merge(place_id, plan, self.state.cameras, carried_on)
            if earlier is None or earlier.state != kept[place_id].state:
                changed.append(kept[place_id])
        self.state = replace(self.state, places=kept)
        return changed

    def _announce(
        self,
        camera: str | None = None,
        update: Update | None = None,
        spaces: Sequence[SeenSpace] = (),
        places: Sequence[Place] = (),
        events: Sequence[LimitEvent] = (),
    ) -> None:
        self._read_clock()
        if self._limits.overstays != self.state.overstays:
            self.state = replace(self.state, overstays=dict(self._limits.overstays))
        news = tuple(spaces), tuple(places), tuple(events)
        self._publish(News(self.plain_state, camera, update, *news))

    def _read_clock(self) -> None:
        if not self._follows_recordings:
            self.state = replace(self.state, time=datetime.now(UTC))
