"""Check a case, then time it."""

import secrets
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from experiments.benchmark.contenders import Case, Contender, Inputs, JaxContender, Outputs
from experiments.benchmark.machine import BenchmarkError, seconds_of

TOLERANCE = 1e-4
_FEWEST_ROUNDS = 3


class Agreement(NamedTuple):
    """The largest difference from the reference, and how many clips got another label."""

    error: float
    labels_changed: int | None


class Row(NamedTuple):
    """`spread` is the interquartile range of the calls' durations, as a share of their median."""

    name: str
    note: str
    median_seconds: float
    spread: float
    calls: int
    peak_bytes: int
    multiply_adds: int | None
    error: float
    labels_changed: int | None


def compile_all(cases: Sequence[Case]) -> None:
    """Compile the JAX programs side by side, before anything is timed."""
    programs = {c for case in cases for c in _contenders(case) if isinstance(c, JaxContender)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(JaxContender.compile, programs))


def check(case: Case) -> list[Agreement]:
    """Compare each entry with its reference on the same inputs. This is also the warm-up.

    Raises:
        BenchmarkError: an exact entry differs by more than `TOLERANCE`.
    """
    inputs = _fresh_inputs(case)
    outputs = {}
    for contender in _contenders(case):
        for _ in range(case.checked_calls):
            outputs[contender] = contender.outputs(inputs)
    agreements = [_compare(outputs[e.contender], outputs[e.reference]) for e in case.entries]
    for entry, (error, _) in zip(case.entries, agreements, strict=True):
        if entry.exact and not error <= TOLERANCE:  # written so that NaN fails
            raise BenchmarkError(
                f"Refusing to time {case.title}: '{entry.name}' and its counterpart in the other "
                f"library differ by {error:.1e}, more than {TOLERANCE:.0e}."
            )
    return agreements


def measure(case: Case, seconds: float) -> list[Row]:
    """Check the entries, then call them in turn for `seconds`, each time on fresh inputs."""
    agreements = check(case)
    durations: list[list[float]] = [[] for _ in case.entries]
    deadline = time.perf_counter() + seconds
    while len(durations[0]) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        for entry, taken in zip(case.entries, durations, strict=True):
            taken.append(seconds_of(entry.contender.bind(_fresh_inputs(case))))

    fastest: dict[str, Row] = {}
    for entry, taken, agreement in zip(case.entries, durations, agreements, strict=True):
        low, median, high = statistics.quantiles(taken, method="inclusive")
        if entry.name not in fastest or median < fastest[entry.name].median_seconds:
            fastest[entry.name] = Row(
                entry.name,
                entry.note,
                median,
                (high - low) / median,
                len(taken),
                entry.contender.peak_bytes(_fresh_inputs(case)),
                entry.multiply_adds,
                *agreement,
            )
    return list(fastest.values())


def _contenders(case: Case) -> list[Contender]:
    return list(dict.fromkeys(c for e in case.entries for c in (e.contender, e.reference)))


def _fresh_inputs(case: Case) -> Inputs:
    return jax.block_until_ready(case.draw(jax.random.key(secrets.randbits(31))))


def _compare(outputs: Outputs, reference: Outputs) -> Agreement:
    if "labels" not in reference:
        errors = [np.abs(outputs[name] - values).max() for name, values in reference.items()]
        return Agreement(float(np.max(errors)), None)
    # A search is judged by its scores: rounding may decide a near tie either way.
    error = np.abs(outputs["scores"] - reference["scores"]).max()
    return Agreement(float(error), int((outputs["labels"] != reference["labels"]).sum()))
