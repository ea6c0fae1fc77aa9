"""The rows that time the `lcnn` command, from the start of its process to its end."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from experiments.benchmark.errors import BenchmarkError
from experiments.benchmark.recordings import DISTINCT_FILES, KINDS, Kind, write_files
from lcnn_jax.support.threads import thread_count


class Finding(NamedTuple):
    """A measurement of whole processes: its figures by name."""

    title: str
    figures: dict[str, float]


class _Finished(NamedTuple):
    seconds: float
    output: str


class _User:
    """Runs commands with a cache folder of its own, which is empty at first."""

    def __init__(self, scratch: Path) -> None:
        self._environment = os.environ | {"LCNN_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}
        self._environment.pop("JAX_COMPILATION_CACHE_DIR", None)

    def lcnn(self, *arguments: object) -> _Finished:
        # Unlike the installed script, this finds the very package that is being measured.
        return self.module("lcnn_jax", *arguments)

    def module(self, name: str, *arguments: object) -> _Finished:
        command = [sys.executable, "-m", name, *map(str, arguments)]
        start = time.perf_counter()
        result = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if result.returncode:
            raise BenchmarkError(f"python -m {name} {arguments[0]} failed:\n{result.stderr}")
        return _Finished(seconds, result.stdout)


def many_files(scratch: Path, count: int) -> list[Finding]:
    return [_many_files(kind, scratch, count) for kind in KINDS]


def startup(scratch: Path, repeats: int) -> list[Finding]:
    def median_seconds(user: _User, *arguments: object) -> float:
        return statistics.median(user.lcnn(*arguments).seconds for _ in range(repeats))

    findings = []
    for kind in KINDS:
        user, (_, (file,)) = _User(scratch), write_files(kind, 1, scratch)
        command = ("predict", trained_run(kind, scratch), f"--{kind.stream}", file)
        first, later = user.lcnn(*command).seconds, median_seconds(user, *command)
        findings.append(
            Finding(
                f"lcnn predict, one file of {kind.name}",
                {"first use, s": first, "later uses, s": later},
            )
        )
    seconds = median_seconds(_User(scratch), "--help")
    return [*findings, Finding("lcnn --help", {"time, s": seconds})]


@cache
def trained_run(kind: Kind, scratch: Path) -> Path:
    """The default preset after one epoch on a few files."""
    manifest, _ = write_files(kind, DISTINCT_FILES, scratch)
    run = scratch / f"run-{kind.stream}"
    _User(scratch).lcnn("train", manifest, "--out", run, "--epochs", 1, "--preset", "lite")
    return run


def _many_files(kind: Kind, scratch: Path, count: int) -> Finding:
    user, (manifest, files) = _User(scratch), write_files(kind, count, scratch)
    command = ("predict", trained_run(kind, scratch), manifest, "--json")
    first = user.lcnn(*command)
    decoding = user.module("experiments.benchmark.decode", thread_count(), *files)
    second = user.lcnn(*command)
    done = (len(json.loads(second.output)), int(decoding.output))
    if done != (count, count * kind.shape[0]):
        raise BenchmarkError(f"{count} files gave {done[0]} predictions and {done[1]} frames.")
    return Finding(
        f"lcnn predict, {count} files of {kind.name}",
        {
            "first use, s": first.seconds,
            "second use, s": second.seconds,
            f"decoding alone on {thread_count()} threads, s": decoding.seconds,
            "second use over decoding alone": second.seconds / decoding.seconds,
        },
    )
