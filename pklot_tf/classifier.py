"""An exported occupancy model, ready to run without TensorFlow."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from parksight_core.litert import BUNDLED, LiteModel, model_location
from pklot_tf import STATES, TASK

BUNDLED_RUN = Path(__file__).parent / "bundled"
_BATCH = 5
_DOUBTFUL_WITHIN = 0.3


def card_for(rule: CropRule, cameras: list[str], int8: bool = False) -> dict[str, Any]:
    return {
        "task": TASK,
        "input_size": rule.size,
        "crop": asdict(rule),
        "outputs": list(STATES),
        "cameras": cameras,
        "int8": int8,
    }


@dataclass(frozen=True)
class Classifier:
    """`network` maps crops to both states' probabilities; `card` says how to cut the crops."""

    network: Callable[[Array], Array]
    card: Mapping[str, Any]

    @classmethod
    def load(cls, model: str | Path = BUNDLED, threads: int | None = None) -> "Classifier":
        network = LiteModel(model_location(model, BUNDLED_RUN), TASK, _BATCH, threads)
        return cls(network, network.card)

    @property
    def rule(self) -> CropRule:
        return CropRule(**self.card["crop"])

    def __call__(self, crops: Array) -> Array:
        """Each crop's probability of being occupied."""
        probabilities = self.network(crops)[:, 1]
        doubtful = np.abs(probabilities - 0.5) < _DOUBTFUL_WITHIN
        # The paper's models are run as the paper ran them; ours gets a second look, mirrored.
        if self.card["crop"]["annotation"] == "context" and doubtful.any():
            probabilities[doubtful] += self.network(crops[doubtful, :, ::-1])[:, 1]
            probabilities[doubtful] /= 2
        return probabilities
