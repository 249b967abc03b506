"""Random training crops. One affine matrix moves an image and its targets alike."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from apklot_tf.cores import STALL_MARGIN_M
from apklot_tf.records.tiles import Tile
from parksight_core.arrays import Array, Size, size_of
from parksight_core.geometry import fixed_point
from parksight_core.images import rescale
from parksight_core.learning import lighting

Placement = Callable[[Size, int, np.random.Generator], Array]
"""From an image's size and a crop's side to the 2x3 matrix from crop to image pixels."""


def targets_of(tile: Tile) -> Array:
    """Channels in 0..255: block, stall core, and for each of those whether it is known."""
    cores = np.zeros(tile.mask.shape, np.uint8)
    if tile.stalls is not None:
        outlines = [fixed_point(stall) for stall in tile.stalls]
        for outline in outlines:
            cv2.fillConvexPoly(cores, outline, (255,), shift=4)
        gap = max(1, round(2 * STALL_MARGIN_M / tile.metres_per_pixel))
        cv2.polylines(cores, outlines, True, (0,), gap, shift=4)
    known = np.full_like(cores, 255)
    blocks = tile.mask.astype(np.uint8) * 255
    return np.dstack([blocks, cores, known, known * (tile.stalls is not None)])


def _matrix(centre: Array, side: int, degrees: float, scale_xy: Array) -> Array:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = np.array([[cos, -sin], [sin, cos]]) * scale_xy
    return np.column_stack([linear, centre - linear @ np.full(2, (side - 1) / 2)])


def _sign(rng: np.random.Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def _centre_inside(size_wh: Size, side: int, rng: np.random.Generator) -> Array:
    """Keeps the crop inside a larger image, and a smaller image inside the crop."""
    slack = np.array(size_wh) - side
    return rng.integers(np.minimum(slack, 0), np.maximum(slack, 0) + 1) + (side - 1) / 2


def paper_placement(size_wh: Size, side: int, rng: np.random.Generator) -> Array:
    return _matrix(_centre_inside(size_wh, side, rng), side, 0, np.array([_sign(rng), 1]))


def jittered_placement(size_wh: Size, side: int, rng: np.random.Generator) -> Array:
    """The paper's jitter: 0 to 50 px off each edge and back to size, both flips, and a turn."""
    size = np.array(size_wh)
    before, after = np.minimum(rng.integers(0, 51, (2, 2)), size // 4)
    kept = (size - before - after) / size
    centre = before + kept * _centre_inside(size_wh, side, rng)
    return _matrix(centre, side, rng.uniform(-45, 45), kept * [_sign(rng), _sign(rng)])


def free_placement(size_wh: Size, side: int, rng: np.random.Generator) -> Array:
    """Any heading and some change of scale; a crop may hang over the edge, as tiles do."""
    size = np.array(size_wh)
    margin = np.minimum(0.3 * side, size / 2)
    degrees = rng.uniform(0, 360) if rng.random() < 0.6 else 90 * int(rng.integers(4))
    scale = np.exp(rng.uniform(-0.3, 0.25) + rng.uniform(-0.06, 0.06, 2))
    return _matrix(rng.uniform(margin, size - margin), side, degrees, scale * [_sign(rng), 1])


@dataclass(frozen=True)
class CropSampler:
    """Cuts `side` x `side` crops at `metres_per_pixel`, each with the channels of `targets_of`."""

    placement: Placement
    side: int
    metres_per_pixel: float
    vary_light: bool = False

    def __call__(self, tile: Tile, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        factor = tile.metres_per_pixel / self.metres_per_pixel
        image, targets = rescale(tile.image, factor), rescale(targets_of(tile), factor)
        crops = [self._crop(image, targets, rng) for _ in range(count)]
        return np.stack([image for image, _ in crops]), np.stack([target for _, target in crops])

    def _crop(self, image: Array, target: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        matrix = self.placement(size_of(image), self.side, rng)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image, target = (
            cv2.warpAffine(source, matrix, (self.side, self.side), flags=flags)
            for source in (image, target)
        )
        if self.vary_light:
            if rng.random() < 0.25:
                image = lighting.with_shadow(image, rng)
            image = lighting.degraded(lighting.recoloured(image, rng, 0.05, 0.05), rng, 0.55)
            image = cv2.bitwise_and(image, image, mask=target[..., 2])  # padding stays black
        return image, target
