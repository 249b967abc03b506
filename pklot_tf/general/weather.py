"""Light, weather and the camera itself. Each step says how much of a car's contrast it leaves."""

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.learning import lighting

_CAR_CONTRAST = 40  # grey levels, on a clear day
_ROUNDING_NOISE = 0.6


def middle(values: Array) -> float:
    """The mean over the part of a crop in which its own space lies."""
    margin = round(len(values) * 0.33)
    return float(values[margin:-margin, margin:-margin].mean())


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def _spot(side: int, radius: float, rng: np.random.Generator) -> Array:
    """A bell, 1 at its peak, somewhere in or near the crop."""
    x, y = np.exp(-(((np.linspace(0, 1, side) - rng.uniform(-0.2, 1.2, (2, 1))) / radius) ** 2))
    return np.outer(y, x).astype(np.float32)


def _veiled(crop: Array, colour: Array, clear: Array) -> Array:
    return cv2.blendLinear(crop, np.full_like(crop, np.clip(colour, 0, 255)), clear, 1 - clear)


def with_snow(crop: Array, rng: np.random.Generator) -> Array:
    """Lying in patches, mostly on whatever has the ground's colour."""
    side, grey = len(crop), cv2.blur(crop[..., 1], (3, 3)).astype(np.float32)
    ground = np.exp(-(((grey - np.median(grey[::4, ::4])) / rng.uniform(12, 35)) ** 2))
    drifts = lighting.blotches(side, int(rng.integers(3, 12)), rng)
    drifts += 0.4 * lighting.blotches(side, side // 2, rng) + rng.uniform(-0.5, 2)
    cover = np.clip(drifts * ground * 1.5, 0, rng.uniform(0.5, 0.9)).astype(np.float32)
    return _veiled(crop, rng.uniform(200, 250) * np.array([0.97, 0.99, 1.02]), 1 - cover)


def with_specks(crop: Array, rng: np.random.Generator) -> Array:
    """Falling snow or rain, or lit dust on the lens."""
    side, mask = len(crop), np.zeros(crop.shape[:2], np.uint8)
    fall = rng.normal(0, rng.choice([0.3, 5]), 2)
    for start in rng.uniform(0, side, (int(_log_uniform(3, 160, rng)), 2)):
        ends = start.astype(int).tolist(), (start + fall).astype(int).tolist()
        cv2.line(mask, *ends, int(rng.integers(60, 256)), 1 + (rng.random() < 0.25))
    cover = cv2.GaussianBlur(mask.astype(np.float32) / 255, (5, 5), rng.uniform(0.4, 1.3))
    return _veiled(crop, np.full(3, 245), 1 - rng.uniform(0.3, 1) * cover)


def _lamplit(crop: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Uneven light from a lamp, headlights or an infrared spotlight."""
    pool = _spot(len(crop), rng.uniform(0.2, 0.9), rng)
    light = _log_uniform(0.12, 0.8, rng) + _log_uniform(0.4, 2.2, rng) * pool
    lit = cv2.multiply(crop, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    return lit, min(middle(light), 1) * (1 - middle(lit[..., 1] > 250))


def _infrared(crop: Array, rng: np.random.Generator) -> Array:
    """Grey, but not the eye's grey: paints and plants have other brightnesses there."""
    weights = rng.dirichlet([1, 1, 1]) * 1.6 - 0.2
    curve = np.interp(range(256), [0, 60, 130, 255], np.sort(rng.normal([0, 60, 130, 240], 22)))
    grey = cv2.transform(crop, np.tile(weights, (3, 1)))
    return cv2.LUT(grey, np.clip(curve, 0, 255).astype(np.uint8))


def _coloured(crop: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Sodium lamps, which leave one colour, or any other cast."""
    tint = np.exp(rng.normal(0, 0.35, 3))
    if rng.random() < 0.6:
        tint = rng.uniform((1, 0.5, 0.03), (1, 0.85, 0.5))
    tint, colour_left = tint / tint.max(), rng.choice([0, 0.3, 1])
    mix = colour_left * np.eye(3) + (1 - colour_left) * np.array([0.45, 0.45, 0.1])
    return cv2.transform(crop, tint[:, None] * mix), float(tint.mean())


def _fog(crop: Array, clearness: float, rng: np.random.Generator) -> tuple[Array, float]:
    """Fog, or the haze of a dirty lens."""
    patches = rng.uniform(0, 0.25) * lighting.blotches(len(crop), int(rng.integers(2, 4)), rng)
    clear = np.minimum(clearness * np.exp(patches), 1)
    colour = rng.uniform(50, 235) * np.exp(rng.normal(0, 0.05, 3))
    return _veiled(crop, colour, clear), middle(clear)


def _glare(crop: Array, rng: np.random.Generator) -> tuple[Array, float]:
    bloom = rng.uniform(0.4, 1.7) * _spot(len(crop), _log_uniform(0.08, 1.2, rng), rng)
    clear = np.clip(1 - bloom, 0, 1)
    return _veiled(crop, rng.uniform((245, 225, 170), 275), clear), middle(clear)


def lit(crop: Array, rng: np.random.Generator, severe: bool) -> tuple[Array, float]:
    """The crop in other light and air, and the share of its contrast that is left."""
    left = 1.0
    if rng.random() < 0.3:
        crop = _infrared(crop, rng)
    if rng.random() < 0.3:
        crop, share = _lamplit(crop, rng)
        left *= share
    if rng.random() < 0.25:
        crop, share = _coloured(crop, rng)
        left *= share
    if rng.random() < 0.2:
        crop, share = _glare(crop, rng)
        left *= share
    if severe:
        share = _log_uniform(0.008, 0.15, rng)
    else:
        share = _log_uniform(0.12, 0.8, rng) if rng.random() < 0.55 else 1
    kind = rng.random()
    if kind < 0.65:
        crop, share = _fog(crop, share, rng)
    elif severe and kind < 0.85:
        crop = cv2.convertScaleAbs(crop, alpha=_log_uniform(1, 4, rng), beta=rng.uniform(90, 220))
        share = 1 - middle(crop[..., 1] > 250) ** 0.5
    else:
        crop = cv2.convertScaleAbs(crop, alpha=share)
    return crop, left * share


def filmed(crop: Array, contrast: float, rng: np.random.Generator) -> tuple[Array, float]:
    """The crop from a poorer camera, and how far a car would stand out from its noise."""
    side = len(crop)
    if rng.random() < 0.12:  # sharpened, as many cameras do
        amount = rng.uniform(0.5, 2)
        crop = cv2.addWeighted(crop, 1 + amount, lighting.blurred(crop, 1.2), -amount, 0)
    size = np.array([side, side])
    if rng.random() < 0.5:
        size = np.minimum(side * rng.uniform(0.35, 1) * rng.uniform(0.75, 1.3, 2), side).astype(int)
        crop = cv2.resize(lighting.blurred(crop, 0.4 * side / size.mean()), size.tolist())
    coarseness, noise = side / float(size.mean()), 0.0
    if rng.random() < 0.55:
        sigma = _log_uniform(0.7, 10 if rng.random() < 0.9 else 40, rng)
        grain = rng.standard_normal((*crop.shape[:2], rng.choice([1, 1, 3])), np.float32)
        crop = np.clip(crop + sigma * grain + 0.5, 0, 255).astype(np.uint8)
        noise = 0.33 * sigma * coarseness  # a car covers many pixels, which average it out
    if rng.random() < 0.5:
        quality = int(rng.integers(25, 95))
        crop = lighting.compressed(crop, quality)
        noise = float(np.hypot(noise, 40 / quality * coarseness))
    signal_to_noise = _CAR_CONTRAST * contrast / float(np.hypot(noise, _ROUNDING_NOISE))
    return cv2.resize(crop, (side, side)), signal_to_noise
