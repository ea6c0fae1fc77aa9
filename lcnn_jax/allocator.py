"""Stops the C allocator from giving XLA's working memory back after every call."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # glibc's malloc.h


def keep_freed_memory() -> None:
    """Make this process reuse freed memory. Call it before JAX computes anything.

    On a CPU, XLA allocates its scratch space anew in each call, and glibc maps large blocks afresh
    each time: the page faults can cost as much as the arithmetic. The setting is for the whole
    process, so the `lcnn` command makes it but the library does not. It does nothing off Linux.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)  # other arenas cannot hold a block of over 64 MB
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**30)
