"""What a day does to a crop: shadows, trees in the way, poor light and a poor camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.images import resize
from parksight_core.learning import lighting

_TRIES_IN_A_PICTURE = 80


def find_foliage(pictures: Sequence[Array], size: int, rng: np.random.Generator) -> list[Array]:
    """Patches that are green and rough all over, so that real leaves can be hung before a space."""
    found = []
    for picture in list(pictures) * _TRIES_IN_A_PICTURE:
        shape = np.array(picture.shape[:2])
        side = max(int(shape.min() * rng.uniform(0.05, 0.16)), 1)
        top, left = rng.integers(shape - side + 1)
        patch = resize(picture[top : top + side, left : left + side], (size, size))
        red, green, blue = cv2.split(cv2.blur(patch, (5, 5)).astype(np.float32))
        leafy = np.mean((green > 1.12 * blue) & (green > 0.93 * red))
        if leafy > 0.9 and np.median(np.abs(patch[..., 1] - green)) > 4:
            found.append(patch)
    return found


def _with_branches(crop: Array, rng: np.random.Generator, foliage: Sequence[Array]) -> Array:
    """Twigs, poles or foliage between the camera and the space."""
    side, picture = len(crop), crop.copy()
    if rng.random() < 0.35:
        bark = tuple(float(v) for v in rng.uniform(15, 120) * np.array([1.1, 1, 0.85]))
        for number in range(rng.integers(1, 14)):
            path = rng.uniform(0, side, 2) + np.cumsum(rng.normal(0, side / 3.5, (3, 2)), axis=0)
            width = int(rng.integers(1, side // 10)) if number < 2 else 1
            cv2.polylines(picture, [path.astype(np.int32)], False, bark, width, cv2.LINE_AA)
        return picture
    clumps = lighting.blotches(side, int(rng.integers(2, 5)), rng)
    leaves = lighting.blotches(side, int(rng.integers(side // 5, side // 2)), rng)
    density = clumps + rng.uniform(0.2, 1.5) * leaves
    hidden = np.quantile(density[::4, ::4], rng.uniform(0.35, 0.85))
    cover = np.clip((density - hidden) * rng.uniform(1.5, 5), 0, 1).astype(np.float32)
    if foliage and rng.random() < 0.7:
        patch = foliage[int(rng.integers(len(foliage)))][:, :: rng.choice([-1, 1])]
        real = lighting.recoloured(np.ascontiguousarray(patch), rng, grey=0, dark=0.1)
        return cv2.blendLinear(real, picture, cover, 1 - cover)
    green = rng.uniform(30, 140) * np.array([rng.uniform(0.65, 1.4), 1, rng.uniform(0.4, 0.85)])
    texture = 1 + rng.uniform(0.15, 0.45) * lighting.blotches(side, side // 2, rng)
    drawn = np.clip(texture[..., None] * green.astype(np.float32), 0, 255).astype(np.uint8)
    return cv2.blendLinear(drawn, picture, cover, 1 - cover)


def weathered(crop: Array, rng: np.random.Generator, foliage: Sequence[Array] = ()) -> Array:
    if rng.random() < 0.3:
        crop = lighting.with_shadow(crop, rng)
    if rng.random() < 0.35:
        crop = _with_branches(crop, rng, foliage)
    return lighting.degraded(lighting.recoloured(crop, rng, grey=0.35, dark=0.2), rng, 0.3)


def calibration_crops(crops: Array, seed: int) -> Array:
    """Varied, so that int8 ranges also cover the nights and storms that these crops lack."""
    rng = np.random.default_rng(seed)
    return np.stack([weathered(crop, rng) for crop in crops[rng.integers(len(crops), size=256)]])
