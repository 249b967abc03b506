"""Which devices and how many threads a training process uses."""

import getpass
import os
import tempfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import filelock

from parksight_core.console import core_count
from parksight_core.learning.backend import tf
from parksight_core.learning.workers import is_worker


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


@cache
def _worker_slot() -> tuple[int, filelock.BaseFileLock]:
    """The lowest number that no other worker on this machine holds, and the lock that holds it.

    Locks number local and Dask workers alike, and a replacement takes a dead worker's number.
    """
    folder = Path(tempfile.gettempdir(), f"parksight-workers-{getpass.getuser()}")
    numbers = count()
    while True:
        number = next(numbers)
        lock = filelock.FileLock(folder / f"{number}.lock", thread_local=False)
        with suppress(filelock.Timeout):
            lock.acquire(blocking=False)
            return number, lock


def _workers_share(devices: list[Any]) -> Any:
    return devices[_worker_slot()[0] % len(devices)]


@cache
def strategy() -> Any:
    """A grid's worker gets one device. Any other process mirrors its model over all of them."""
    gpus = tf.config.list_physical_devices("GPU")
    if is_worker() and len(gpus) > 1:
        tf.config.set_visible_devices(_workers_share(gpus), "GPU")  # so it claims no other's memory
    devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")
    if len(devices) < 2:
        return tf.distribute.get_strategy()
    if is_worker():
        return tf.distribute.OneDeviceStrategy(_workers_share(devices).name)
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def share_cores(lanes: int) -> int:
    """Divide the cores among `lanes`, and give how many to run: a GPU is best fed whole batches."""
    if has_gpu():
        return 1
    if "TF_NUM_INTRAOP_THREADS" not in os.environ:
        with suppress(RuntimeError):  # TensorFlow has started, and keeps its threads
            tf.config.threading.set_intra_op_parallelism_threads(max(core_count() // lanes, 1))
    return lanes


def input_threads() -> int:
    """Parallel calls for a tf.data stage. Their number never changes the order of examples."""
    return 1 if is_worker() and not has_gpu() else core_count()
