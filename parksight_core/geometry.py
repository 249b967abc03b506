"""Outlines and homographies. Pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

import cv2
import numpy as np

from parksight_core.arrays import Array, Size

UNIT_SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


def cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def signed_area(outlines: Array) -> Array:
    """Positive for corners that run clockwise on screen. Takes one outline or a stack."""
    return cross(outlines, np.roll(outlines, -1, axis=-2)).sum(axis=-1) / 2


def edges(outlines: Array) -> Array:
    return np.roll(outlines, -1, axis=-2) - outlines


def is_convex(quads: Array) -> Array:
    """Whether each clockwise quad turns the same way, and clearly, at every corner."""
    sides = edges(quads)
    turns = cross(sides, np.roll(sides, -1, axis=-2))
    return turns.min(axis=-1) > 0.02 * np.abs(turns).max(axis=-1)


def clockwise(quads: Array) -> Array:
    """Order each quad's corners by their angle about its centre, which also uncrosses it."""
    # Sorting first makes the sum, and so the result, independent of the order given.
    offsets = quads - np.sort(quads, axis=-2).mean(axis=-2, keepdims=True)
    order = np.argsort(np.arctan2(offsets[..., 1], offsets[..., 0]), axis=-1)
    return np.take_along_axis(quads, order[..., None], axis=-2)


def starting_at(quads: Array, first: Array) -> Array:
    order = (first[:, None] + np.arange(4)) % 4
    return np.take_along_axis(quads, order[..., None], axis=1)


def box_corners(top_left: Array, bottom_right: Array) -> Array:
    return top_left[..., None, :] + UNIT_SQUARE * (bottom_right - top_left)[..., None, :]


def bounding_boxes(quads: Array) -> Array:
    return box_corners(quads.min(axis=-2), quads.max(axis=-2))


def squares(centres: Array, sides: Array | float) -> Array:
    half = np.asarray(sides)[..., None] / 2
    return box_corners(centres - half, centres + half)


def grown(quads: Array, factor: Array | float) -> Array:
    centres = quads.mean(axis=-2, keepdims=True)
    return centres + (quads - centres) * factor


def as_quad(outline: Array) -> Array:
    """The outline itself if it is a convex quad, else the smallest rectangle around it."""
    if len(outline) == 4 and is_convex(quad := clockwise(outline)):
        return quad
    points = np.unique(outline, axis=0).astype(np.float32)
    return clockwise(cv2.boxPoints(cv2.minAreaRect(points)).astype(float))


def as_quads(outlines: list[Array]) -> Array:
    """`as_quad` for many outlines, at once where they are convex quads already."""
    if not outlines:
        return np.zeros((0, 4, 2))
    unfit = np.zeros((4, 2))
    quads = clockwise(np.array([o if len(o) == 4 else unfit for o in outlines], float))
    for index in np.flatnonzero(~is_convex(quads)):
        quads[index] = as_quad(np.asarray(outlines[index], float))
    return quads


def unit_square_to(quads: Array) -> Array:
    """For each quad, the homography that takes the unit square's corners to its corners."""
    p0, p1, p2, p3 = np.moveaxis(quads, -2, 0)
    skew, right, bottom = p0 - p1 + p2 - p3, p1 - p2, p3 - p2
    g = (cross(skew, bottom) / cross(right, bottom))[..., None]
    h = (cross(right, skew) / cross(right, bottom))[..., None]
    upper = np.stack([p1 - p0 + g * p1, p3 - p0 + h * p3, p0], axis=-1)
    lower = np.stack([g, h, np.ones_like(g)], axis=-1)
    return np.concatenate([upper, lower], axis=-2)


def homogeneous(matrix: Array, points: Array) -> Array:
    return points @ matrix[:, :2].T + matrix[:, 2]


def transform(matrix: Array, points: Array) -> Array:
    mapped = homogeneous(matrix, points)
    return mapped[..., :2] / mapped[..., 2:]


def scaling(from_wh: Size, to_wh: Size) -> Array:
    return np.diag([to_wh[0] / from_wh[0], to_wh[1] / from_wh[1], 1.0])


def frame_corners(size_wh: Size) -> Array:
    return UNIT_SQUARE * size_wh


def overlap_area(convex_a: Array, convex_b: Array) -> float:
    area, _ = cv2.intersectConvexConvex(convex_a.astype(np.float32), convex_b.astype(np.float32))
    return max(float(area), 0.0)


def visible_share(quads: Array, size_wh: Size) -> Array:
    """How much of each quad's area lies inside a picture."""
    share = np.ones(len(quads))
    for index in np.flatnonzero(((quads < 0) | (quads > size_wh)).any(axis=(1, 2))):
        inside = overlap_area(quads[index], frame_corners(size_wh))
        share[index] = inside / max(abs(float(signed_area(quads[index]))), 1e-9)
    return share


def nearest_distances(points: Array) -> Array:
    """Each point's distance to the nearest other; infinite for a point on its own."""
    plane = points[:, 0] + 1j * points[:, 1]
    nearest = np.empty(len(plane))
    for start in range(0, len(plane), 256):
        distances = np.abs(plane[start : start + 256, None] - plane)
        nearest[start : start + 256] = np.where(distances > 0, distances, np.inf).min(axis=1)
    return nearest


def fixed_point(outline: Array) -> Array:
    """An outline as OpenCV's drawing functions take it with `shift=4`."""
    return np.round((outline - 0.5) * 16).astype(np.int32, order="C")


def contains(quad: Array, points: Array) -> Array:
    """Which points lie inside a clockwise convex quad."""
    return cross(edges(quad), points[:, None] - quad).min(axis=1) >= 0


def is_crossed(quad: Array) -> bool:
    """In plain numbers: it runs for each space of a lot, and NumPy's calls would cost far more."""
    a, b, c, d = (complex(x, y) for x, y in quad.tolist())
    corners = ((a, b, c), (b, c, d), (c, d, a), (d, a, b))
    return sum(((q - p).conjugate() * (r - q)).imag > 0 for p, q, r in corners) == 2
