"""Running under a memory cap, such as `ulimit -v` or a batch system's.

Native libraries that cannot get memory crash, exit, or report that their input is damaged. So room
is asked for before they are called, while its lack can still be a `MemoryError`.
"""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from parksight_core.errors import ParksightError

MB = 1 << 20
_M_ARENA_MAX = -8  # from glibc's malloc.h


def _is_capped() -> bool:
    if sys.platform != "linux":
        return False
    import resource

    caps = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(cap)[0] != resource.RLIM_INFINITY for cap in caps)


def need_room(size: int, for_libraries: int = 0) -> None:
    """Raise `MemoryError` unless the cap leaves that many more bytes. Not all caps count code."""
    if _is_capped():
        try:
            with mmap.mmap(-1, size, mmap.MAP_PRIVATE):
                mmap.mmap(-1, for_libraries or 1, mmap.MAP_PRIVATE, mmap.PROT_READ).close()
        except OSError as error:
            raise MemoryError from error


@contextmanager
def within_memory_cap() -> Iterator[None]:
    """A library that cannot load, or a thread that cannot start, near the cap is out of memory."""
    if _is_capped() and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)  # each thread would reserve 64 MB for itself
    try:
        yield
    except (ParksightError, BrokenPipeError):
        raise
    except Exception:
        need_room(200 * MB)
        raise
