"""Fine-tuning from fixed starting weights, as often as wanted, with one traced graph."""

from collections.abc import Iterable
from typing import Any

from parksight_core.learning import checkpoints, fitting
from pklot_tf.classifier import OccupancyCard

GUARD_KEEPS = 0.5
"""The guard against forgetting: a guarded model keeps only this share of each weight's change."""


class Tuner:
    """Build it inside `strategy().scope()`. Normalisation statistics are never changed."""

    def __init__(self, model: Any, card: OccupancyCard, optimizer: Any, loss: fitting.Loss) -> None:
        self.model, self.card = model, card
        self.base = model.get_weights()
        self.predict = fitting.predictor(model)
        self._trainer = fitting.Trainer(model, optimizer, loss, frozen_statistics=True)
        self._start = [variable.numpy() for variable in self._trainer.variables]

    def tune(self, epochs: Iterable[tuple[float, Any]]) -> None:
        """Start again from the base model, and train on each (rate, batches) in turn."""
        checkpoints.assign(self._trainer.variables, self._start)
        for rate, batches in epochs:
            self._trainer.optimizer.learning_rate = rate
            self._trainer.train(batches)

    def guard(self) -> None:
        """Take the tuned weights part of the way back to the base model's."""
        pairs = zip(self.base, self.model.get_weights(), strict=True)
        self.model.set_weights([old + GUARD_KEEPS * (new - old) for old, new in pairs])
