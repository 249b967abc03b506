"""Which topics a camera and a site have, and what each holds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo

from parksight.live.times import iso_time
from parksight.site.state import CameraState, Counts, Place, SiteState
from parksight_core.files import fingerprint

CLEARED = ""
_SITES = "_site"  # no camera's name is written like this
_LONGEST_LEVEL = 2000


def topic_level(name: str) -> str:
    """Safe as one level of a topic and as a Home Assistant id; different names stay different."""
    level = re.sub(
        r"[^A-Za-z0-9-]", lambda found: "_" + found[0].encode(errors="surrogatepass").hex("_"), name
    )
    return level if len(level) <= _LONGEST_LEVEL else f"{level[:100]}__{fingerprint(name)}"


@dataclass(frozen=True)
class Tree:
    """The topics of one camera or one site, which one availability topic vouches for."""

    base: str
    node: str
    branches: tuple[str, ...]

    @classmethod
    def of_camera(cls, prefix: str, level: str) -> "Tree":
        return cls(f"{prefix}/{level}", f"parksight-{level}", ("count", "space", "since"))

    @classmethod
    def of_site(cls, prefix: str, level: str) -> "Tree":
        branches = ("count", "zone", "kind", "bay", "camera", "overstays")
        return cls(f"{prefix}/{_SITES}/{level}", f"parksight-{_SITES}-{level}", branches)

    @property
    def availability(self) -> str:
        return f"{self.base}/availability"

    @property
    def filters(self) -> list[str]:
        """All its topics, and none that a user may have put beside them."""
        branches = [f"{self.base}/{branch}/#" for branch in self.branches]
        return [*branches, f"homeassistant/+/{self.node}/+/config", self.availability]


def _counts(topic: str, counts: Counts, has_blind_part: bool = False) -> dict[str, str]:
    """A count of 0 makes a sign say FULL, so it is withheld when it only means "cannot see"."""
    messages = {f"{topic}/{state}": str(count) for state, count in counts.items()}
    if not counts["empty"] and not counts["occupied"]:
        return messages | {f"{topic}/empty": CLEARED, f"{topic}/occupied": CLEARED}
    if not counts["empty"] and has_blind_part:
        return messages | {f"{topic}/empty": CLEARED}
    return messages


def camera_messages(camera: CameraState, zone: tzinfo) -> dict[str, str]:
    """Each payload by its topic within the camera's tree."""
    messages = {}
    for space in camera.spaces.values():
        level = topic_level(space.id)
        messages[f"since/{level}"] = iso_time(space.since, zone)
        messages[f"space/{level}"] = space.state
    return messages | _counts("count", camera.counts)


def sees_something(camera: CameraState) -> bool:
    return any(space.state != "unknown" for space in camera.spaces.values())


def bays(site: SiteState) -> Iterator[Place]:
    for place in site.places.values():
        if place.id != f"{place.spaces[0].camera}/{place.spaces[0].id}":
            yield place


def groups(site: SiteState) -> dict[str, Mapping[str, Counts]]:
    return {"zone": site.zones, "kind": site.kinds}


def site_messages(site: SiteState) -> dict[str, str]:
    """Each payload by its topic within the site's tree."""
    blind = {name for name, camera in site.cameras.items() if not sees_something(camera)}
    unseen = [p for p in site.places.values() if p.state == "unknown" and blind >= set(p.cameras)]
    messages = _counts("count", site.counts, has_blind_part=bool(unseen))
    for branch, counts_by_name in groups(site).items():
        partly_blind = {getattr(place, branch) for place in unseen}
        for name, counts in counts_by_name.items():
            messages |= _counts(f"{branch}/{topic_level(name)}/count", counts, name in partly_blind)
    for bay in bays(site):
        messages[f"bay/{topic_level(bay.id)}/since"] = iso_time(bay.since, site.zone)
        messages[f"bay/{topic_level(bay.id)}/state"] = bay.state
    for camera in site.cameras.values():
        messages[f"camera/{topic_level(camera.name)}/problem"] = camera.problem or CLEARED
        messages[f"camera/{topic_level(camera.name)}/status"] = camera.status
    return messages | {"overstays": str(len(site.overstays))}
