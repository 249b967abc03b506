"""Proposed spaces, and how many weak votes for the same space become one proposal."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from pklot_tf.finder import maps

LIKELY = 0.3
"""The least score of a space that is worth proposing."""
SURE = 0.55
"""A proposal below this score is doubtful."""

_EXACT_KD_TREE = 4  # FLANN_INDEX_KDTREE_SINGLE
_FAINTEST = 0.08
_NEAREST_VOTES = 40
_SAME_PLACE = (0.55, 1.0)  # votes count fully within the first of these, in a space's own units
_SAME_RADIUS = (0.35, 0.7)  # and the same for the logarithm of the ratio of radii
_MOST_OVERLAP = 0.4


@dataclass(frozen=True, eq=False)
class Proposals:
    """Spaces in a picture's pixels, each with a score and its probability of being occupied.

    `shapes` are as in `maps.encode_shapes`.
    """

    centres: Array
    shapes: Array
    scores: Array
    occupied: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Array | slice) -> "Proposals":
        return Proposals(*(getattr(self, column.name)[which] for column in fields(self)))

    @classmethod
    def of(cls, quads: Array, scores: Array, occupied: Array) -> "Proposals":
        return cls(quads.mean(axis=1), maps.encode_shapes(quads), scores, occupied)

    @classmethod
    def joined(cls, parts: Iterable["Proposals"]) -> "Proposals":
        parts = [cls.of(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0)), *parts]
        return cls(*(np.concatenate([getattr(p, c.name) for p in parts]) for c in fields(cls)))

    @cached_property
    def quads(self) -> Array:
        return maps.decode_shapes(self.centres, self.shapes)

    @cached_property
    def sizes(self) -> Array:
        return maps.sizes_of(self.quads)

    @cached_property
    def working_sizes(self) -> Array:
        return maps.working_sizes(self.quads)

    @property
    def doubtful(self) -> Array:
        return self.scores < SURE

    def moved(self, matrix: Array) -> "Proposals":
        return Proposals.of(geometry.transform(matrix, self.quads), self.scores, self.occupied)

    def nearest(self, points: Array, count: int) -> Array:
        """For each point, the indices of up to `count` nearest proposals, nearest first."""
        count = min(count, len(self))
        if not len(points):
            return np.zeros((0, count), int)
        tree = cv2.flann.Index(self.centres.astype(np.float32), {"algorithm": _EXACT_KD_TREE})
        return tree.knnSearch(points.astype(np.float32), count, params={})[0]

    def averaged(self, members: Array, weights: Array) -> "Proposals":
        """One proposal for each row of indices: their weighted mean, scored by the weights' sum."""
        totals = weights.sum(axis=1)
        shares = weights / np.maximum(totals, 1e-9)[:, None]
        centres, shapes, occupied = (
            np.einsum("nk,nk...->n...", shares, column[members])
            for column in (self.centres, self.shapes, self.occupied)
        )
        return Proposals(centres, shapes, totals, occupied)


def agreement(spaces: Proposals, votes: Proposals, members: Array) -> Array:
    """From 0 to 1, how far each vote in a space's row of `members` is for that very space."""
    distances = maps.own_distances(spaces.quads, votes.centres[members])
    ratios = np.abs(votes.shapes[members, 0] - spaces.shapes[:, :1])
    return np.interp(distances, _SAME_PLACE, (1, 0)) * np.interp(ratios, _SAME_RADIUS, (1, 0))


def _pooled(votes: Proposals) -> Proposals:
    """Add up the votes that are nearly the same, so that there are far fewer."""
    octaves = np.round(np.log2(votes.sizes) * 1.5)
    cells = np.floor(votes.centres / (2 ** (octaves / 1.5) / 4)[:, None])
    keys = (octaves * 2**16 + cells[:, 0]) * 2**16 + cells[:, 1]
    pool = np.unique(keys, return_inverse=True)[1]
    totals = np.bincount(pool, votes.scores)
    columns = np.column_stack([votes.occupied, votes.centres, votes.shapes]).T
    means = np.column_stack([np.bincount(pool, c * votes.scores) / totals for c in columns])
    return Proposals(means[:, 1:3], means[:, 3:], totals, means[:, 0])


def gathered(votes: Proposals) -> Proposals:
    """Each place that votes agree on, scored by their sum. Places may still overlap."""
    if not len(votes):
        return votes
    votes = _pooled(votes)
    places = votes[votes.scores > _FAINTEST / 4]
    members = votes.nearest(places.centres, _NEAREST_VOTES)
    for _ in range(3):  # mean shift
        weights = agreement(places, votes, members) * votes.scores[members]
        places = votes.averaged(members, weights)
    return places[places.scores > _FAINTEST]


def without_overlaps(proposals: Proposals) -> Proposals:
    """Best first, without those that lie largely on better ones or hold much of a better one."""
    proposals = proposals[np.argsort(-proposals.scores, kind="stable")]
    quads, areas = proposals.quads.astype(np.float32), proposals.sizes**2
    lows, highs = quads.min(axis=1), quads.max(axis=1)
    covered, kept = np.zeros(len(quads)), []
    for index in range(len(quads)):
        if covered[index] > _MOST_OVERLAP:
            continue
        kept.append(index)
        touching = ((lows < highs[index]) & (highs > lows[index])).all(axis=1)
        for other in np.flatnonzero(touching & (covered <= _MOST_OVERLAP)):
            if other > index:
                shared = geometry.overlap_area(quads[index], quads[other])
                covered[other] += shared / min(areas[index], areas[other])
    return proposals[np.array(kept, int)]
