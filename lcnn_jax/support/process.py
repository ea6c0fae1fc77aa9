"""Settings for the whole process, which the commands make and the library leaves to its caller."""

import ctypes
import glob
import importlib.util
import os
import platform
import re
import warnings
from pathlib import Path
from typing import Any

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # glibc's malloc.h
_CACHE_BYTES = 2**30
_UNREADABLE_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '([^'/]+)'")
_TRITON_FLAG = "--xla_gpu_enable_triton_gemm"


def tune_process() -> None:
    """Run faster on a CPU and compile faster on a GPU. Call it before JAX computes anything.

    On a CPU, XLA allocates its scratch space anew in each call, and glibc maps large blocks afresh
    each time: the page faults can cost as much as the arithmetic. So freed memory is kept. Only the
    main thread's arena can keep a block of over 64 MB, so programs run on the thread that calls
    them. One arena for all threads would do that too, but XLA's kernels would queue for its lock.

    On a GPU, XLA spends most of its compilation trying Triton kernels for matrix products that
    cuBLAS runs about as fast. So they are switched off, unless `XLA_FLAGS` says otherwise.
    """
    if platform.libc_ver()[0] == "glibc" and not _may_use_an_accelerator():
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**30)
    flags = os.environ.get("XLA_FLAGS", "")
    if _TRITON_FLAG not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_TRITON_FLAG}=false".strip()


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("LCNN_CACHE_DIR") or platformdirs.user_cache_path("lcnn-jax"))


def keep_compilations() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX has been given another."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_folder() / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
        _discard_unreadable_entries(folder)


def _discard_unreadable_entries(folder: Path) -> None:
    """JAX never replaces an entry that a kill cut short, and would warn of it in every command."""
    show = warnings.showwarning

    def discard_or_show(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        if unreadable := _UNREADABLE_ENTRY.match(str(message)):
            for entry in folder.glob(f"{glob.escape(unreadable[1])}-*"):
                entry.unlink(missing_ok=True)
        else:
            show(message, *arguments, **keywords)

    warnings.showwarning = discard_or_show


def _may_use_an_accelerator() -> bool:
    """Asking JAX would start it, and fix its settings."""
    has_plugin = importlib.util.find_spec("jax_plugins") is not None
    return has_plugin and os.environ.get("JAX_PLATFORMS") != "cpu"
