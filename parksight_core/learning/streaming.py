"""The tf.data stages that both sides' pipelines share. Each is a function of a seed alone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.learning.backend import tf
from parksight_core.learning.devices import input_threads

Epochs = Callable[[Any], Any]
"""From an epoch's number to its dataset."""


def untuned(dataset: Any) -> Any:
    """Ending an iterator waits for the autotuner's thread to wake, which can take half a second."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def permutation(count: Any, seed: Any) -> Any:
    return tf.random.experimental.stateless_shuffle(tf.range(count), seed)


def seeds(seed: int, epoch: Any, count: int) -> list[Any]:
    """Independent stateless seeds for the random stages of one epoch."""
    return tf.unstack(tf.random.split(tf.stack([np.int64(seed), epoch]), count))


def interleaved(
    shards: Sequence[Path], read: Callable[[Any, Any], Any], at_once: int, seed: Any | None
) -> Any:
    """Elements of `read(shard's number, its records)`, from `at_once` shards in turn.

    With no `seed`, shards come one after another in their own order.
    """
    paths = tf.constant([str(path) for path in shards])
    order = tf.range(len(shards)) if seed is None else permutation(len(shards), seed)
    return tf.data.Dataset.from_tensor_slices(order).interleave(
        lambda number: read(number, tf.data.TFRecordDataset(paths[number], buffer_size=1 << 16)),
        cycle_length=1 if seed is None else at_once,
    )


def shuffled(batches: Any, window: int, seed: Any) -> Any:
    """Regroup batches into `window` examples, each group in random order.

    `Dataset.shuffle` handles examples one by one, which costs a small network a tenth of its time.
    """

    def shuffle(number: Any, columns: Any) -> Any:
        count = tf.shape(tf.nest.flatten(columns)[0])[0]
        order = permutation(count, tf.random.fold_in(seed, number))
        return tf.nest.map_structure(lambda column: tf.gather(column, order), columns)

    return batches.rebatch(window).enumerate().map(shuffle)


def shuffled_records(records: Any, window: int, seed: Any) -> Any:
    """`Dataset.shuffle` would take its seed from the process, and not from the epoch."""
    return shuffled(records.batch(window), window, seed).unbatch()


def map_in_numpy(dataset: Any, function: Callable[..., Any], specs: Sequence[Any]) -> Any:
    """Map a function of arrays, for work that OpenCV does. `specs` describe what it gives."""

    def call(*tensors: Any) -> tuple[Any, ...]:
        types = [spec.dtype for spec in specs]
        results = tf.numpy_function(function, tf.nest.flatten(tensors), types, stateful=False)
        return tuple(tf.ensure_shape(r, spec.shape) for r, spec in zip(results, specs, strict=True))

    return dataset.map(call, num_parallel_calls=input_threads())


def traced(epochs: Epochs) -> Epochs:
    """The same datasets, from a pipeline that is built once and not at every epoch."""
    return tf.function(epochs, input_signature=[tf.TensorSpec((), tf.int64)], autograph=False)


def chained(epochs: Epochs, first: int, end: int) -> Any:
    """Many epochs as one dataset. Starting an iterator for each costs a small run a tenth."""
    return tf.data.Dataset.range(first, end).flat_map(epochs)


def for_keras(epochs: Epochs, length: int, seed: int) -> Any:
    """One dataset of `length` batches, which gives another epoch each time that it is iterated."""
    numbers = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    batches = numbers.flat_map(epochs).apply(tf.data.experimental.assert_cardinality(length))
    return untuned(batches.prefetch(2))
