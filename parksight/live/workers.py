"""One thread for each core, in which all cameras' decoding and judging take turns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from parksight_core.console import core_count

T = TypeVar("T")
_workers = ThreadPoolExecutor(core_count(), "parksight-worker")


def in_turn(work: Callable[[], T]) -> T:
    """Wait for a core, first come first served.

    However many cameras there are, only a few frames are in work at once. That bounds memory,
    and leaves the threads that read the network enough time to keep up.
    """
    return _workers.submit(work).result()
