"""The maps that the network should give for a picture, with a weight for each cell."""

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from pklot_tf.datasets.frames import UNLABELLED
from pklot_tf.finder import maps

# The weights follow the network's own channels. A cell is KNOWN where the labels are complete,
# DOUBTED where it is probably background, and neither where it is probably an unlabelled space.
KNOWN, DOUBTED, OUTLINE_WEIGHT, STATE_WEIGHT = range(len(maps.CHANNELS), len(maps.CHANNELS) + 4)
TO_OWN_UNITS = slice(STATE_WEIGHT + 1, STATE_WEIGHT + 5)
_USUAL_SIZE = 32


def target_maps(quads: Array, labels: Array, known: Array, doubted: Array) -> Array:
    """Targets for a square picture with these spaces. `known` and `doubted` are maps of cells."""
    side = len(known) * maps.STRIDE
    cells = maps.cell_centres(side).reshape(-1, 2)
    wanted = np.zeros((len(cells), TO_OWN_UNITS.stop), np.float32)
    wanted[:, KNOWN], wanted[:, DOUBTED] = known.ravel(), doubted.ravel()
    centres = quads.mean(axis=1)
    in_sight = ((quads.max(axis=1) > 0) & (quads.min(axis=1) < side)).all(axis=1)
    in_sight &= maps.sizes_of(quads) > 1
    if in_sight.any():
        quads, centres = geometry.clockwise(quads[in_sight]), centres[in_sight]
        distances = maps.own_distances(quads, cells)
        owner = distances.argmin(axis=0)
        sizes, states = maps.sizes_of(quads)[owner], labels[in_sight][owner]
        heat = maps.heat(distances.min(axis=0))
        response = maps.size_response(maps.working_sizes(quads))[owner]
        wanted[:, maps.SPACE] = heat * response
        wanted[:, maps.OCCUPIED] = states == 1
        wanted[:, maps.OFFSET] = (centres[owner] - cells) / maps.OFFSET_UNIT
        wanted[:, maps.SHAPE] = maps.encode_shapes(quads)[owner]
        wanted[:, TO_OWN_UNITS] = maps.to_own_units(quads).reshape(-1, 4)[owner] * maps.OFFSET_UNIT
        # A large space has more cells than a small one.
        wanted[:, OUTLINE_WEIGHT] = np.sqrt(heat) * response * _USUAL_SIZE / sizes
        wanted[:, STATE_WEIGHT] = wanted[:, OUTLINE_WEIGHT] * (states != UNLABELLED)
    return wanted.reshape(*known.shape, -1)
