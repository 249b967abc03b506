"""Random light, weather and camera faults for training pictures."""

import cv2
import numpy as np

from parksight_core.arrays import Array, size_of
from parksight_core.images import encode_image, resize

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def blotches(side: int, cells: int, rng: np.random.Generator) -> Array:
    """Smooth noise about zero, with `cells` bumps across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def with_shadow(picture: Array, rng: np.random.Generator) -> Array:
    """The shade of a building (few cells) or of a tree (many), lit bluish by the sky."""
    noise = blotches(len(picture), int(rng.choice([2, 3, 5, 9, 16])), rng)
    cover = np.clip((noise - rng.uniform(-0.5, 0.7)) * rng.uniform(3, 25), 0, 1)
    shade = rng.uniform(0.25, 0.7) * np.array([1, 1.08, 1.2]) ** rng.uniform(0, 1.5)
    shaded = cv2.transform(picture, np.diag(shade))
    return cv2.blendLinear(shaded, picture, cover, 1 - cover)


def recoloured(picture: Array, rng: np.random.Generator, grey: float, dark: float) -> Array:
    """Other exposure, contrast and colour; `grey` and `dark` are the chances of those extremes."""
    is_grey = rng.random() < grey
    saturation = 0.0 if is_grey else rng.uniform(0.5, 1.5)
    mix = saturation * np.eye(3) + (1 - saturation) * _LUMA
    if not is_grey:
        mix *= np.exp(rng.normal(0, 0.05, (3, 1)))
    contrast = np.exp(rng.uniform(-0.45, 0.3))
    gain = rng.uniform(0.2, 0.55) if rng.random() < dark else np.exp(rng.uniform(-0.35, 0.3))
    offset = np.full((3, 1), (1 - contrast) * cv2.mean(picture)[1])
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.35, 0.35))
    picture = cv2.LUT(picture, curve.astype(np.uint8))
    return cv2.transform(picture, gain * np.hstack([contrast * mix, offset]))


def blurred(picture: Array, sigma: float) -> Array:
    """A wide blur is done on a smaller copy, which looks the same and is far quicker."""
    if sigma < 3:
        return cv2.GaussianBlur(picture, (0, 0), sigma)
    return cv2.resize(blurred(cv2.pyrDown(picture), sigma / 2), size_of(picture))


def compressed(picture: Array, quality: int) -> Array:
    content = np.frombuffer(encode_image(picture, ".jpg", quality), np.uint8)
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))


def degraded(picture: Array, rng: np.random.Generator, smallest: float) -> Array:
    """Perhaps blurred to as little as `smallest` of its detail, noisy, or compressed."""
    side = len(picture)
    if rng.random() < 0.3:
        small = max(4, round(side * rng.uniform(smallest, 0.9)))
        picture = resize(resize(picture, (small, small)), (side, side))
    if rng.random() < 0.2:
        noise = rng.standard_normal((side, side, 1), np.float32) * rng.uniform(1, 7)
        picture = np.clip(picture + noise, 0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        picture = compressed(picture, int(rng.integers(25, 85)))
    return picture
