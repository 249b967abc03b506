"""What one frame says about a lot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from parksight_core.arrays import Array

State = Literal["empty", "occupied", "unknown"]
STATE_NAMES: tuple[State, ...] = ("empty", "occupied", "unknown")
UNKNOWN = 2


@dataclass(frozen=True)
class SpaceState:
    """`probability` is that of being occupied; an unknown space has none."""

    id: str
    state: State
    probability: float | None


@dataclass(frozen=True, eq=False)
class Reading:
    """`outlines` are in the frame's pixels. `alignment` is set when the camera has moved.

    `appearances` has a row for each space, and `revisions` counts the changes to each space's
    corrections, unless the whole picture has a `problem`. With `is_lost`, that problem is more
    than one bad picture: none came, or none that is new.
    """

    frame: str
    ids: Sequence[str]
    codes: Array
    probabilities: Array
    outlines: Array
    alignment: Array | None = None
    problem: str = ""
    appearances: Array | None = None
    revisions: Array | None = None
    is_lost: bool = False

    @property
    def states(self) -> list[State]:
        return [STATE_NAMES[code] for code in self.codes.tolist()]

    @property
    def spaces(self) -> list[SpaceState]:
        rows = zip(self.ids, self.states, self.probabilities.tolist(), strict=True)
        return [SpaceState(i, s, None if s == "unknown" else round(p, 4)) for i, s, p in rows]

    @property
    def counts(self) -> dict[str, int]:
        empty, occupied, unknown = np.bincount(self.codes, minlength=3).tolist()
        return {"occupied": occupied, "empty": empty, "unknown": unknown}

    def to_json(self) -> dict[str, Any]:
        line = {"frame": self.frame, **self.counts, "spaces": [vars(s) for s in self.spaces]}
        if self.alignment is not None:
            line["alignment"] = self.alignment.tolist()
        return line | ({"problem": self.problem} if self.problem else {})
