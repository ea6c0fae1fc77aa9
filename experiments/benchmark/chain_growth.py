"""The rows on how the dynamic program's time grows with the parts and the steps."""

import statistics
from collections.abc import Callable
from functools import partial

import jax

from experiments.benchmark.commands import Finding
from experiments.benchmark.machine import seconds_of
from lcnn_jax import ChainConfig
from lcnn_jax.decoding import best_path, soft_maximum

_SMALL, _LARGE = (4, 100), (16, 1000)  # parts and steps
_CLASSES = 27


def decoding(rounds: int) -> list[Finding]:
    """Each clip is decoded for all classes."""
    findings = []
    for decode in (best_path, soft_maximum):
        for clips in (1, 32):
            calls = []
            for parts, steps in (_SMALL, _LARGE):
                chain = ChainConfig(
                    num_classes=_CLASSES, value_shape=(1,), num_parts=parts, training_steps=steps
                ).chain
                table = jax.random.normal(jax.random.key(0), (clips, _CLASSES, steps, len(chain)))
                calls.append(partial(jax.jit(partial(decode, optional=chain < 0)), table))
            seconds = [[_seconds(call) for call in calls] for _ in range(1 + rounds)][1:]
            small, large = map(statistics.median, zip(*seconds, strict=True))
            linear = small * _LARGE[0] * _LARGE[1] / (_SMALL[0] * _SMALL[1])
            figures = {
                "{} parts, {:,} steps: ms".format(*_SMALL): 1000 * small,
                "{} parts, {:,} steps: ms".format(*_LARGE): 1000 * large,
                "times linear growth": large / linear,
            }
            findings.append(Finding(f"{decode.__name__}, batch of {clips}", figures))
    return findings


def _seconds(call: Callable[[], object]) -> float:
    return seconds_of(lambda: jax.block_until_ready(call()))
