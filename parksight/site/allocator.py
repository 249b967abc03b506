"""Keep a long-running site's memory flat."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h
_PICTURE_BYTES = 1_000_000


def return_pictures_when_freed() -> None:
    """glibc would learn to keep them on its heaps, where many threads leave them in pieces."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _PICTURE_BYTES)
