"""An exported occupancy model, ready to run without TensorFlow."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.cards import Card
from parksight_core.crops import CropRule
from parksight_core.images import resize
from parksight_core.litert import BUNDLED, LiteModel, model_location
from parksight_core.runs import LITERT_FILE
from pklot_tf import STATES, TASK

BUNDLED_RUN = Path(__file__).parent / "bundled"
OUTPUTS = (*STATES, "unseen")
_BATCH = 5
_SURE = 0.8
_EVIDENCE_FOR_EMPTY = 4  # a space is seen to be empty if that is this much likelier than unseen


@dataclass(frozen=True, kw_only=True)
class OccupancyCard(Card):
    """With `mirror_doubtful`, a doubtful crop is also run mirrored, and the two are averaged."""

    task = TASK
    input_name = "crops"

    crop: CropRule
    cameras: list[str]
    mirror_doubtful: bool = False

    @property
    def tells_unseen(self) -> bool:
        return self.outputs == list(OUTPUTS)

    @classmethod
    def of(cls, crop: CropRule, cameras: list[str], **options: Any) -> Self:
        options.setdefault("outputs", list(STATES))
        return cls(input_size=crop.size, crop=crop, cameras=cameras, **options)

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        crop = CropRule(**document["crop"])
        # Cards from 0.1.0 lack this key; their context models were the ones run mirrored.
        implied = {"mirror_doubtful": crop.annotation == "context"}
        return super().from_json({**implied, **document, "crop": crop})


def occupied_if_seen(outputs: Array) -> Array:
    """One half where the network leaves nothing for either state."""
    return (outputs[:, 1] + 1e-9) / (outputs[:, 0] + outputs[:, 1] + 2e-9)


@dataclass(frozen=True, eq=False)
class Judgement:
    """For each crop, P(occupied) given that its space can be seen, and P(it cannot be seen).

    `descriptors` has a row of unit length for each crop, if they were asked for, and else none.
    """

    occupied: Array
    unseen: Array
    descriptors: Array


@dataclass(frozen=True)
class Classifier:
    """`network` maps crops to the probabilities of `card.outputs`. Threads may share it."""

    network: Callable[[Array], Array]
    card: OccupancyCard
    file: Path | None = None

    @classmethod
    def load(cls, model: str | Path = BUNDLED, threads: int | None = None) -> "Classifier":
        path = model_location(model, BUNDLED_RUN)
        network = LiteModel(path, OccupancyCard, _BATCH, threads)
        return cls(network, network.card, path / LITERT_FILE if path.is_dir() else path)

    @property
    def rule(self) -> CropRule:
        return self.card.crop

    def __call__(self, crops: Array) -> Array:
        """Each crop's probability of being occupied."""
        return self.judge(crops).occupied

    def judge(self, crops: Array, describe: bool = False) -> Judgement:
        if describe and self.card.features and isinstance(self.network, LiteModel):
            outputs, features = self.network.run(crops, 2)
            descriptors = _descriptors(features)
        else:
            outputs = self.network(crops)
            descriptors = self.describe(crops) if describe else np.zeros((0, 0), np.float32)
        doubtful = outputs.max(axis=1) < _SURE
        if self.card.mirror_doubtful and doubtful.any():
            outputs[doubtful] += self.network(crops[doubtful, :, ::-1])
            outputs[doubtful] /= 2
        seen, unseen = (
            outputs[:, 0] / _EVIDENCE_FOR_EMPTY + outputs[:, 1],
            outputs[:, 2:].sum(axis=1),
        )
        return Judgement(occupied_if_seen(outputs), unseen / (seen + unseen), descriptors)

    def describe(self, crops: Array) -> Array:
        """What each crop looks like, so that `a @ b.T` is high for the same car or ground."""
        if self.card.features and isinstance(self.network, LiteModel):
            return _descriptors(self.network.run(crops, 2)[1])
        side = bundled_classifier().rule.size
        # A tight crop of bare ground is mostly grain, which differs in every picture of it.
        smooth = (cv2.GaussianBlur(crop, (0, 0), len(crop) / 24) for crop in crops)
        resized = np.array([resize(crop, (side, side)) for crop in smooth], np.uint8)
        return bundled_classifier().describe(resized.reshape(-1, side, side, 3))


@cache
def bundled_classifier() -> Classifier:
    return Classifier.load(BUNDLED)


def _descriptors(features: Array) -> Array:
    """Centring each channel leaves where things are, and takes out most of the light."""
    centred = features - features.mean(axis=(1, 2), keepdims=True)
    flat = centred.reshape(len(features), math.prod(features.shape[1:]))
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6)
