"""The training loop: many steps in one graph, resumable at every epoch."""

import json
import math
import os
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import core_count, log, progress_bar
from parksight_core.errors import ParksightError
from parksight_core.files import atomic
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.shards import untuned
from parksight_core.learning.summaries import logging_to
from parksight_core.runs import CHECKPOINT_FILE

History = list[dict[str, float]]
Loss = Callable[[Any, Any], Any]
"""From targets and outputs to one loss for each example."""


@cache
def strategy() -> Any:
    """Mirrors over several GPUs, or over CPUs that were split into logical devices."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


def seed_everything(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    if tf.config.list_logical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()


def share_cores(lanes: int) -> None:
    """Divide the cores among lanes, unless TensorFlow has started or been given a thread count."""
    if "TF_NUM_INTRAOP_THREADS" not in os.environ:
        with suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(max(core_count() // lanes, 1))


def predictor(model: Any, lanes: int = 1, batch: int = 128) -> Callable[[Array], Array]:
    """Like `model.predict` on uint8 pictures, without its 70 ms a call."""
    signature = [tf.TensorSpec(model.input_shape, tf.uint8)]
    forward = tf.function(lambda x: model(tf.cast(x, tf.float32)), input_signature=signature)

    def predict(pictures: Array) -> Array:
        parts = (pictures[start : start + batch] for start in range(0, len(pictures), batch))
        with ThreadPoolExecutor(lanes) as pool:
            return np.concatenate(list((pool.map if lanes > 1 else map)(forward, parts)))

    return predict


class Trainer:
    """Traced once, then good for any number of datasets. Build it inside `strategy().scope()`.

    With `frozen_statistics` the model runs as at inference, so batch normalisation keeps what
    it has learned. With `lanes`, a batch runs as that many parts side by side: the gradient is
    the same, and a small network's layers are too small to keep several cores busy each.
    """

    def __init__(
        self,
        model: Any,
        optimizer: Any,
        loss: Loss,
        frozen_statistics: bool = False,
        lanes: int = 1,
    ) -> None:
        self.model, self.optimizer = model, optimizer
        self._loss, self._training, self._lanes = loss, not frozen_statistics, lanes
        self._strategy = tf.distribute.get_strategy()
        optimizer.build(model.trainable_variables)
        self._steps = tf.function(self._all_steps, reduce_retracing=True)

    @property
    def variables(self) -> list[Any]:
        return [*self.model.variables, *self.optimizer.variables]

    def _losses(self, pictures: Any, targets: Any) -> Any:
        outputs = self.model(tf.cast(pictures, tf.float32), training=self._training)
        return self._loss(targets, outputs)

    def _step(self, pictures: Any, targets: Any) -> Any:
        replicas = self._strategy.num_replicas_in_sync
        with tf.GradientTape() as tape:
            # Side by side in memory, so that no pixel is copied. A part may be empty.
            ends = [tf.shape(pictures)[0] * lane // self._lanes for lane in range(self._lanes + 1)]
            parts = map(slice, ends, ends[1:]) if self._lanes > 1 else [slice(None)]
            losses = tf.concat([self._losses(pictures[part], targets[part]) for part in parts], 0)
            loss = tf.math.divide_no_nan(tf.reduce_sum(losses), tf.cast(tf.size(losses), "float32"))
            total = (loss + sum(self.model.losses)) / replicas
        weights = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(total, weights), weights)
        return loss / replicas

    def _all_steps(self, batches: Any) -> Any:
        total, count = 0.0, 0.0
        for batch in batches:
            total += self._strategy.reduce("SUM", self._strategy.run(self._step, batch), axis=None)
            count += 1.0
        return total / count

    def train(self, batches: Any) -> float:
        """Take a step on every (pictures, targets) batch of a dataset; give the mean loss."""
        batches = untuned(batches)
        if self._strategy.num_replicas_in_sync > 1:
            batches = self._strategy.experimental_distribute_dataset(batches.prefetch(2))
        elif tf.config.list_logical_devices("GPU"):
            batches = batches.apply(tf.data.experimental.prefetch_to_device("/GPU:0"))
        else:
            batches = batches.prefetch(2)
        loss = float(self._steps(iter(batches)))
        if not math.isfinite(loss):
            raise ParksightError("training diverged: the loss is no longer a number")
        return loss


def generated_batches(make: Callable[[int], tuple[Array, Array]], steps: range) -> Any:
    """A dataset of `make(step)`, for augmentation that is done in OpenCV."""
    samples = make(steps.start)

    def batch(step: Any) -> tuple[Any, ...]:
        tensors = tf.numpy_function(lambda s: make(int(s)), [step], [s.dtype for s in samples])
        return tuple(tf.ensure_shape(t, s.shape) for t, s in zip(tensors, samples, strict=True))

    return tf.data.Dataset.range(steps.start, steps.stop).map(batch, num_parallel_calls=2)


def assign(variables: Sequence[Any], values: Sequence[Array]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def fit(
    folder: Path,
    trainer: Trainer,
    epochs: int,
    batches: Callable[[int], Any],
    validate: Callable[[], dict[str, float]],
    badness: Callable[[dict[str, float]], float] | None = None,
    patience: float = math.inf,
    rate: Callable[[History], float | None] | None = None,
) -> History:
    """Train, or go on from the checkpoint in `folder`.

    `batches(epoch)` must depend on nothing but the epoch, so that resuming changes no result.
    The model ends with the weights of least `badness`, if that is given. `rate` sets each
    epoch's learning rate, or ends training with None.
    """
    checkpoint = folder / CHECKPOINT_FILE
    history, best = _restore(checkpoint, trainer) if checkpoint.exists() else ([], [])

    def epochs_since_best() -> int:
        scores = [badness(entry) for entry in history] if badness else []
        return len(scores) - 1 - int(np.argmin(scores)) if scores else 0

    with (
        logging_to(folder),
        progress_bar("Training", epochs, "epochs", initial=len(history)) as bar,
    ):
        while len(history) < epochs and epochs_since_best() < patience:
            if rate:
                if (next_rate := rate(history)) is None:
                    break
                trainer.optimizer.learning_rate = next_rate
            entry = {"rate": float(trainer.optimizer.learning_rate.numpy())}
            entry |= {"loss": trainer.train(batches(len(history)))} | validate()
            history.append(entry)
            if badness and epochs_since_best() == 0:
                best = trainer.model.get_weights()
            _save(checkpoint, trainer, history, best)
            for name, value in entry.items():
                tf.summary.scalar(name, value, step=len(history))
            tf.summary.flush()
            bar.set_postfix(entry, refresh=False)
            bar.update()
    if best:
        trainer.model.set_weights(best)
    return history


def _save(path: Path, trainer: Trainer, history: History, best: list[Array]) -> None:
    values = [variable.numpy() for variable in trainer.variables]
    with atomic(path) as scratch:
        np.savez(scratch, *values, *best, history=json.dumps(history))


def _restore(path: Path, trainer: Trainer) -> tuple[History, list[Array]]:
    try:
        with np.load(path) as saved:
            history = json.loads(str(saved["history"]))
            values = [saved[f"arr_{index}"] for index in range(len(saved) - 1)]
        assign(trainer.variables, values[: len(trainer.variables)])
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise ParksightError(f"{path}: checkpoint damaged; delete it to start again") from error
    log.info("Resuming after epoch %d", len(history))
    return history, values[len(trainer.variables) :]
