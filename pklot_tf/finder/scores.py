"""How well proposed spaces match labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from pklot_tf.finder.proposals import Proposals

_COUNTED_WITHIN = 1.5
FALSE, NOT_COUNTED = -1, -2


@dataclass(frozen=True, eq=False)
class Matching:
    """For each proposal, its score and the index of its true space, FALSE or NOT_COUNTED."""

    scores: Array
    partners: Array
    true_spaces: int


def _inside(truth: Array, centres: Array) -> Array:
    return np.array([geometry.contains(quad, centres) for quad in truth]).reshape(len(truth), -1).T


def _one_to_one(found: Proposals, truth: Array, fits: Array) -> Matching:
    """The best scored proposal chooses first, and takes the free space that it fits best.

    Datasets leave real spaces unlabelled, so a proposal far from every label is not counted.
    """
    counted = _inside(geometry.grown(truth, _COUNTED_WITHIN), found.centres).any(axis=1)
    partners, free = np.where(counted, FALSE, NOT_COUNTED), np.ones(len(truth), bool)
    for index in np.argsort(-found.scores, kind="stable"):
        if (choices := fits[index] * free).any():
            partners[index] = choices.argmax()
            free[partners[index]] = False
    return Matching(found.scores, partners, len(truth))


def match_centres(found: Proposals, truth: Array) -> Matching:
    """A proposal matches one true space, if its centre lies inside it."""
    distances = np.linalg.norm(found.centres[:, None] - truth.mean(axis=1), axis=-1)
    return _one_to_one(found, truth, _inside(truth, found.centres) / (1 + distances))


def match_overlaps(found: Proposals, truth: Array, least: float) -> Matching:
    """A proposal matches one true space, if their intersection over union is at least `least`."""
    overlaps = np.zeros((len(found), len(truth)))
    areas = np.abs(geometry.signed_area(truth))
    for row, column in np.argwhere(_inside(geometry.grown(truth, 3), found.centres)):
        shared = geometry.overlap_area(found.quads[row], truth[column])
        overlaps[row, column] = shared / (found.sizes[row] ** 2 + areas[column] - shared)
    return _one_to_one(found, truth, overlaps * (overlaps >= least))


def summary(matchings: Sequence[Matching]) -> dict[str, float]:
    """Precision, recall, F1 and average precision, over all the views together."""
    scores = np.concatenate([matching.scores for matching in matchings])
    partners = np.concatenate([matching.partners for matching in matchings])[np.argsort(-scores)]
    right = partners[partners != NOT_COUNTED] >= 0
    true_spaces = sum(matching.true_spaces for matching in matchings)
    precisions = np.cumsum(right) / np.arange(1, len(right) + 1)
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    return {
        "precision": float(right.sum() / max(len(right), 1)),
        "recall": float(right.sum() / true_spaces),
        "f1": float(2 * right.sum() / (len(right) + true_spaces)),
        "average_precision": float(best_from_here[right].sum() / true_spaces),
    }
