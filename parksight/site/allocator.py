"""Keep a long-running site's memory flat."""

import ctypes
import gc
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h
_PICTURE_BYTES = 1_000_000


def return_pictures_when_freed() -> None:
    """glibc would learn to keep them on its heaps, where many threads leave them in pieces."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _PICTURE_BYTES)


def return_garbage() -> None:
    """Python is slow to collect old cycles, such as a lost connection's; glibc keeps their room."""
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
