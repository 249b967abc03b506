"""Keeps a site's state up to date, and makes news of every change."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from parksight.live.readings import State
from parksight.live.watching import Update
from parksight.site.merging import PlacePlan, merge, plan_places
from parksight.site.settings import SiteSettings
from parksight.site.state import CameraState, News, Place, SeenSpace, SiteState, Status
from parksight_core.lots import Lot


def _seen_spaces(camera: CameraState, lot: Lot, update: Update | None) -> dict[str, SeenSpace]:
    """A space keeps its `since` for as long as it keeps its state, also through a rename."""
    earlier = {space.key: space for space in camera.spaces.values()} if camera.update else {}
    states: Sequence[State] = update.reading.states if update else ["unknown"] * len(lot.ids)
    time, first_seen = (update.time, update.since) if update else (datetime.now(UTC), {})
    spaces = {}
    for name, key, state in zip(lot.ids, lot.identities, states, strict=True):
        old = earlier.get(key)
        if old is None or old.state != state:
            spaces[name] = SeenSpace(camera.name, name, key, state, first_seen.get(name, time))
        else:
            spaces[name] = old if old.id == name else replace(old, id=name)
    return spaces


def _has_same_states(camera: CameraState, lot: Lot | None, update: Update | None) -> bool:
    if lot is not camera.lot or update is None or camera.update is None:
        return False
    return np.array_equal(update.reading.codes, camera.update.reading.codes)


def _without_picture(camera: CameraState) -> CameraState:
    return replace(camera, update=camera.update and replace(camera.update, image=None))


class Ledger:
    """Any thread may call it. `publish` is called in order, and must not wait for anything."""

    def __init__(self, settings: SiteSettings, publish: Callable[[News], None]) -> None:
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
                    is_recording=camera.is_recording,
                )
                for camera in settings.cameras
            }
            self._plain_cameras = {name: _without_picture(cameras[name]) for name in cameras}
            self.state = replace(
                self.state, name=settings.name, zone=settings.zone, cameras=cameras
            )
            self._announce(places=self._plan_again())

    def report(
        self, name: str, status: Status, problem: str | None, lot: Lot | None, update: Update | None
    ) -> None:
        """A camera's newest word. With no `update` yet, its spaces are unknown."""
        with self._lock:
            earlier = self.state.cameras[name]
            spaces, changed = earlier.spaces, []
            if not _has_same_states(earlier, lot, update):
                spaces = _seen_spaces(earlier, lot, update) if lot else {}
                changed = [s for s in spaces.values() if s is not earlier.spaces.get(s.id)]
            if update:
                # A monitor that is new, or was overruled by the watchdog, cannot know what changed.
                ids = {space.id for space in changed}
                changes = (
                    [space for space in update.reading.spaces if space.id in ids] if ids else []
                )
                since = {space.id: space.since for space in changed}
                update = replace(update, changes=changes, since=since)
            last_frame = update.time if update and update.image is not None else earlier.last_frame
            camera = CameraState(
                name, earlier.folder, status, problem, last_frame, lot, spaces, update
            )
            self._put(replace(camera, is_recording=earlier.is_recording))
            if update and self._follows_recordings:
                self.state = replace(self.state, time=update.time)
            places = self._merge_again(changed) if lot is earlier.lot else self._plan_again()
            self._announce(name, update, changed if update else (), places)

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

    def _merge_again(self, spaces: Sequence[SeenSpace]) -> list[Place]:
        if not spaces:
            return []
        place_ids = [self._place_of[space.camera, space.id] for space in spaces]
        return self._merge(place_ids, kept=dict(self.state.places))

    def _merge(self, place_ids: Iterable[str], kept: dict[str, Place]) -> list[Place]:
        """Returns the places that are new, or whose state has changed."""
        changed = []
        for place_id in place_ids:
            earlier = self.state.places.get(place_id)
            kept[place_id] = merge(place_id, self._plans[place_id], self.state.cameras, earlier)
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
    ) -> None:
        self._read_clock()
        self._publish(News(self.plain_state, camera, update, tuple(spaces), tuple(places)))

    def _read_clock(self) -> None:
        if not self._follows_recordings:
            self.state = replace(self.state, time=datetime.now(UTC))
