"""TFRecord shards: writing examples, and reading them back in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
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


def _list_of(example: Any, name: str, schema: Mapping[str, Any]) -> Any:
    kind = {tf.string: "bytes_list", tf.int64: "int64_list", tf.float32: "float_list"}
    return getattr(example.features.feature[name], kind[schema[name].dtype]).value


def serialise(
    schema: Mapping[str, Any], shared: Mapping[str, Any], **columns: Sequence[Any]
) -> Iterator[bytes]:
    """One example for each row of `columns`, all with the `shared` values; or just the one.

    Changing one message in place is several times faster than building each afresh.
    """
    example = tf.train.Example()
    for name, value in shared.items():
        values = value if isinstance(value, list) else [value]
        _list_of(example, name, schema).extend(
            item.encode(errors="replace") if isinstance(item, str) else item for item in values
        )
    if not columns:
        yield example.SerializeToString()
    lists = [_list_of(example, name, schema) for name in columns]
    for row in zip(*columns.values(), strict=True):
        for values, value in zip(lists, row, strict=True):
            del values[:]
            values.append(value)
        yield example.SerializeToString()


@contextmanager
def shard_writers(paths: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    try:
        with ExitStack() as stack:
            yield {k: stack.enter_context(tf.io.TFRecordWriter(str(p))) for k, p in paths.items()}
    except tf.errors.OpError as error:
        raise ParksightError(f"cannot write records: {error.message}") from None


def _parsed(shards: Sequence[Path], schema: Mapping[str, Any], batch: int) -> Iterator[Any]:
    # The number of files read at once sets the order, so it must not follow the machine.
    dataset = tf.data.TFRecordDataset([str(path) for path in shards], num_parallel_reads=4)
    dataset = dataset.batch(batch).map(
        lambda examples: tf.io.parse_example(examples, schema), num_parallel_calls=2
    )
    try:
        yield from dataset.prefetch(2)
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
