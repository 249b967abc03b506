"""From each camera's spaces to the site's places, each counted once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from parksight.live.readings import State
from parksight.site.state import CameraState, Place, SeenSpace, SiteState
from parksight_core.lots import Lot


@dataclass
class PlacePlan:
    """What the lots say of one place. `members` are pairs of camera and space id."""

    members: list[tuple[str, str]]
    zone: str | None = None
    kind: str | None = None


def usable_bays(lot: Lot) -> dict[str, str]:
    """Each space's bay. One that a lot repeats names a group of spaces, not one place."""
    uses = Counter(space.bay for space in lot.spaces)
    return {space.id: space.bay for space in lot.spaces if space.bay and uses[space.bay] == 1}


def plan_places(cameras: Iterable[CameraState]) -> dict[str, PlacePlan]:
    """Where the cameras of a bay disagree about its zone or kind, the first that has one counts."""
    plans: dict[str, PlacePlan] = {}
    for camera in cameras:
        if camera.lot is None:
            continue
        bays = usable_bays(camera.lot)
        for space in camera.lot.spaces:
            place_id = bays.get(space.id) or f"{camera.name}/{space.id}"
            plan = plans.setdefault(place_id, PlacePlan([]))
            plan.members.append((camera.name, space.id))
            plan.zone, plan.kind = plan.zone or space.zone, plan.kind or space.kind
    return plans


def places_of(site: SiteState, camera: str) -> dict[str, Place]:
    """The place of each of a camera's spaces, by the space's id."""
    return {
        space.id: place
        for place in site.places.values()
        for space in place.spaces
        if space.camera == camera
    }


def merged_state(states: Sequence[State]) -> State:
    """The majority of the cameras that see the place. A tie is never called empty."""
    if states.count("empty") > states.count("occupied"):
        return "empty"
    return "occupied" if "occupied" in states else "unknown"


def _since(
    state: State, spaces: Sequence[SeenSpace], earlier: Place | None, changed: Sequence[SeenSpace]
) -> datetime:
    if len(spaces) == 1:
        return spaces[0].since
    if earlier is None:
        return min(space.since for space in spaces if space.state == state)
    if earlier.state == state:
        return min([earlier.since, *(space.since for space in changed if space.state == state)])
    return max(space.since for space in changed or spaces)


def merge(
    place_id: str, plan: PlacePlan, cameras: Mapping[str, CameraState], earlier: Place | None
) -> Place:
    spaces = tuple(cameras[camera].spaces[space] for camera, space in plan.members)
    state = merged_state([space.state for space in spaces])
    changed = [space for space in spaces if earlier and space not in earlier.spaces]
    return Place(
        place_id, state, _since(state, spaces, earlier, changed), plan.zone, plan.kind, spaces
    )
