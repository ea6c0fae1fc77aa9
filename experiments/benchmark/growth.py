"""The rows on how a command's time and memory grow with ten times its input.

Each figure comes from a new process. PyTorch is not imported here, since its memory would count.
"""

import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import jax

from experiments.benchmark.commands import Finding, depth_run
from experiments.benchmark.errors import BenchmarkError
from experiments.benchmark.recordings import write_clips, write_recording
from lcnn_jax.command.main import main

Result = TypeVar("Result")


def with_the_clips(scratch: Path, count: int) -> Finding:
    def command(clips: int) -> Sequence[object]:
        manifest, run = write_clips("depth", clips, scratch)[0], scratch / f"run-{clips}"
        return "train", manifest, "--out", run, "--encoder", "pose", "--epochs", 10

    return _tenfold("lcnn train, 10 epochs", count, "clips", command)


def with_the_length(scratch: Path, seconds: int) -> Finding:
    def command(length: int) -> Sequence[object]:
        return "timeline", depth_run(scratch), "--depth", write_recording(length, scratch)

    return _tenfold("lcnn timeline", seconds, "s of depth", command)


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _tenfold(title: str, size: int, unit: str, command: Callable[[int], Any]) -> Finding:
    figures: dict[str, float] = {}
    for each in (size, 10 * size):
        seconds, peak = in_new_process(_time_and_memory, [*map(str, command(each))])
        figures |= {f"{each:,} {unit}: time, s": seconds, f"{each:,} {unit}: peak MB": peak / 1e6}
    return Finding(f"{title}, ten times the input", figures)


def _time_and_memory(arguments: list[str]) -> tuple[float, int]:
    # Compiling takes memory, so one process must not find in a cache what the other compiled.
    jax.config.update("jax_enable_compilation_cache", False)
    os.environ["LCNN_CACHE_GB"] = "0"
    start = time.perf_counter()
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        status = main(arguments)
    if status:
        raise BenchmarkError(f"lcnn {' '.join(arguments)} failed.")
    return time.perf_counter() - start, _peak_resident_bytes()


def _peak_resident_bytes() -> int:
    # On Linux, `ru_maxrss` starts from the parent's peak. On macOS it does not, and is in bytes.
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(peak)
