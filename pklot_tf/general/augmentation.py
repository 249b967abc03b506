"""What a day does to a crop, and whether a person could still read the space afterwards."""

from collections.abc import Sequence

import numpy as np

from parksight_core.arrays import Array
from parksight_core.learning import lighting
from pklot_tf.general import obstructions, weather

_CONDITIONS = {"ordinary": 0.66, "poor": 0.24, "severe": 0.05, "covered": 0.05}
# Where a space starts to be unreadable, and where it is wholly so: for an empty one, then for a
# taken one. Part of a car proves that a space is taken, but part of the ground proves nothing.
_HIDDEN_SHARE = ((0.45, 0.75), (0.65, 0.9))
_SIGNAL_TO_NOISE = ((5.5, 2.8), (4.4, 2.2))
_BLUR = ((0.045, 0.075), (0.06, 0.1))  # in crop widths


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0), 1)


def spoilt(
    crop: Array,
    label: int,
    rng: np.random.Generator,
    foliage: Sequence[Array] = (),
    contrast: float = 1,
    outside: Array | None = None,
) -> tuple[Array, float]:
    """The crop in random conditions, and from 0 to 1 how unreadable they make its space.

    `contrast` is what the picture had to begin with, and `outside` marks pixels beyond its edge.
    """
    side, draw = len(crop), rng.random(7)
    condition = rng.choice(list(_CONDITIONS), p=list(_CONDITIONS.values()))
    hidden, blur, signal_to_noise = np.zeros((side, side), np.float32), 0.0, np.inf
    if draw[0] < 0.05:
        crop = weather.with_snow(crop, rng)
    if draw[1] < 0.22:
        crop = lighting.with_shadow(crop, rng)
    if draw[2] < 0.1:
        crop, hidden = obstructions.twigs(crop, rng)
    elif draw[2] < 0.3:
        crop, hidden = obstructions.leaves(crop, rng, foliage)
    crop = lighting.recoloured(crop, rng, grey=0.2, dark=0)
    if condition == "ordinary":
        crop = lighting.degraded(crop, rng, 0.4)
    else:
        if condition == "covered":
            obstruct = obstructions.lens_cover if draw[3] < 0.95 else obstructions.smear
            crop, cover = obstruct(crop, rng)
            hidden = np.maximum(hidden, cover)
        elif draw[3] < 0.2:
            crop, cover = obstructions.drops(crop, rng)
            hidden = np.maximum(hidden, cover)
        out_of_focus = condition == "severe" and draw[4] < 0.3
        if out_of_focus or draw[4] > 0.8:
            blur = rng.uniform(0.05, 0.22) if out_of_focus else rng.uniform(0.01, 0.045)
            crop = lighting.blurred(crop, blur * side)
        if condition != "covered" or draw[5] < 0.3:
            crop, left = weather.lit(crop, rng, condition == "severe" and not out_of_focus)
            contrast *= left
        if draw[6] < (0.4 if condition == "severe" else 0.2):
            crop = weather.with_specks(crop, rng)
        crop, signal_to_noise = weather.filmed(crop, contrast * (1 - min(6 * blur, 0.5)), rng)
    if outside is not None:
        crop[outside], hidden = 0, np.maximum(hidden, outside)
    return crop, max(
        _ramp(weather.middle(hidden), _HIDDEN_SHARE[label]),
        _ramp(signal_to_noise, _SIGNAL_TO_NOISE[label]),
        _ramp(blur, _BLUR[label]),
    )


def calibration_crops(crops: Array, seed: int) -> Array:
    """Varied, so that int8 ranges also cover the nights and storms that these crops lack."""
    rng = np.random.default_rng(seed)
    return np.stack([spoilt(crop, 0, rng)[0] for crop in crops[rng.integers(len(crops), size=256)]])
