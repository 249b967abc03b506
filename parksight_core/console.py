"""Progress and notes for people. All of it goes to standard error."""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("parksight")
_redirecting = threading.RLock()


def progress_bar(label: str, total: int | None, unit: str, **options: Any) -> "tqdm[Any]":
    """A bar with time left. It stays away from short work, and is sparing in log files."""
    from tqdm import tqdm

    pause = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        delay=1.5,
        mininterval=pause,
        maxinterval=60,
        disable=not log.isEnabledFor(logging.INFO),
        **options,
    )


def progress(items: Iterable[T], label: str, unit: str, total: int | None = None) -> Iterable[T]:
    return progress_bar(label, total, unit, iterable=items)


@contextmanager
def native_output_hidden() -> Iterator[None]:
    """Hide what C++ libraries write straight to standard error, past Python and its settings."""
    with _redirecting, open(os.devnull, "w") as nowhere:
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
