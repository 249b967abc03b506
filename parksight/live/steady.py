"""From each frame's states to states that change only when the space has."""

from dataclasses import dataclass, replace

import numpy as np

from parksight.live.readings import UNKNOWN, Reading
from parksight_core.arrays import Array

_NEVER_SEEN = -1


@dataclass(frozen=True, eq=False)
class SteadyStates:
    """`changed` marks the spaces whose state is new. `since` is when each was first seen."""

    reading: Reading
    changed: Array
    since: Array


class Steady:
    """A space flips only once it has looked the other way for `hold` seconds on end."""

    def __init__(self, count: int, hold: float) -> None:
        self._hold = hold
        self._codes = np.full(count, _NEVER_SEEN)
        self._probabilities = np.full(count, 0.5)
        self._differs_since = np.full(count, np.inf)
        self._since = np.zeros(count)

    def __call__(self, reading: Reading, seconds: float) -> SteadyStates:
        """`seconds` is when the frame was taken."""
        differs = reading.codes != self._codes
        self._differs_since = np.where(differs, np.minimum(self._differs_since, seconds), np.inf)
        at_once = (reading.codes == UNKNOWN) | (self._codes == UNKNOWN) | (self._codes < 0)
        changed = differs & (at_once | (seconds - self._differs_since >= self._hold))
        self._since = np.where(changed, self._differs_since, self._since)
        self._differs_since[changed] = np.inf
        self._codes = np.where(changed, reading.codes, self._codes)
        self._probabilities = np.where(
            differs & ~changed, self._probabilities, reading.probabilities
        )
        steady = replace(reading, codes=self._codes, probabilities=self._probabilities)
        return SteadyStates(steady, changed, self._since)
