"""Since when a space has had its state, also across time in which it could not be seen."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from parksight.live.appearance import looks_the_same, similarity
from parksight.live.readings import State
from parksight.live.watching import Update
from parksight.site.state import Appearances, CameraState, SeenSpace
from parksight_core.arrays import Array
from parksight_core.lots import Lot

BRIEF_S = 60  # a change within so short a blind spell counts as seen
LONGEST_UNSEEN_S = 4 * 3600  # after more, the same look may be the same commuter back again
LONGEST_GAP_S = 8 * 3600  # between an archive's pictures; more is a night
_LONGEST_STEP_S = 65 * 60
_STEPS_IN_A_GAP = 3.5
_ANOTHER_VEHICLE = 0.5  # a similarity that a change of light alone seldom falls to
_RECENT = timedelta(seconds=3)


@dataclass(frozen=True, eq=False)
class LastSight:
    """A space as it was when last seen, at `time`."""

    state: State
    since: datetime
    uncertain: bool
    time: datetime
    appearance: Array | None
    overstay: bool = False


def recent_appearances(camera: CameraState, update: Update) -> Appearances:
    """The camera's `appearances` after `update`."""
    kept = camera.appearances
    if update.reading.appearances is None:
        return kept
    older = (each for each in kept[:-2] if abs(update.time - each[0]) <= _RECENT)
    return (*older, *kept[-2:], (update.time, update.reading.appearances))


def last_sight(
    camera: CameraState, index: int, space: SeenSpace, hidden_at: datetime | None = None
) -> LastSight | None:
    """The camera's space number `index` as it last looked.

    A space is called unknown a moment after `hidden_at`, so the newest picture may not show it.
    """
    if camera.update is None or space.state == "unknown":
        return None
    clear = [each for time, each in camera.appearances if hidden_at is None or time < hidden_at]
    clear = clear or [each for _, each in camera.appearances[:1]]
    appearance = clear[-1][index].copy() if clear else None
    uncertain = space.uncertain or space.replaced
    return LastSight(space.state, space.since, uncertain, camera.update.time, appearance)


class Pace:
    """Tells a gap between frames from a camera's usual step, be that a second or an hour."""

    def __init__(self) -> None:
        self._steps: deque[float] = deque(maxlen=9)

    def is_gap(self, seconds: float) -> bool:
        usual = statistics.median(self._steps) if self._steps else _LONGEST_STEP_S
        if seconds > 0:
            self._steps.append(seconds)
        longest = min(max(_STEPS_IN_A_GAP * usual, BRIEF_S), _LONGEST_STEP_S)
        return not -BRIEF_S <= seconds <= longest


class Stays:
    """One camera's spaces, from one frame to the next. `out_of_sight` is by the spaces' keys."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.out_of_sight: dict[str, LastSight] = {}

    def follow(
        self, camera: CameraState, lot: Lot, update: Update | None, after_gap: bool
    ) -> dict[str, SeenSpace]:
        """The spaces after `update`. Those with nothing new are the same objects as before."""
        earlier = {s.key: (index, s) for index, s in enumerate(camera.spaces.values())}
        states: Sequence[State] = update.reading.states if update else ["unknown"] * len(lot.ids)
        replaced = _replaced_vehicles(camera, lot, update, after_gap)
        spaces = {}
        for index, (name, key) in enumerate(zip(lot.ids, lot.identities, strict=True)):
            old_index, old = earlier.get(key, (0, None)) if camera.update else (0, None)
            state = states[index]
            if old and old.state == state and _goes_on(camera, old, update, after_gap):
                if state == "occupied" and index in replaced and not old.replaced:
                    old = replace(old, replaced=True)
                spaces[name] = old if old.id == name else replace(old, id=name)
                continue
            sight = last_sight(camera, old_index, old) if old else None
            if update is None or state == "unknown":
                since, uncertain = _unknown_since(camera, update, name), False
                if old and (sight := last_sight(camera, old_index, old, hidden_at=since)):
                    self.out_of_sight[key] = sight
            elif sight and not after_gap:
                since, uncertain = max(update.since.get(name, update.time), sight.since), False
            else:
                sight = sight or self.out_of_sight.pop(key, None)
                since, uncertain = _seen_again(sight, state, update, index)
            space = SeenSpace(camera.name, name, key, state, since, uncertain)
            spaces[name] = old if old == space else space
        return spaces


def seconds_since_update(camera: CameraState, update: Update | None) -> float:
    return (update.time - camera.update.time).total_seconds() if update and camera.update else 0


def _goes_on(camera: CameraState, space: SeenSpace, update: Update | None, after_gap: bool) -> bool:
    """In an archive, only a picture that shows the vehicle gone, or a long gap, ends a stay."""
    if not after_gap or space.state == "unknown":
        return True
    is_short = 0 <= seconds_since_update(camera, update) <= LONGEST_GAP_S
    return camera.is_recording and space.state == "occupied" and is_short


def _replaced_vehicles(
    camera: CameraState, lot: Lot, update: Update | None, after_gap: bool
) -> set[int]:
    """The spaces in which a step between pictures may have hidden a change of vehicle."""
    step = seconds_since_update(camera, update)
    if step > LONGEST_UNSEEN_S:
        return set(range(len(lot.ids)))
    now = update.reading.appearances if update and lot is camera.lot else None
    if now is None or not camera.appearances or step <= BRIEF_S:
        return set()
    before = camera.appearances[-1][1]
    if after_gap:
        return set(np.flatnonzero(~looks_the_same(before, now)).tolist())
    return set(np.flatnonzero(similarity(before, now) < _ANOTHER_VEHICLE).tolist())


def _unknown_since(camera: CameraState, update: Update | None, space_id: str) -> datetime:
    if update is None:
        return datetime.now(UTC)
    if update.image is None and not camera.is_recording and camera.last_frame:
        return camera.last_frame  # a loss is noticed only after the timeout
    return update.since.get(space_id, update.time)


def _seen_again(
    sight: LastSight | None, state: State, update: Update, index: int
) -> tuple[datetime, bool]:
    """The `since` of a space that comes into sight, and whether that is uncertain."""
    if sight is None:
        return update.time, True
    unseen = (update.time - sight.time).total_seconds()
    if not 0 <= unseen <= LONGEST_UNSEEN_S:
        return update.time, True
    if state != sight.state:
        return update.since.get(update.reading.ids[index], update.time), unseen > BRIEF_S
    before, now = sight.appearance, update.reading.appearances
    if state == "empty":
        return sight.since, sight.uncertain or unseen > BRIEF_S
    if before is not None and now is not None and looks_the_same(before, now[index]):
        return sight.since, sight.uncertain
    return update.time, True
