"""Fine-tuning from fixed starting weights, as often as wanted, with one traced graph."""

from collections.abc import Iterable, Sequence
from typing import Any

from parksight_core.arrays import Array
from parksight_core.learning import fitting

GUARD_KEEPS = 0.5
"""The guard against forgetting: a guarded model keeps only this share of each weight's change."""


def blended(base: Sequence[Array], tuned: Sequence[Sequence[Array]], keep: float) -> list[Array]:
    """Weights `keep` of the way from `base` to the mean of the `tuned` models."""
    return [
        old + keep * (sum(new) / len(new) - old) for old, *new in zip(base, *tuned, strict=True)
    ]


class Tuner:
    """Build it inside `strategy().scope()`. Normalisation statistics are never changed."""

    def __init__(self, model: Any, optimizer: Any, loss: fitting.Loss) -> None:
        self.model = model
        self.base = model.get_weights()
        self.predict = fitting.predictor(model)
        self._trainer = fitting.Trainer(model, optimizer, loss, frozen_statistics=True)
        self._start = [variable.numpy() for variable in self._trainer.variables]

    def tune(self, epochs: Iterable[tuple[float, Any]]) -> None:
        """Start again from the base model, and train on each (rate, batches) in turn."""
        fitting.assign(self._trainer.variables, self._start)
        for rate, batches in epochs:
            self._trainer.optimizer.learning_rate = rate
            self._trainer.train(batches)

    def guard(self, keep: float = GUARD_KEEPS) -> None:
        """Take the tuned weights part of the way back to the base model's."""
        self.model.set_weights(blended(self.base, [self.model.get_weights()], keep))
