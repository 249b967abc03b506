"""Things between a space and the sensor. Each gives the new crop, and how hidden each pixel is."""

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
        patch = cv2.resize(picture[top : top + side, left : left + side], (size, size))
        red, green, blue = cv2.split(cv2.blur(patch, (5, 5)).astype(np.float32))
        leafy = np.mean((green > 1.12 * blue) & (green > 0.93 * red))
        if leafy > 0.9 and np.median(np.abs(patch[..., 1] - green)) > 4:
            found.append(resize(picture[top : top + side, left : left + side], (size, size)))
    return found


def _laid_over(crop: Array, layer: Array, cover: Array) -> tuple[Array, Array]:
    return cv2.blendLinear(layer, crop, cover, 1 - cover), cover


def half_plane(side: int, offset: float, rng: np.random.Generator) -> Array:
    """Distance past a line that misses the crop's middle by `offset`, both in crop widths."""
    turn, steps = rng.uniform(0, 2 * np.pi), np.linspace(-0.5, 0.5, side)
    return (np.cos(turn) * steps + np.sin(turn) * steps[:, None] - offset).astype(np.float32)


def twigs(crop: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Branches, poles, wires or a cobweb."""
    side, mask = len(crop), np.zeros(crop.shape[:2], np.uint8)
    for number in range(rng.integers(1, 14)):
        path = rng.uniform(0, side, 2) + np.cumsum(rng.normal(0, side / 3.5, (3, 2)), axis=0)
        width = int(rng.integers(1, side // 10)) if number < 2 else 1
        cv2.polylines(mask, [path.astype(np.int32)], False, 255, width, cv2.LINE_AA)
    bark = rng.uniform(15, 120 if rng.random() < 0.8 else 230) * np.array([1.1, 1, 0.85])
    layer, cover = _laid_over(crop, np.full_like(crop, bark), mask.astype(np.float32) / 255)
    return layer, 0.5 * cover  # the eye sees past thin things


def leaves(crop: Array, rng: np.random.Generator, foliage: Sequence[Array]) -> tuple[Array, Array]:
    side = len(crop)
    clumps = lighting.blotches(side, int(rng.integers(2, 6)), rng)
    fine = lighting.blotches(side, int(rng.integers(side // 5, side // 2)), rng)
    density = clumps + rng.uniform(0.2, 1.5) * fine
    ranked = np.sort(density[::4, ::4], axis=None)
    threshold = ranked[int(len(ranked) * rng.uniform(0.25, 0.85))]
    cover = np.clip((density - threshold) * rng.uniform(1.5, 5), 0, 1).astype(np.float32)
    if foliage and rng.random() < 0.7:
        patch = foliage[int(rng.integers(len(foliage)))][:, :: rng.choice([-1, 1])]
        layer = lighting.recoloured(np.ascontiguousarray(patch), rng, grey=0, dark=0.1)
    else:
        green = rng.uniform(30, 140) * rng.uniform((0.65, 1, 0.4), (1.4, 1, 0.85))
        texture = 1 + rng.uniform(0.15, 0.45) * lighting.blotches(side, side // 2, rng)
        layer = np.clip(texture[..., None] * green.astype(np.float32), 0, 255).astype(np.uint8)
    return _laid_over(crop, layer, cover)[0], 0.7 * cover


def _material(side: int, rng: np.random.Generator) -> Array:
    """Plain or mottled, and perhaps with veins, creases or ribs."""
    colour = rng.uniform(0, 1) ** 1.5 * 255 * np.exp(rng.normal(0, rng.choice([0.03, 0.35]), 3))
    is_leaf = rng.random() < 0.35
    if is_leaf:
        colour = rng.uniform(25, 150) * rng.uniform((0.35, 1, 0.15), (1.3, 1, 0.65))
    depth = rng.choice([0, 0.03, 0.1, 0.25]) * rng.random()
    shade = 1 + depth * lighting.blotches(side, int(rng.choice([2, 3, 4, 7, 12, 24])), rng)
    for _ in range(rng.integers(3) if is_leaf or rng.random() < 0.25 else 0):
        phase = half_plane(side, rng.random(), rng) + 0.02 * lighting.blotches(side, 3, rng)
        ridges = np.abs(phase * rng.uniform(0.5, 5) % 1 - 0.5) / rng.uniform(0.03, 0.3)
        shade *= 1 + rng.uniform(-0.3, 0.45) * np.maximum(1 - ridges, 0)
    return np.clip(shade[..., None] * colour.astype(np.float32), 0, 255).astype(np.uint8)


def lens_cover(crop: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A leaf, a bag, tape, mud or snow, over some or all of the crop."""
    side, layer = len(crop), _material(len(crop), rng)
    reach = half_plane(side, rng.uniform(-0.9, 0.35), rng)
    if rng.random() < 0.3:  # a blob, with the scene showing around it
        x, y = np.linspace(-0.5, 0.5, side) - rng.normal(0, 0.17, (2, 1))
        reach = (rng.uniform(0.15, 0.6) - np.hypot(x, y[:, None])).astype(np.float32)
    reach += rng.uniform(0, 0.08) * lighting.blotches(side, 4, rng)
    opacity = 1 if rng.random() < 0.75 else rng.uniform(0.9, 1)
    cover = opacity * np.clip(0.5 + reach * float(np.exp(rng.uniform(1, 4))), 0, 1)
    return _laid_over(crop, layer, cover)[0], cover**2


def drops(crop: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Water on the lens: each drop shows a blurred and displaced piece of the scene."""
    side, mask = len(crop), np.zeros(crop.shape[:2], np.float32)
    radius = side * float(np.exp(rng.uniform(-2.6, -0.5)))
    for _ in range(rng.integers(1, 2 + int(0.7 * side / radius))):
        centre = rng.integers(0, side, 2).tolist()
        cv2.circle(mask, centre, round(radius * rng.uniform(0.6, 1.2)), 1, -1)
    cover = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 2.5))
    blur, shift = rng.uniform(1.5, 10), rng.normal(0, rng.uniform(0, 0.5) * radius, 2)
    zoom = rng.choice([1, 1, 0.6, -0.7])
    matrix = np.column_stack([zoom * np.eye(2), shift + (1 - zoom) * side / 2])
    seen = cv2.warpAffine(crop, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
    seen = cv2.convertScaleAbs(lighting.blurred(seen, blur), beta=rng.uniform(0, 30))
    spoilt = 1 if zoom != 1 else min(blur / 6 + float(np.hypot(*shift)) / 16, 1)
    return _laid_over(crop, seen, cover)[0], spoilt * cover


def smear(crop: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A damaged video frame: one row of pixels dragged over the rest."""
    side, turns = len(crop), int(rng.integers(4))
    row = int(rng.integers(side // 3))
    smeared, cover = np.rot90(crop, turns).copy(), np.zeros((side, side), np.float32)
    smeared[row:], cover[row:] = smeared[row], 1
    return np.rot90(smeared, -turns).copy(), np.rot90(cover, -turns)
