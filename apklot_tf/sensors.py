"""From a sensor's raw bands to a picture like those that the model was trained on."""

import numpy as np

from parksight_core.arrays import Array

_GLINT = 4  # roofs and windscreens can be this many times brighter than all else, and more
_PERCENTILES, _LEVELS = (1, 98), (25, 215)
_SAMPLE_SIDE = 500


def _sample(bands: Array, valid: Array) -> Array:
    step = max(max(valid.shape) // _SAMPLE_SIDE, 1)
    return bands[::step, ::step][valid[::step, ::step]].astype(np.float32)


def to_8_bits(bands: Array, valid: Array | None = None) -> Array:
    """Stretch each band over its own range. Fill, and what is not `valid`, becomes black."""
    if bands.dtype == np.uint8:
        return bands if valid is None else bands * valid[..., None]
    is_fill = (bands <= 0).all(axis=-1) | ~np.isfinite(bands).all(axis=-1)
    if bands.dtype.kind in "iu":
        is_fill |= (bands == np.iinfo(bands.dtype).max).all(axis=-1)
    ground = np.asarray(~is_fill if valid is None else valid & ~is_fill)
    picture = np.zeros(bands.shape, np.uint8)
    if len(sample := _sample(bands, ground)):
        brightness = sample.max(axis=1)
        sample = sample[brightness <= _GLINT * np.percentile(brightness, 95)]
        for band, (low, high) in enumerate(np.percentile(sample, _PERCENTILES, axis=0).T):
            gain = (_LEVELS[1] - _LEVELS[0]) / max(high - low, 1e-9)
            levels = (bands[..., band].astype(np.float32) - low) * gain + _LEVELS[0]
            picture[..., band] = np.where(ground, levels, 0).clip(0, 255)
    return picture


def in_rgb_order(picture: Array) -> Array:
    """For untagged bands, which some satellites store as B, G, R, NIR and others as R, G, B, NIR.

    Plants tell which: they reflect least in the blue.
    """
    first, green, third = _sample(picture, np.ones(picture.shape[:2], bool)).T
    greenness = green - (first + third) / 2
    plants = greenness >= np.percentile(greenness, 95)
    is_bgr = np.mean(third[plants] - first[plants]) > 0
    return np.ascontiguousarray(picture[..., ::-1]) if is_bgr else picture
