"""A run's TensorBoard logs."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.learning.backend import tf


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    try:
        writer = tf.summary.create_file_writer(str(folder / "logs"))
        with closing(writer), writer.as_default():
            yield
    except tf.errors.OpError as error:
        raise ParksightError(f"{folder}: {error.message.splitlines()[0]}") from error


def log_scalars(folder: Path, values: Mapping[str, float], step: int) -> None:
    with logging_to(folder):
        for name, value in values.items():
            tf.summary.scalar(name, value, step=step)


def log_pictures(folder: Path, name: str, pictures: Array, step: int = 0) -> None:
    with logging_to(folder):
        tf.summary.image(name, pictures, step=step, max_outputs=len(pictures))
