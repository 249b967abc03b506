"""Sharing the cores: among many cameras, or among one recording's frames."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from parksight_core.console import core_count

T = TypeVar("T")
_MOST_AT_ONCE = 8  # each holds a picture
_workers = ThreadPoolExecutor(core_count(), "parksight-worker")


def in_turn(work: Callable[[], T]) -> T:
    """Wait for a core, first come first served.

    However many cameras there are, only a few frames are in work at once. That bounds memory,
    and leaves the threads that read the network enough time to keep up.
    """
    return _workers.submit(work).result()


def in_parallel(tasks: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """The tasks' results in order. Unlike `Executor.map`, it takes on only a few ahead."""
    threads = min(core_count(), _MOST_AT_ONCE)
    coming: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            coming.append(pool.submit(task))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def one_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The next item is made in another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
