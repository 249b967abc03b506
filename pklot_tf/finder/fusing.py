"""From what the finder proposes in one or more frames of a view to that view's spaces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from pklot_tf.finder import rows
from pklot_tf.finder.proposals import (
    LIKELY,
    SURE,
    Proposals,
    agreement,
    gathered,
    without_overlaps,
)

T = TypeVar("T")
_LEAST_VISIBLE = 0.6
_BUSIEST_SHARE = 0.2
_DWARFED_BY, _COMPARED_WITHIN = 3, 6  # in sizes of a space
_LEAST_IN_A_ROW = 0.15
_ALONE, _ROW_GAIN = 0.85, 0.6


def spread(frames: Sequence[T], most: int) -> list[T]:
    """At most `most` of the frames, evenly from first to last."""
    places = np.linspace(0, len(frames) - 1, min(len(frames), most)).round().astype(int)
    return [frames[place] for place in places]


def evidence(frame: Proposals) -> float:
    """About how many spaces a frame shows clearly."""
    return float(np.minimum(frame.scores[frame.scores > LIKELY], 1).sum())


def _sightings(places: Proposals, frame: Proposals) -> tuple[Array, Array]:
    """How strongly a frame shows a space at each place, and how strongly an occupied one."""
    if not len(frame) or not len(places):
        return np.zeros(len(places)), np.zeros(len(places))
    members = frame.nearest(places.centres, 3)
    scores = agreement(places, frame, members) * np.minimum(frame.scores[members], 1)
    return scores.max(axis=1), (scores * frame.occupied[members]).max(axis=1)


def _fused(frames: Sequence[Proposals]) -> Proposals:
    """A space shows in most frames, or holds a vehicle in several.

    A passing car is in one frame only, and a mark on a tree comes and goes with the light.
    """
    weights = np.array([evidence(frame) + 1 for frame in frames])
    weights /= weights.sum()
    places = gathered(
        Proposals.joined(
            replace(frame, scores=frame.scores**2 * weight / _BUSIEST_SHARE)
            for frame, weight in zip(frames, weights, strict=True)
        )
    )
    seen, parked = np.array([_sightings(places, frame) for frame in frames]).swapaxes(0, 1)
    busiest = max(round(_BUSIEST_SHARE * len(frames)), 2)
    # The best frame is left out, so that one passing car counts for nothing.
    often_parked = np.sort(parked, axis=0)[-busiest - 1 : -1].mean(axis=0)
    return without_overlaps(replace(places, scores=np.maximum(weights @ seen, often_parked)))


def _dwarfed(spaces: Proposals) -> Array:
    """Which spaces are far smaller than a parked car beside or behind them.

    Perspective makes only further things smaller, so those are slush, gravel or parts of cars.
    """
    cars = spaces[(spaces.scores >= SURE) & (spaces.occupied > 0.5)]
    offsets = spaces.centres[:, None] - cars.centres
    close = np.linalg.norm(offsets, axis=-1) < _COMPARED_WITHIN * cars.sizes
    no_further = offsets[..., 1] > -cars.sizes
    return (close & no_further & (cars.sizes > _DWARFED_BY * spaces.sizes[:, None])).any(axis=1)


def settled(frames: Sequence[Proposals], size_wh: Size) -> Proposals:
    """The spaces of one view, evened out and in reading order; none if it shows no car park."""
    spaces = _fused(frames) if len(frames) > 1 else Proposals.joined(frames)
    spaces = spaces[spaces.scores > _LEAST_IN_A_ROW]
    spaces = spaces[~_dwarfed(spaces)]
    support = rows.row_support(spaces, rows.find_rows(spaces))
    scores = np.minimum(spaces.scores * (_ALONE + _ROW_GAIN * support), 1)
    spaces = replace(spaces, scores=scores)[scores > LIKELY]
    spaces = rows.evened(spaces, rows.find_rows(spaces))
    spaces = spaces[geometry.visible_share(spaces.quads, size_wh) >= _LEAST_VISIBLE]
    if not (spaces.scores >= SURE).any():
        return spaces[:0]
    return spaces[rows.reading_order(spaces)]
