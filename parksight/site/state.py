"""What is known of a site at one moment. Nothing here changes once it is made."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from parksight.live.readings import State
from parksight.live.times import iso_time
from parksight.live.watching import Update
from parksight_core.arrays import Array
from parksight_core.lots import Lot

Appearances = tuple[tuple[datetime, Array], ...]
Counts = dict[str, int]
SpaceKey = tuple[str, str]  # a camera's name, and a space's identity in its lot
Status = Literal["starting", "live", "unreadable", "lost", "failed", "recorded", "unset"]

# Most places keep their `since` from one request to the next.
_cached_iso_time = lru_cache(maxsize=1 << 14)(iso_time)


@dataclass(frozen=True, slots=True)
class SeenSpace:
    """One camera's steady view of one of its spaces. `key` survives a change of `id`.

    `uncertain` says that the state's beginning was not seen, so `since` may be late.
    `replaced` says that another vehicle may have come between two pictures, so it may be early.
    """

    camera: str
    id: str
    key: str
    state: State
    since: datetime
    uncertain: bool = False
    replaced: bool = False


@dataclass(frozen=True, slots=True)
class Place:
    """Room for one vehicle: a bay that several cameras see, or one camera's space."""

    id: str
    state: State
    since: datetime
    zone: str | None
    kind: str | None
    spaces: tuple[SeenSpace, ...]

    @property
    def cameras(self) -> list[str]:
        return [space.camera for space in self.spaces]

    @property
    def keys(self) -> list[SpaceKey]:
        return [(space.camera, space.key) for space in self.spaces]

    @property
    def replaced(self) -> bool:
        return any(space.replaced for space in self.spaces if space.state == self.state)

    @property
    def uncertain(self) -> bool:
        """Whether `since` may be wrong."""
        agreeing = (space for space in self.spaces if space.state == self.state)
        return all(space.uncertain for space in agreeing) or self.replaced

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        return {
            "id": self.id,
            "state": self.state,
            "since": _cached_iso_time(self.since, zone),
            "uncertain": self.uncertain,
            "zone": self.zone,
            "kind": self.kind,
            "cameras": self.cameras,
        }


def count_states(things: Iterable[Place | SeenSpace]) -> Counts:
    counts = {"occupied": 0, "empty": 0, "unknown": 0}
    for thing in things:
        counts[thing.state] += 1
    return counts


@dataclass(frozen=True, eq=False)
class CameraState:
    """`folder` is the camera's workspace. `last_frame` is when its newest picture was taken.

    `watched_since` is when its updates began to come without a gap. `appearances` are its
    spaces' in the last few pictures, each with its time.
    """

    name: str
    folder: Path
    status: Status = "starting"
    problem: str | None = None
    last_frame: datetime | None = None
    lot: Lot | None = None
    spaces: Mapping[str, SeenSpace] = field(default_factory=dict)
    update: Update | None = None
    is_recording: bool = False
    watched_since: datetime | None = None
    appearances: Appearances = ()
    lot_file: Path | None = None

    @property
    def counts(self) -> Counts:
        return count_states(self.spaces.values())

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.status,
            "problem": self.problem,
            "last_frame": self.last_frame and iso_time(self.last_frame, zone),
            **self.counts,
        }


@dataclass(frozen=True)
class LimitEvent:
    """A vehicle has passed the limit of `minutes`, or has left after that. `picture` is a JPEG."""

    event: Literal["overstay", "overstay_ended"]
    place: Place
    time: datetime
    minutes: float
    picture: bytes | None = field(default=None, repr=False)

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        about = {"event": self.event, "time": iso_time(self.time, zone)}
        return about | self.place.to_json(zone) | {"limit_minutes": self.minutes}


@dataclass(frozen=True, eq=False)
class SiteState:
    """`time` is the clock's, or the newest frame's if every camera is a recording.

    `limits` gives the minutes allowed in each place that has a limit.
    """

    name: str
    zone: tzinfo
    time: datetime
    places: Mapping[str, Place] = field(default_factory=dict)
    cameras: Mapping[str, CameraState] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)
    overstays: Mapping[str, LimitEvent] = field(default_factory=dict)

    @cached_property
    def counts(self) -> Counts:
        return count_states(self.places.values())

    @cached_property
    def zones(self) -> dict[str, Counts]:
        return self._counts_by(lambda place: place.zone)

    @cached_property
    def kinds(self) -> dict[str, Counts]:
        return self._counts_by(lambda place: place.kind)

    def _counts_by(self, group_of: Callable[[Place], str | None]) -> dict[str, Counts]:
        groups: dict[str, list[Place]] = {}
        for place in self.places.values():
            if group := group_of(place):
                groups.setdefault(group, []).append(place)
        return {group: count_states(groups[group]) for group in sorted(groups)}

    def to_json(self, with_places: bool = True) -> dict[str, Any]:
        places = self.places.values() if with_places else ()
        return {
            "name": self.name,
            "time": iso_time(self.time, self.zone),
            **self.counts,
            "zones": self.zones,
            "kinds": self.kinds,
            "spaces": [place.to_json(self.zone) for place in places],
            "cameras": [camera.to_json(self.zone) for camera in self.cameras.values()],
            "overstays": [event.to_json(self.zone) for event in self.overstays.values()],
        }


@dataclass(frozen=True, eq=False)
class News:
    """The site after one happening, and what that changed.

    Only `update` carries a picture: the updates inside `site` have none.
    `missed` counts the news dropped before this one, because its output had fallen behind.
    """

    site: SiteState
    camera: str | None = None
    update: Update | None = None
    spaces: tuple[SeenSpace, ...] = ()
    places: tuple[Place, ...] = ()
    events: tuple[LimitEvent, ...] = ()
    missed: int = 0
