"""The rows that time the `lcnn` command, from the start of its process to its end."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from experiments.benchmark import recordings
from experiments.benchmark.errors import BenchmarkError
from experiments.benchmark.recordings import DISTINCT_FILES, FPS, write_clips
from experiments.live_playback import play
from lcnn_jax.support.threads import thread_count


class Finding(NamedTuple):
    """A measurement of whole processes: its figures by name."""

    title: str
    figures: dict[str, float]


class _Finished(NamedTuple):
    seconds: float
    processor_seconds: float
    output: str


class _User:
    """Runs commands with no compiled program at first, and never with remembered features."""

    def __init__(self, scratch: Path) -> None:
        cache = {"LCNN_CACHE_DIR": tempfile.mkdtemp(dir=scratch), "LCNN_CACHE_GB": "0"}
        self._environment = os.environ | cache
        self._environment.pop("JAX_COMPILATION_CACHE_DIR", None)

    def run(
        self,
        *arguments: object,
        module: str = "lcnn_jax",  # The installed script might run another copy.
        feed: Callable[[IO[bytes]], object] | None = None,
    ) -> _Finished:
        command = [sys.executable, "-m", module, *map(str, arguments)]
        start, used = time.perf_counter(), sum(os.times()[2:4])
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, 0, env=self._environment, **pipes) as process:  # type: ignore[call-overload]
            if feed:
                feed(process.stdin)
            output, errors = (each.decode() for each in process.communicate())
        if process.returncode:
            raise BenchmarkError(f"python -m {module} {arguments[0]} failed:\n{errors}")
        return _Finished(time.perf_counter() - start, sum(os.times()[2:4]) - used, output)


@cache
def depth_run(scratch: Path) -> Path:
    """The default preset with `pose`, after a short training on a few files."""
    manifest, run = write_clips("depth", DISTINCT_FILES, scratch)[0], scratch / "depth-run"
    _User(scratch).run("train", manifest, "--out", run, "--encoder", "pose")
    return run


def many_files(scratch: Path, count: int) -> Finding:
    user, (manifest, files) = _User(scratch), write_clips("depth", count, scratch)
    user.run("predict", depth_run(scratch), write_clips("depth", min(count, 16), scratch)[0])
    decoding = user.run(thread_count(), *files, module="experiments.benchmark.decode")
    ours = user.run("predict", depth_run(scratch), manifest, "--json")
    done = (len(json.loads(ours.output)), int(decoding.output))
    if done != (count, count * recordings.DEPTH_FRAMES):
        raise BenchmarkError(f"{count} files gave {done[0]} predictions and {done[1]} frames.")
    figures = {"time, s": ours.seconds, "decoding alone, s": decoding.seconds}
    ratio = {"ratio": ours.seconds / decoding.seconds}
    return Finding(f"lcnn predict, {count} depth files of 320x240", figures | ratio)


def one_file(scratch: Path, repeats: int) -> Finding:
    user, (_, (file,)) = _User(scratch), write_clips("depth", 1, scratch)
    first, *later = (user.run("predict", depth_run(scratch), file) for _ in range(1 + repeats))
    seconds = statistics.median(each.seconds for each in later)
    return Finding(
        "lcnn predict, one depth file", {"first use, s": first.seconds, "later uses, s": seconds}
    )


def demo(scratch: Path) -> Finding:
    user = _User(scratch)
    figures = {
        f"{use} use, s": user.run("demo", "--out", scratch / f"demo-{use}").seconds
        for use in ("first", "second")
    }
    return Finding("lcnn demo", figures)


def live(scratch: Path, seconds: int) -> Finding:
    """The difference between a short stream and a longer one leaves out the command's start."""
    user, frames = _User(scratch), recordings.depth_frames(0, 2 * FPS, enlarged=4)
    _, short, long = (
        user.run(
            *("live", depth_run(scratch), "--depth", "-"),
            feed=partial(play, frames[np.arange(FPS * length) % len(frames)], FPS),
        ).processor_seconds
        for length in (2, 10, 10 + seconds)
    )
    title = f"lcnn live, 640x480 depth at {FPS} frames a second"
    return Finding(title, {"share of one core": (long - short) / seconds})
