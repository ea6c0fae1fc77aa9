"""Check a case, then time it."""

import secrets
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from experiments.benchmark.contenders import Case, Contender, Entry, Inputs, Outputs
from experiments.benchmark.errors import BenchmarkError
from experiments.benchmark.machine import seconds_of

_FEWEST_ROUNDS = 3


class Agreement(NamedTuple):
    """The largest difference from the reference, and how many clips got another label."""

    error: float | None = None
    labels_changed: int | None = None
    compile_failure: str | None = None


class Row(NamedTuple):
    """`spread` is the interquartile range of the calls' durations, as a share of their median."""

    name: str
    compiled: bool
    median_seconds: float
    spread: float
    calls: int
    peak_bytes: int | None
    multiply_adds: int | None
    error: float | None
    labels_changed: int | None
    compile_failure: str | None


def compile_all(cases: Sequence[Case]) -> None:
    """Compile the JAX programs side by side, before anything is timed."""
    contenders = {contender for case in cases for contender in _contenders(case)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda contender: contender.compile(), contenders))


def check(case: Case) -> list[Agreement]:
    """Compare each entry with its reference on the same inputs. This is also the warm-up.

    Raises:
        BenchmarkError: an exact entry differs by more than the case's tolerance.
    """
    inputs = _fresh_inputs(case)
    outputs, failures = {}, {}
    compiled = {entry.contender for entry in case.entries if entry.compiled}
    for contender in _contenders(case):
        try:
            outputs[contender] = [contender.outputs(inputs) for _ in case.check.tolerances]
        except Exception as error:  # the compiler, and the code it writes, fail in many ways
            if contender not in compiled:
                raise
            failures[contender] = f"{type(error).__name__}: {error}".splitlines()[0]
    return [
        Agreement(compile_failure=failures[entry.contender])
        if entry.contender in failures
        else _agreement(case, entry, outputs)
        for entry in case.entries
    ]


def measure(case: Case, seconds: float) -> list[Row]:
    """Check the entries, then call them in turn for `seconds`, each time on fresh inputs."""
    checked = list(zip(case.entries, check(case), strict=True))
    failures = {entry.name: why for entry, (*_, why) in checked if why}
    working = [(entry, agreement) for entry, agreement in checked if not agreement.compile_failure]
    durations: list[list[float]] = [[] for _ in working]
    deadline = time.perf_counter() + seconds
    while len(durations[0]) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        for (entry, _), taken in zip(working, durations, strict=True):
            taken.append(seconds_of(entry.contender.bind(_fresh_inputs(case))))

    fastest: dict[str, Row] = {}
    for (entry, agreement), taken in zip(working, durations, strict=True):
        low, median, high = statistics.quantiles(taken, method="inclusive")
        if entry.name not in fastest or median < fastest[entry.name].median_seconds:
            fastest[entry.name] = Row(
                entry.name,
                entry.compiled,
                median,
                (high - low) / median,
                len(taken),
                entry.contender.peak_bytes(_fresh_inputs(case)),
                entry.multiply_adds,
                agreement.error,
                agreement.labels_changed,
                failures.get(entry.name),
            )
    return list(fastest.values())


def _contenders(case: Case) -> list[Contender]:
    return list(dict.fromkeys(c for e in case.entries for c in (e.contender, e.reference) if c))


def _fresh_inputs(case: Case) -> Inputs:
    return jax.block_until_ready(case.draw(jax.random.key(secrets.randbits(31))))


def _agreement(case: Case, entry: Entry, outputs: dict[Contender, list[Outputs]]) -> Agreement:
    if entry.reference is None:
        return Agreement()
    errors = []
    calls = zip(outputs[entry.contender], outputs[entry.reference], strict=True)
    for (own, reference), tolerance in zip(calls, case.check.tolerances, strict=True):
        error = np.max([_difference(name, own, reference) for name in case.check.outputs])
        if entry.exact and not error <= tolerance:  # written so that NaN fails
            raise BenchmarkError(
                f"Refusing to time {case.title}: '{entry.name}' and its counterpart in the other "
                f"library differ by {error:.1e}, more than {tolerance:.0e}."
            )
        errors.append(error)
    changed = int((own["labels"] != reference["labels"]).sum()) if "labels" in own else None
    return Agreement(float(np.max(errors)), changed)


def _difference(name: str, own: Outputs, reference: Outputs) -> float:
    """Scores and features are of the order of 1. A loss is not, so its error is relative."""
    scale = np.abs(reference[name]) if name == "loss" else 1
    return np.abs(own[name] - reference[name]).max() / scale
