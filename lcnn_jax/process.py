"""Settings for the whole process, which the commands make and the library leaves to its caller."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # glibc's malloc.h
_TRITON_FLAG = "--xla_gpu_enable_triton_gemm"


def tune_process() -> None:
    """Run faster on a CPU and compile faster on a GPU. Call it before JAX computes anything.

    On a CPU, XLA allocates its scratch space anew in each call, and glibc maps large blocks afresh
    each time: the page faults can cost as much as the arithmetic. So freed memory is kept.

    On a GPU, XLA spends most of its compilation trying Triton kernels for matrix products that
    cuBLAS runs about as fast. So they are switched off, unless `XLA_FLAGS` says otherwise.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)  # other arenas cannot hold a block of over 64 MB
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**30)
    flags = os.environ.get("XLA_FLAGS", "")
    if _TRITON_FLAG not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_TRITON_FLAG}=false".strip()
