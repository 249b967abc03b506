"""Take a sample of one space from a frame that has been read."""

from dataclasses import replace

import numpy as np

from parksight.live.readings import Reading
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError
from parksight_core.lots import SQUARE_SIZE, Lot
from pklot_tf import STATES
from pklot_tf.adapt.cutouts import Cutout
from pklot_tf.adapt.samples import Sample

_LEAST_IN_VIEW = 0.25


def sample_of(lot: Lot, image: Array, reading: Reading, index: int, seconds: float) -> Sample:
    if reading.appearances is None:
        raise ParksightError(reading.problem or "the picture cannot be read just now")
    outline = reading.outlines[index]
    if geometry.visible_share(outline[None], size_of(image))[0] < _LEAST_IN_VIEW:
        raise ParksightError(f"space {lot.ids[index]} is out of view")
    scale = np.sqrt(abs(geometry.signed_area(outline) / geometry.signed_area(lot.outlines[index])))
    return Sample(
        space=lot.identities[index],
        time=seconds,
        cutout=Cutout.from_frame(image, outline, (lot.square_size or SQUARE_SIZE) * float(scale)),
        appearance=reading.appearances[index].copy(),
        guess=round(float(reading.probabilities[index]), 4),
    )


def correction_of(
    lot: Lot, image: Array, reading: Reading, space: str, state: str, seconds: float
) -> Sample:
    """`space` is a space's id, as users see it."""
    if state not in STATES:
        raise ParksightError(f"the state is {state!r}, not empty or occupied")
    if space not in lot.ids:
        raise ParksightError(f"the lot has no space {space!r}")
    return replace(sample_of(lot, image, reading, lot.ids.index(space), seconds), state=state)
