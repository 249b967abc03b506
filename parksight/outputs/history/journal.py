"""Turn a site's news into small entries, which can wait for days for the database."""

import socket
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from parksight.live.recordings import is_picture
from parksight.site.state import CameraState, News, Place, SiteState
from parksight_core.files import fingerprint
from parksight_core.lots import Lot


def unix(time: datetime) -> int:
    return int(time.timestamp())


def owner_of(site: SiteState) -> str:
    """Two machines may well keep different sites in folders of the same name."""
    folders = [camera.folder.resolve().parent for camera in site.cameras.values()]
    return fingerprint(socket.gethostname(), site.name, folders[:1])


@dataclass(frozen=True, eq=False)
class Layout:
    """A site's places. A camera whose lot cannot be read has None, and keeps its places."""

    owner: str
    site: str
    timezone: str
    places: Mapping[str, Place]
    limits: Mapping[str, float]
    lots: Mapping[str, Lot | None]
    pictures: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Observation:
    """A camera's frame, and the `places` that it changed. No gap parts those of one `stretch`."""

    camera: str
    stretch: Hashable
    time: int
    problem: str
    places: tuple[Place, ...]


Entry = Layout | Observation


def _picture_file(camera: CameraState) -> Path | None:
    """A file that shows the camera's view, for the report."""
    if camera.lot and camera.lot.reference:
        return camera.lot.reference.absolute()
    if camera.is_recording and camera.update and not camera.update.reading.problem:
        frame = Path(camera.update.reading.frame)
        return frame.absolute() if is_picture(frame) else None
    return None


class Journal:
    """Compares whole states, so news that was dropped costs only what lay in between."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._layout: Layout | None = None
        self._places: dict[str, Place] = {}
        self._places_of: dict[str, list[str]] = {}
        self._last: dict[str, Observation] = {}

    def entries(self, news: News) -> list[Entry]:
        camera = news.site.cameras.get(news.camera or "")
        entries = self._new_layout(news.site, camera), self._observation(news.site, camera)
        return [entry for entry in entries if entry]

    def _new_layout(self, site: SiteState, camera: CameraState | None) -> Layout | None:
        old, lots = self._layout, {name: each.lot for name, each in site.cameras.items()}
        has_first_picture = (
            old and camera and camera.name not in old.pictures and _picture_file(camera)
        )
        if old and old.limits is site.limits and old.lots == lots and not has_first_picture:
            return None
        files = {name: _picture_file(each) for name, each in site.cameras.items()}
        pictures = {name: str(file) for name, file in files.items() if file}
        self._layout = Layout(
            self._owner, site.name, str(site.zone), site.places, site.limits, lots, pictures
        )
        self._places, self._places_of = dict(site.places), places_by_camera(site.places)
        return self._layout

    def _observation(self, site: SiteState, camera: CameraState | None) -> Observation | None:
        if camera is None or camera.update is None or camera.watched_since is None:
            return None
        places = (site.places[place_id] for place_id in self._places_of.get(camera.name, ()))
        new = tuple(place for place in places if place is not self._places[place.id])
        self._places.update((place.id, place) for place in new)
        time, problem = unix(camera.update.time), camera.problem or ""
        observation = Observation(camera.name, (self, camera.watched_since), time, problem, new)
        if observation == self._last.get(camera.name):  # a video has many frames a second
            return None
        self._last[camera.name] = observation
        return observation


def places_by_camera(places: Mapping[str, Place]) -> dict[str, list[str]]:
    by_camera: dict[str, list[str]] = {}
    for place in places.values():
        for camera in place.cameras:
            by_camera.setdefault(camera, []).append(place.id)
    return by_camera
