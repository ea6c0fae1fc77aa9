"""The rows on how time, memory and compilation grow with the number of clips.

Each figure comes from a new process. PyTorch is not imported here, since its memory would count.
"""

import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

import lcnn_jax
from experiments.benchmark import scenes
from experiments.benchmark.commands import Finding, trained_run
from experiments.benchmark.errors import BenchmarkError
from experiments.benchmark.recordings import KINDS

Result = TypeVar("Result")

_FACTOR = 10
_COMPILATION = "/jax/core/compile/backend_compile_duration"


def lists(scratch: Path, count: int) -> list[Finding]:
    """`model.predict` on lists of up to `count` clips, and on a generator of ten times that."""
    run = trained_run(next(kind for kind in KINDS if kind.stream == "depth"), scratch)
    # The first lists are one of each power of two. The others all have lengths not yet seen.
    powers = [2**power for power in range(count.bit_length())]
    others = [n for power in powers[1:-1] for n in sorted({power + 1, 2 * power - 1})]
    first, further = _in_new_process(_count_compilations, run, powers, others)
    if not first:
        raise BenchmarkError("JAX reported no compilation at all, so they cannot be counted.")
    few, many = (_in_new_process(_predicting_bytes, run, n) for n in (count, _FACTOR * count))
    return [
        Finding(
            f"model.predict, lists of 1 to {powers[-1]} clips of any size",
            {
                f"compilations for {len(powers)} lengths": first,
                f"and for {len(others)} more": further,
            },
        ),
        Finding(
            f"model.predict, {_FACTOR * count:,} clips against {count:,}",
            _by_size("peak MB", count, few / 1e6, many / 1e6),
        ),
    ]


def training_set(scratch: Path, count: int) -> Finding:
    (short, few), (long, many) = (
        _in_new_process(_train, scratch / f"run-{n}", n) for n in (count, _FACTOR * count)
    )
    return Finding(
        f"lite training, depth, {_FACTOR * count:,} clips against {count:,}",
        _by_size("second epoch, s", count, short, long)
        | _by_size("peak MB", count, few / 1e6, many / 1e6),
    )


def _count_compilations(run: Path, *sweeps: Sequence[int]) -> list[int]:
    """How often JAX compiles while each sweep of list lengths is predicted."""
    model, events, counts = lcnn_jax.load(run), [], []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )
    for lengths in sweeps:
        events.clear()
        for length in lengths:
            model.predict(list(_clips_of_any_size(length)))
        counts.append(events.count(_COMPILATION))
    return counts


def _clips_of_any_size(count: int) -> Iterator[lcnn_jax.Clip]:
    random = np.random.default_rng(count)
    for seed in range(count):
        frames, height, width = random.integers((20, 48, 64), (140, 120, 160)).tolist()
        yield scenes.clip(seed, (frames, height, width))


def _predicting_bytes(run: Path, count: int) -> int:
    lcnn_jax.load(run).predict(scenes.clip(seed) for seed in range(count))
    return _peak_resident_bytes()


def _train(run: Path, count: int) -> tuple[float, int]:
    """The seconds of the second epoch, which compiles nothing, and the process's peak memory."""
    model = lcnn_jax.train(scenes.dataset(count, classes=10), run, preset="lite", epochs=2)
    return model.history[-1]["seconds"], _peak_resident_bytes()


def _peak_resident_bytes() -> int:
    # On Linux, `ru_maxrss` starts from the parent's peak. On macOS it does not, and is in bytes.
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(peak)


def _in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up) as pool:
        return pool.submit(function, *arguments).result()


def _set_up() -> None:
    lcnn_jax.tune_process()
    # Compiling takes memory, so one process must not find in a cache what the other compiled.
    jax.config.update("jax_enable_compilation_cache", False)


def _by_size(what: str, count: int, small: float, large: float) -> dict[str, float]:
    return {f"{count:,} clips: {what}": small, f"{_FACTOR * count:,} clips: {what}": large}
