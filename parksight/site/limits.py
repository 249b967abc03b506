"""Time limits: which applies to a place, and when a vehicle passes it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from parksight.site.settings import LimitSettings
from parksight.site.state import LimitEvent, Place, SiteState, SpaceKey
from parksight.site.stays import LONGEST_UNSEEN_S, LastSight
from parksight_core.images import encode_image

_PICTURE_MARGIN = 0.3  # of the space's size, since a vehicle stands taller than its markings


def is_overstay(seconds: float, limit_minutes: float | None) -> bool:
    if limit_minutes is None:
        return False
    return limit_minutes == 0 or seconds > 60 * limit_minutes


def applies_to(limit: LimitSettings, place: Place) -> bool:
    """A limit with a kind and a zone needs both."""
    return limit.kind in (None, place.kind) and limit.zone in (None, place.zone)


def _strictest(limits: Sequence[LimitSettings], place: Place) -> LimitSettings | None:
    applying = (limit for limit in limits if applies_to(limit, place))
    return min(applying, key=lambda limit: limit.minutes, default=None)


def _picture(place: Place, site: SiteState) -> bytes | None:
    """The place and little else, from the first camera that sees the vehicle."""
    for space in place.spaces:
        update = site.cameras[space.camera].update
        if space.state == "occupied" and update and update.image is not None:
            outline = update.reading.outlines[update.reading.ids.index(space.id)]
            margin = _PICTURE_MARGIN * np.ptp(outline, axis=0).max()
            corners = [outline.min(axis=0) - margin, outline.max(axis=0) + margin]
            (left, top), (right, bottom) = np.maximum(corners, 0).astype(int)
            return encode_image(update.image[top : bottom + 1, left : right + 1], ".jpg", 85)
    return None


class Limits:
    """Raises each overstay once, and ends it once. `sights` are from before a restart."""

    def __init__(self, sights: Mapping[SpaceKey, LastSight]) -> None:
        self.overstays: dict[str, LimitEvent] = {}
        self._limits: dict[str, LimitSettings] = {}
        self._limited_places: dict[str, list[str]] = {}
        self._raised_earlier = {key: sight for key, sight in sights.items() if sight.overstay}

    @property
    def minutes(self) -> dict[str, float]:
        return {place_id: limit.minutes for place_id, limit in self._limits.items()}

    def plan(self, site: SiteState, limits: Sequence[LimitSettings]) -> list[LimitEvent]:
        """Take up new limits or places. Overstays whose place or limit is gone end."""
        self._limits, self._limited_places = {}, {}
        for place in site.places.values():
            if limit := _strictest(limits, place):
                self._limits[place.id] = limit
                for camera in place.cameras:
                    self._limited_places.setdefault(camera, []).append(place.id)
        limited = {key: site.places[p] for p in self._limits for key in site.places[p].keys}
        earlier, self.overstays, ended = self.overstays, {}, []
        for event in earlier.values():
            if now := next((limited[key] for key in event.place.keys if key in limited), None):
                place = replace(now, state="occupied", since=event.place.since)
                minutes = self._limits[now.id].minutes
                self.overstays[now.id] = replace(event, place=place, minutes=minutes)
            else:
                ended.append(replace(event, event="overstay_ended", time=site.time))
        return ended

    def check(self, site: SiteState, camera: str, time: datetime) -> list[LimitEvent]:
        """The events that a camera's frame, taken at `time`, gives rise to."""
        events = []
        for place_id in self._limited_places.get(camera, ()):
            place, limit = site.places[place_id], self._limits[place_id]
            if self._raised_earlier and place.state != "unknown":
                self._recall(place, limit, time)
            seconds = (time - place.since).total_seconds()
            is_over = place.state == "occupied" and is_overstay(seconds, limit.minutes)
            if raised := self.overstays.get(place_id):
                is_hidden = place.state == "unknown" and seconds <= LONGEST_UNSEEN_S
                if is_hidden or (is_over and place.since <= raised.place.since):
                    continue
                events.append(LimitEvent("overstay_ended", place, time, raised.minutes))
                del self.overstays[place_id]
            if is_over:
                self.overstays[place_id] = event = LimitEvent(
                    "overstay", place, time, limit.minutes
                )
                events.append(
                    replace(event, picture=_picture(place, site)) if limit.picture else event
                )
        return events

    def _recall(self, place: Place, limit: LimitSettings, time: datetime) -> None:
        for key in place.keys:
            sight = self._raised_earlier.pop(key, None)
            if sight and sight.time <= time:  # or else this is an older recording
                then = replace(place, state="occupied", since=sight.since)
                passed = sight.since + timedelta(minutes=limit.minutes)
                self.overstays[place.id] = LimitEvent("overstay", then, passed, limit.minutes)
