"""Labels that a fixed camera gives for free: a space's look-alike crops share one state."""

import numpy as np

from parksight_core.arrays import Array

_NEIGHBOURS = 4
_ALIKE = 0.75
_SURE = 0.85
_MOST_IN_ONE_SPACE = 3000


def _spread(looks: Array, beliefs: Array, fixed: Array) -> Array:
    """Let each crop's nearest look-alikes vote on it; a person's label counts fourfold."""
    likeness = looks @ looks.T
    np.fill_diagonal(likeness, -1)
    nearest = np.argsort(-likeness, axis=1)[:, :_NEIGHBOURS]
    closeness = (np.take_along_axis(likeness, nearest, axis=1) - _ALIKE) / (1 - _ALIKE)
    weights = closeness.clip(0, 1) * np.where(fixed[nearest], 4, 1)
    spread = beliefs
    for _ in range(5):
        votes = (beliefs + (weights * spread[nearest]).sum(axis=1)) / (1 + weights.sum(axis=1))
        spread = np.where(fixed, beliefs, votes)
    return spread


def pseudo_labels(
    spaces: Array, looks: Array, guesses: Array, rows: Array, labels: Array, leave_out: Array
) -> tuple[Array, Array]:
    """The rows whose state is all but certain, and those states. `rows` have true `labels`."""
    beliefs, fixed = guesses.astype(float), np.zeros(len(guesses), bool)
    beliefs[rows], fixed[rows] = labels, True
    for space in np.unique(spaces):
        members = np.flatnonzero(spaces == space)
        for part in np.array_split(members, len(members) // _MOST_IN_ONE_SPACE + 1):
            beliefs[part] = _spread(looks[part], beliefs[part], fixed[part])
    sure = np.setdiff1d(np.flatnonzero(np.abs(beliefs - 0.5) >= _SURE - 0.5), leave_out)
    return sure, (beliefs[sure] >= 0.5).astype(int)
