"""An exported occupancy model, ready to run without TensorFlow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from parksight_core.arrays import Array
from parksight_core.cards import Card
from parksight_core.crops import CropRule
from parksight_core.litert import BUNDLED, LiteModel, model_location
from pklot_tf import STATES, TASK

BUNDLED_RUN = Path(__file__).parent / "bundled"
_BATCH = 5
_DOUBTFUL_WITHIN = 0.3


@dataclass(frozen=True, kw_only=True)
class OccupancyCard(Card):
    """With `mirror_doubtful`, a doubtful crop is also run mirrored, and the two are averaged."""

    task = TASK
    input_name = "crops"

    crop: CropRule
    cameras: list[str]
    mirror_doubtful: bool = False

    @classmethod
    def of(cls, crop: CropRule, cameras: list[str], **options: Any) -> Self:
        return cls(
            input_size=crop.size, outputs=list(STATES), crop=crop, cameras=cameras, **options
        )

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        crop = CropRule(**document["crop"])
        # Cards from 0.1.0 lack this key; their context models were the ones run mirrored.
        implied = {"mirror_doubtful": crop.annotation == "context"}
        return super().from_json({**implied, **document, "crop": crop})


@dataclass(frozen=True)
class Classifier:
    """`network` maps crops to both states' probabilities; `card` says how to cut the crops."""

    network: Callable[[Array], Array]
    card: OccupancyCard

    @classmethod
    def load(cls, model: str | Path = BUNDLED, threads: int | None = None) -> "Classifier":
        network = LiteModel(model_location(model, BUNDLED_RUN), OccupancyCard, _BATCH, threads)
        return cls(network, network.card)

    @property
    def rule(self) -> CropRule:
        return self.card.crop

    def __call__(self, crops: Array) -> Array:
        """Each crop's probability of being occupied."""
        probabilities = self.network(crops)[:, 1]
        doubtful = np.abs(probabilities - 0.5) < _DOUBTFUL_WITHIN
        if self.card.mirror_doubtful and doubtful.any():
            probabilities[doubtful] += self.network(crops[doubtful, :, ::-1])[:, 1]
            probabilities[doubtful] /= 2
        return probabilities
