"""From each frame's states to states that change only when the space has."""

from dataclasses import dataclass, replace

import numpy as np

from parksight.live.appearance import APPEARANCE_LENGTH, has_changed
from parksight.live.readings import UNKNOWN, Reading
from parksight_core.arrays import Array

SURE_EMPTY, SURE_OCCUPIED = 0.25, 0.65  # a wrong "empty" is the worse mistake
SPARSE_GAP_S = 60.0
PATIENCE_S, PATIENCE_FRAMES = 60.0, 3
UNKNOWN_HOLD_S = 1.0
_DRIFT_S = 4.0  # a vehicle changes a space's look within this time, and the sun does not
_NOTHING = -1


@dataclass(frozen=True, eq=False)
class SteadyStates:
    """`changed` marks the spaces whose state is new. `since` is when each was first seen.

    `is_pending` says that the next few frames may change a state, and so are worth reading.
    """

    reading: Reading
    changed: Array
    since: Array
    is_pending: bool


class _Streak:
    """For each space, when something began and in how many frames it has shown."""

    def __init__(self, count: int) -> None:
        self.start, self.frames = np.full(count, np.inf), np.zeros(count, int)

    def extend(self, spaces: Array, seconds: float, is_new_frame: bool) -> None:
        self.start[spaces] = np.minimum(self.start[spaces], seconds)
        self.frames[spaces] += is_new_frame

    def end(self, spaces: Array) -> None:
        self.start[spaces], self.frames[spaces] = np.inf, 0


class _KnownLooks:
    """What each space looks like in its known state. It follows slow drift, but no vehicle."""

    def __init__(self, count: int) -> None:
        self._appearances = np.zeros((count, APPEARANCE_LENGTH), np.uint8)
        self._renewed_at = -np.inf

    def differ(self, reading: Reading, spaces: Array, seconds: float) -> Array:
        """Which of these spaces look otherwise now."""
        if (now := reading.appearances) is None:
            return spaces
        is_due = abs(seconds - self._renewed_at) >= _DRIFT_S
        checked = reading.codes != UNKNOWN if is_due else spaces
        differs = np.zeros(len(now), bool)
        if checked.any():
            differs[checked] = has_changed(self._appearances[checked], now[checked])
        if is_due:
            self.confirm(reading, checked & ~differs)
            self._renewed_at = seconds
        return spaces & differs

    def confirm(self, reading: Reading, spaces: Array) -> None:
        if reading.appearances is not None:
            self._appearances[spaces] = reading.appearances[spaces]


class Steady:
    """A state changes when the space looks different, the model is sure, and `hold` has passed.

    With only one of the first two it takes a minute, so that no wrong state can stay for good.
    An unknown spell leaves the last known state standing behind it: that state returns at once,
    and the other must still last for `hold`.
    """

    def __init__(self, count: int, hold: float) -> None:
        self._hold = hold
        self._shown, self._known = np.full(count, _NOTHING), np.full(count, _NOTHING)
        self._probabilities, self._since = np.full(count, 0.5), np.zeros(count)
        self._looks = _KnownLooks(count)
        self._contrary, self._unseen = _Streak(count), _Streak(count)
        self._revisions, self._last_seconds = np.zeros(count, int), np.nan

    def __call__(self, reading: Reading, seconds: float) -> SteadyStates:
        """`seconds` is when the frame was taken. A frame may be given twice."""
        gap, self._last_seconds = seconds - self._last_seconds, seconds
        # Pictures minutes apart cannot show that a state lasted, and each may be a whole stay.
        is_sparse = gap >= max(SPARSE_GAP_S, self._hold)
        hold = 0.0 if is_sparse else self._hold
        unseen, agrees = reading.codes == UNKNOWN, reading.codes == self._known
        contrary = ~unseen & ~agrees
        self._unseen.extend(unseen, seconds, gap != 0)
        self._unseen.end(~unseen)
        self._contrary.extend(contrary, seconds, gap != 0)
        self._contrary.end(agrees)

        sure = (reading.probabilities <= SURE_EMPTY) | (reading.probabilities >= SURE_OCCUPIED)
        looks_different = self._looks.differ(reading, contrary, seconds)
        at_once = (self._known == _NOTHING) | reading.is_lost | self._newly_corrected(reading)
        flips = contrary & (at_once | self._is_convincing(sure, looks_different, seconds, hold))
        lost = unseen & (at_once | (seconds - self._unseen.start >= min(hold, UNKNOWN_HOLD_S)))
        returns = ~unseen & ~looks_different & (self._shown == UNKNOWN)

        self._known = np.where(flips, reading.codes, self._known)
        shown = np.select([lost, flips | agrees | returns], [UNKNOWN, self._known], self._shown)
        changed, self._shown = shown != self._shown, shown
        began = np.select([lost, flips], [self._unseen.start, self._contrary.start], seconds)
        self._since = np.where(changed, began, self._since)
        self._contrary.end(flips | lost)
        self._probabilities = np.where(flips | agrees, reading.probabilities, self._probabilities)
        self._looks.confirm(reading, flips | (agrees & sure))
        problem = reading.problem if (shown == UNKNOWN).all() else ""
        steady = replace(reading, codes=shown, probabilities=self._probabilities, problem=problem)
        is_pending = (reading.codes != shown) & (unseen | looks_different)
        return SteadyStates(steady, changed, self._since, bool(is_pending.any()))

    def _newly_corrected(self, reading: Reading) -> Array:
        """A person's word needs no time to be believed."""
        earlier = self._revisions
        if reading.revisions is not None:
            self._revisions = np.maximum(earlier, reading.revisions)
        return self._revisions > earlier

    def _is_convincing(
        self, sure: Array, looks_different: Array, seconds: float, hold: float
    ) -> Array:
        lasted = seconds - self._contrary.start
        # Behind "unknown" there is no answer to defend, so the model need not be sure.
        evident = looks_different & (sure | (self._shown == UNKNOWN))
        persistent = (lasted >= PATIENCE_S) & (self._contrary.frames >= PATIENCE_FRAMES)
        return (lasted >= hold) & (evident | (persistent & (sure | looks_different)))
