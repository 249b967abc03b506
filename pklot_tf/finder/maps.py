"""What the network's output maps mean. Training writes them and decoding reads them.

Each cell near the middle of a space gives that whole space. A quad has no first corner, so it is
given by numbers that stay the same wherever its corners start: they come from the Fourier
transform of the corners, and can be averaged over cells, scales and frames.
"""

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array

STRIDE = 8
PADDING = (114, 114, 114)
CHANNELS = (
    *("space_logit", "occupied_logit", "offset_x", "offset_y", "log_radius"),
    *("stretch_x", "stretch_y", "corner_x", "corner_y", "taper_x", "taper_y"),
)
SPACE, OCCUPIED, OFFSET, SHAPE = 0, 1, slice(2, 4), slice(4, 11)
MIRRORED_SIGNS = np.array([1, 1, -1, 1, 1, 1, -1, 1, -1, -1, 1], np.float32)
"""What mirroring a picture from left to right does to each channel."""
OFFSET_UNIT = 16.0
USUAL_RADIUS = 24.0
# The network answers fully for spaces between the middle two working sizes, in pixels, and not at
# all beyond the outer two.
_SIZES = (11, 18, 56, 84)
_PLATEAU, _RIM = 0.5, 0.95
MEAN_HEAT = np.pi * (_PLATEAU**2 + _PLATEAU * _RIM + _RIM**2) / 12
"""The mean of `heat` over a space."""


def sizes_of(quads: Array) -> Array:
    return np.sqrt(np.abs(geometry.signed_area(quads)))


def working_sizes(quads: Array) -> Array:
    """The size of a space twice as long as wide; less for a thinner one, which needs more zoom."""
    sizes = sizes_of(quads)
    longest = np.linalg.norm(geometry.edges(quads), axis=-1).max(axis=-1)
    return sizes * np.sqrt(np.sqrt(2) * sizes / np.maximum(longest, 1e-9))


def size_response(sizes: Array) -> Array:
    """How strongly the network is taught to answer for spaces of these working sizes."""
    return np.interp(sizes, _SIZES, (0, 1, 1, 0))


def heat(distances: Array) -> Array:
    """The target at these distances from a space's centre, where its sides are at 1."""
    return np.interp(distances, (_PLATEAU, _RIM), (1, 0))


def to_own_units(quads: Array) -> Array:
    """For each quad, the matrix that takes offsets from its centre to where its sides are at 1."""
    p0, p1, p2, p3 = np.moveaxis(quads, 1, 0)
    return np.linalg.pinv(np.stack([p1 + p2 - p0 - p3, p2 + p3 - p0 - p1], axis=1) / 4)


def own_distances(quads: Array, points: Array) -> Array:
    """From each quad's centre to the points, or to its own row of points, in its own units."""
    offsets = (points - quads.mean(axis=1)[:, None]) @ to_own_units(quads)
    return np.hypot(offsets[..., 0], offsets[..., 1])


def cell_centres(side: int) -> Array:
    """The x and y of each cell of a square picture's maps."""
    steps = (np.arange(side // STRIDE) + 0.5) * STRIDE
    return np.stack(np.meshgrid(steps, steps), axis=-1)


def encode_shapes(quads: Array) -> Array:
    """The seven numbers that give the size and shape of each clockwise quad."""
    _, square, taper, stretch = np.fft.fft(quads[..., 0] + 1j * quads[..., 1]).T / 4
    radius = np.abs(square)
    turn = square / radius
    pairs = np.stack([stretch * turn / radius, turn**4, taper * turn**2 / radius], axis=-1)
    return np.column_stack([np.log(radius / USUAL_RADIUS), pairs.view(float)])


def decode_shapes(centres: Array, shapes: Array) -> Array:
    """The clockwise quads that `encode_shapes` describes."""
    stretch, corner, taper = np.ascontiguousarray(shapes[:, 1:], float).view(complex).T
    turn = np.exp(1j * np.angle(corner) / 4)
    terms = np.stack([np.zeros_like(turn), turn, taper / turn**2, stretch / turn], axis=-1)
    corners = 4 * np.fft.ifft(terms) * USUAL_RADIUS * np.exp(shapes[:, :1])
    return centres[:, None] + np.stack([corners.real, corners.imag], axis=-1)
