"""Read TFRecord shards, in batches and in parallel."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.learning.backend import tf

TEXT = tf.io.FixedLenFeature([], tf.string)
INTEGER = tf.io.FixedLenFeature([], tf.int64)
FLOAT = tf.io.FixedLenFeature([], tf.float32)
TEXTS = tf.io.RaggedFeature(tf.string)
INTEGERS = tf.io.RaggedFeature(tf.int64)
FLOATS = tf.io.RaggedFeature(tf.float32)


def untuned(dataset: Any) -> Any:
    """Ending an iterator waits for the autotuner's thread to wake, which can take half a second."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _parsed(shards: Sequence[Path], schema: Mapping[str, Any], batch: int) -> Iterator[Any]:
    # The number of files read at once sets the order, so it must not follow the machine.
    dataset = tf.data.TFRecordDataset([str(path) for path in shards], num_parallel_reads=4)
    dataset = dataset.batch(batch).map(
        lambda examples: tf.io.parse_example(examples, schema), num_parallel_calls=2
    )
    try:
        yield from untuned(dataset).prefetch(2)
    except tf.errors.OpError as error:
        damaged = next((path for path in shards if not _is_readable(path)), shards[0].parent)
        raise ParksightError(f"{damaged}: shard damaged; convert again with --force") from error


def _is_readable(shard: Path) -> bool:
    try:
        tf.data.TFRecordDataset(str(shard)).reduce(0, lambda count, _: count + 1)
    except tf.errors.OpError:
        return False
    return True


def read_batches(
    shards: Sequence[Path], schema: Mapping[str, Any], batch: int = 1024
) -> Iterator[dict[str, Array]]:
    """Columns of `batch` examples at a time, always in the same order."""
    if shards:
        for columns in _parsed(shards, schema, batch):
            yield {name: column.numpy() for name, column in columns.items()}


def read_examples(shards: Sequence[Path], schema: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Large examples, one at a time."""
    for columns in read_batches(shards, schema, batch=1):
        yield {name: column[0] for name, column in columns.items()}
