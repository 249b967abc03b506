"""The training loop: many steps in one graph, resumable at every epoch."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log, progress_bar
from parksight_core.errors import ParksightError
from parksight_core.learning import checkpoints
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.checkpoints import History
from parksight_core.learning.devices import has_gpu, strategy
from parksight_core.learning.streaming import map_in_numpy, untuned
from parksight_core.learning.summaries import logging_to
from parksight_core.runs import CHECKPOINT_FILE

Loss = Callable[[Any, Any], Any]
"""From targets and outputs to one loss for each example."""

_PREFETCH = 2
# Few enough for a CPU that the activations stay in its cache, which saves a third of the time.
_CPU_PIXELS_AT_ONCE, _GPU_PIXELS_AT_ONCE = 1 << 14, 1 << 20


def seed_everything(seed: int, deterministic: bool = True) -> None:
    """A CPU always repeats itself; a GPU does only with `deterministic`, which slows it."""
    keras.utils.set_random_seed(seed)
    if deterministic and has_gpu():
        tf.config.experimental.enable_op_determinism()


def predictor(model: Any, lanes: int = 1) -> Callable[[Array], Array]:
    """Like `model.predict` on uint8 pictures, without its 70 ms a call."""
    pixels = _GPU_PIXELS_AT_ONCE if has_gpu() else _CPU_PIXELS_AT_ONCE

    def in_parts(pictures: Any) -> Any:
        count, height, width, _ = tf.unstack(tf.shape(pictures))
        batch = tf.maximum(pixels // (height * width), 1)
        outputs = tf.TensorArray(tf.float32, size=-(-count // batch), infer_shape=False)
        for start in tf.range(0, count, batch):
            tf.autograph.experimental.set_loop_options(parallel_iterations=1)
            part = tf.cast(pictures[start : start + batch], tf.float32)
            outputs = outputs.write(start // batch, tf.cast(model(part), tf.float32))
        return outputs.concat()

    forward = tf.function(in_parts, input_signature=[tf.TensorSpec(model.input_shape, tf.uint8)])

    def predict(pictures: Array) -> Array:
        if lanes == 1 or len(pictures) < lanes:
            return forward(pictures).numpy()
        with ThreadPoolExecutor(lanes) as pool:
            return np.concatenate(list(pool.map(forward, np.array_split(pictures, lanes))))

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
        self._strategy = strategy()
        self.seconds = 0.0
        optimizer.build(model.trainable_variables)
        self._steps = tf.function(self._all_steps, reduce_retracing=True)
        self._one_step = tf.function(self._step_everywhere, reduce_retracing=True)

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

    def _step_everywhere(self, batch: Any) -> Any:
        return self._strategy.reduce("SUM", self._strategy.run(self._step, batch), axis=None)

    def _all_steps(self, batches: Any, most: Any) -> Any:
        total, count = 0.0, 0.0
        for batch in batches:
            total += self._step_everywhere(batch)
            count += 1.0
            if count >= most:
                break
        return total / count

    def _reported_steps(self, batches: Any, most: float, hooks: Any) -> float:
        losses: list[float] = []
        for step, batch in enumerate(batches):
            hooks.on_train_batch_begin(step)
            losses.append(float(self._one_step(batch)))
            hooks.on_train_batch_end(step, {"loss": sum(losses) / len(losses)})
            if len(losses) >= most or self.model.stop_training:
                break
        return sum(losses) / len(losses)

    def iterate(self, batches: Any) -> Any:
        """An iterator over a dataset of (pictures, targets), fetched ahead to the devices."""
        batches = untuned(batches)
        if self._strategy is not tf.distribute.get_strategy():
            return iter(self._strategy.experimental_distribute_dataset(batches.prefetch(_PREFETCH)))
        if has_gpu():
            return iter(batches.apply(tf.data.experimental.prefetch_to_device("/GPU:0", _PREFETCH)))
        return iter(batches.prefetch(_PREFETCH))

    def train(self, batches: Any) -> float:
        """Take a step on every batch of a dataset; give the mean loss."""
        return self.take_steps(self.iterate(batches))

    def take_steps(self, iterator: Any, most: float = math.inf, hooks: Any = None) -> float:
        """Keras callbacks in `hooks` hear of each step, at the cost of a graph call for each."""
        started = time.monotonic()
        if hooks:
            loss = self._reported_steps(iterator, most, hooks)
        else:
            loss = float(self._steps(iterator, tf.constant(most, tf.float32)))
        self.seconds += time.monotonic() - started
        if not math.isfinite(loss):
            raise ParksightError("training diverged: the loss is no longer a number")
        return loss


def generated_batches(make: Callable[[int], tuple[Array, Array]], steps: range) -> Any:
    """A dataset of `make(step)`, for augmentation that is done in OpenCV."""
    specs = [tf.TensorSpec(sample.shape, sample.dtype) for sample in make(steps.start)]
    numbers = tf.data.Dataset.range(steps.start, steps.stop)
    return map_in_numpy(numbers, lambda step: make(int(step)), specs)


def fit(
    folder: Path,
    trainer: Trainer,
    epochs: int,
    batches: Callable[[int], Any],
    validate: Callable[[], dict[str, float]],
    callbacks: Sequence[Any] = (),
    steps_per_epoch: float = math.inf,
) -> History:
    """Train, or go on from the checkpoint in `folder`.

    `batches(epoch)` must depend on nothing but the epoch, so that resuming changes no result.
    With `steps_per_epoch` it is called once, and must run on through the epochs that follow.
    """
    model, checkpoint = trainer.model, folder / CHECKPOINT_FILE
    hooks = keras.callbacks.CallbackList(list(callbacks), model=model, epochs=epochs, verbose=0)
    step_hooks = hooks if any(map(_follows_steps, callbacks)) else None
    with _optimizer_attached(trainer), logging_to(folder):
        model.stop_training = False
        hooks.on_train_begin()
        history: History = []
        if checkpoint.exists():
            history, trainer.seconds = checkpoints.restore(checkpoint, trainer.variables, callbacks)
            log.info("Resuming after epoch %d", len(history))
        iterator = None
        with progress_bar("Training", epochs, "epochs", initial=len(history)) as bar:
            while (epoch := len(history)) < epochs and not model.stop_training:
                hooks.on_epoch_begin(epoch)
                entry = {"rate": float(trainer.optimizer.learning_rate.numpy())}
                if iterator is None or steps_per_epoch == math.inf:
                    iterator = trainer.iterate(batches(epoch))
                entry["loss"] = trainer.take_steps(iterator, steps_per_epoch, step_hooks)
                entry |= validate()
                history.append(entry)
                hooks.on_epoch_end(epoch, checkpoints.keras_logs(entry))
                checkpoints.save(checkpoint, trainer.variables, callbacks, history, trainer.seconds)
                for name, value in entry.items():
                    tf.summary.scalar(name, value, step=len(history))
                tf.summary.flush()
                bar.set_postfix(entry, refresh=False)
                bar.update()
        hooks.on_train_end(checkpoints.keras_logs(history[-1]))
    return history


@contextmanager
def _optimizer_attached(trainer: Trainer) -> Iterator[None]:
    """Callbacks look for it on the model. Left there, it would be saved with the weights."""
    earlier = getattr(trainer.model, "optimizer", None)
    trainer.model.optimizer = trainer.optimizer
    try:
        yield
    finally:
        trainer.model.optimizer = earlier


def _follows_steps(callback: Any) -> bool:
    hooks = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
    unused = [getattr(keras.callbacks.Callback, hook) for hook in hooks]
    return any(getattr(getattr(callback, h), "__func__", None) not in unused for h in hooks)
