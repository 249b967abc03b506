"""Move outlines that lie a little off, as projected ones do, onto the spaces that were found."""

import numpy as np

from parksight_core.arrays import Array
from pklot_tf.finder import maps
from pklot_tf.finder.proposals import Proposals

_NEIGHBOURS = 9
_FEWEST_PAIRS = 3
_FURTHEST = 1.1  # in an outline's own units; any further, and it may be the next space


def _paired(quads: Array, found: Proposals) -> tuple[Array, Array]:
    """The indices of the outlines that have a found space on them, and the way to each."""
    centres = quads.mean(axis=1)
    members = found.nearest(centres, 4)
    distances = maps.own_distances(quads, found.centres[members])
    ratios = found.sizes[members] / maps.sizes_of(quads)[:, None]
    distances[np.abs(np.log(ratios)) > np.log(1.8)] = np.inf
    paired = np.flatnonzero(distances.min(axis=1) < _FURTHEST)
    partners = members[paired, distances[paired].argmin(axis=1)]
    return paired, found.centres[partners] - centres[paired]


def nudges(quads: Array, found: Proposals) -> Array:
    """How far to move each outline, in pixels; not at all where too little was found near it.

    A projection errs alike for neighbours, so each follows the median of those around it. That
    keeps rows straight, and one badly parked car moves nothing.
    """
    moves = np.zeros((len(quads), 2))
    for _ in range(3 if len(found) and len(quads) else 0):
        moved = quads + moves[:, None]
        paired, ways = _paired(moved, found)
        if len(paired) < _FEWEST_PAIRS:
            break
        outlines = Proposals.of(moved, np.ones(len(quads)), np.zeros(len(quads)))
        around = outlines[paired].nearest(outlines.centres, _NEIGHBOURS)
        # In units of size, since the same error on the ground is fewer pixels far away.
        steps = np.median((ways / outlines.sizes[paired, None])[around], axis=1)
        gaps = np.linalg.norm(outlines.centres[paired[around[:, 0]]] - outlines.centres, axis=1)
        moves += steps * (outlines.sizes * (gaps < 5 * outlines.sizes))[:, None]
    return moves
