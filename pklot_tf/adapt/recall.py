"""A correction is a memory: it sways its own space's answer by how much the space looks like it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from pklot_tf.adapt.samples import Sample
from pklot_tf.classifier import Classifier

# How far the nearest correction moves the model's log-odds, by their similarity. A loose likeness
# only tips a doubtful answer, so a tree that stands in both pictures cannot hold the space.
_SIMILARITY = (0.45, 0.8, 0.92)
_EVIDENCE = (0.0, 2.5, 9.0)
_SUREST = 0.99
_HOLDS_FROM = 0.88
_SAME_PICTURE = 0.97
_GRID = 8
_FOCUS = 0.4  # in the space's own widths: its neighbours come and go, and must count for little


@dataclass(frozen=True, eq=False)
class _SpaceMemory:
    """`signs` are 1 for occupied and -1 for empty."""

    corrections: list[Sample]
    descriptors: Array
    signs: Array


class Recall:
    """The corrections of one lot's spaces, as one model sees them."""

    def __init__(self, classifier: Classifier, identities: Sequence[str]) -> None:
        self._classifier = classifier
        self._index_of = {identity: index for index, identity in enumerate(identities)}
        self._described: dict[str, Array] = {}
        self._memories: dict[int, _SpaceMemory] = {}
        offsets = ((np.arange(_GRID) + 0.5) / _GRID - 0.5) * classifier.rule.context
        across = np.exp(-0.5 * (offsets / _FOCUS) ** 2)
        self._weights = np.outer(across, across).reshape(-1, 1).astype(np.float32)

    def update(self, corrections: Sequence[Sample]) -> list[int]:
        """Take these, oldest first, in place of the earlier ones. Gives the spaces that differ."""
        own = [correction for correction in corrections if correction.space in self._index_of]
        self._describe(own)
        by_space: dict[int, list[Sample]] = {}
        for correction in own:
            if correction.id in self._described:
                by_space.setdefault(self._index_of[correction.space], []).append(correction)
        earlier = {index: memory.corrections for index, memory in self._memories.items()}
        self._memories = {index: self._memory_of(group) for index, group in by_space.items()}
        now = {index: memory.corrections for index, memory in self._memories.items()}
        return [
            index for index in earlier.keys() | now.keys() if earlier.get(index) != now.get(index)
        ]

    def _describe(self, corrections: Sequence[Sample]) -> None:
        crops = {}
        for correction in corrections:
            try:
                if correction.id not in self._described:
                    crops[correction.id] = correction.cutout.crop(self._classifier.rule)
            except ParksightError as error:
                log.warning("skipped the correction %s: %s", correction.id, error)
        if crops:
            descriptors = self._classifier.describe(np.array(list(crops.values())))
            self._described |= dict(zip(crops, self._focused(descriptors), strict=True))

    def _focused(self, descriptors: Array) -> Array:
        cells = descriptors.reshape(len(descriptors), _GRID * _GRID, -1) * self._weights
        flat = cells.reshape(len(descriptors), -1)
        return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)

    def _memory_of(self, corrections: list[Sample]) -> _SpaceMemory:
        """Of two answers for one picture, the later stands: the person changed their mind."""
        descriptors = np.array([self._described[correction.id] for correction in corrections])
        signs = np.array([1 if each.state == "occupied" else -1 for each in corrections])
        clashes = (descriptors @ descriptors.T >= _SAME_PICTURE) & (signs[:, None] != signs)
        kept = np.flatnonzero(~np.triu(clashes).any(axis=1))
        return _SpaceMemory([corrections[i] for i in kept], descriptors[kept], signs[kept])

    def judge(self, crops: Array, spaces: Array, without_origin: str = "") -> tuple[Array, Array]:
        """For the crops of these spaces, the probabilities of being occupied and of being unseen.

        `without_origin` leaves out one frame's corrections, to test how the others do on it.
        """
        memories = self._memories  # other threads may judge while `update` replaces it
        rows = [row for row, space in enumerate(spaces.tolist()) if space in memories]
        judgement = self._classifier.judge(crops, describe=bool(rows))
        occupied, unseen = judgement.occupied.astype(float), judgement.unseen.copy()
        if not rows:
            return occupied, unseen
        for row, descriptor in zip(rows, self._focused(judgement.descriptors[rows]), strict=True):
            memory = memories[spaces[row]]
            similarities = memory.descriptors @ descriptor
            if without_origin:
                similarities[[each.origin == without_origin for each in memory.corrections]] = -1
            nearest = similarities.argmax()
            evidence = np.interp(similarities[nearest], _SIMILARITY, _EVIDENCE)
            if evidence:
                chance = min(max(occupied[row], 1 - _SUREST), _SUREST)
                odds = chance / (1 - chance) * np.exp(memory.signs[nearest] * evidence)
                occupied[row] = odds / (1 + odds)
            if similarities[nearest] >= _HOLDS_FROM:  # a person could see it
                unseen[row] = 0
        return occupied, unseen
