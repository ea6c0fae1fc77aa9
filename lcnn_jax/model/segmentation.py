"""The latent variable's domain: the ways to cut a clip, and the frames that each part sees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig

FRAMES_PER_INTERVAL = 2
_MOST_IN_A_WIDE_SET = 4000


def segmentations(config: ModelConfig) -> Int[np.ndarray, "segmentations parts+1"]:
    """Every allowed segmentation, in lexicographic order, as the anchors that bound its parts."""
    if config.equal_segments:
        return equal_boundaries(config)[None]
    return _enumerate(config.num_intervals, config.num_parts, *config.length_limits).copy()


def equal_boundaries(config: ModelConfig) -> Int[np.ndarray, " parts+1"]:
    """The anchors nearest to equal cuts; a tie goes to the later one."""
    cuts = np.arange(config.num_parts + 1) * config.num_intervals / config.num_parts
    return np.floor(cuts + 0.5).astype(np.int32)


def count_segmentations(intervals: int, parts: int, shortest: int, longest: int) -> int:
    """How many segmentations there are, found without listing them."""
    ways_to_anchor = [1] + [0] * intervals
    for _ in range(parts - 1):
        ways_to_anchor = [
            sum(ways_to_anchor[max(0, end - longest) : max(0, end - shortest + 1)])
            for end in range(intervals + 1)
        ]
    return sum(ways_to_anchor[: max(0, intervals - shortest + 1)])


def wide_limits(intervals: int, parts: int) -> tuple[int, int]:
    """Lengths from 0.4 to 1.9 of an equal part's, narrowed until there are few enough ways."""
    equal = intervals / parts
    for width in np.linspace(1, 0, 21):
        shortest = min(max(1, round(equal * (1 - 0.6 * width))), math.floor(equal))
        longest = max(round(equal * (1 + 0.9 * width)), math.ceil(equal))
        if count_segmentations(intervals, parts, shortest, longest) <= _MOST_IN_A_WIDE_SET:
            break
    return shortest, longest


def segment_frames(start: Any, end: Any, config: ModelConfig) -> Any:
    """The prepared frames drawn evenly from between two anchors, on a new last axis.

    Takes NumPy or JAX arrays, and returns the same kind.
    """
    first = start[..., None] * FRAMES_PER_INTERVAL
    length = end[..., None] * FRAMES_PER_INTERVAL - first
    odd = 2 * np.arange(config.frames_per_part, dtype=np.int32) + 1
    return first + length * odd // (2 * config.frames_per_part)


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vectors along a table's last axis, and which of them stands at each place."""
    rows, places = np.unique(table.reshape(-1, table.shape[-1]), axis=0, return_inverse=True)
    return rows, places.reshape(table.shape[:-1]).astype(np.int32)


def sum_over_parts(
    terms: Sequence[Float[Array, "batch _ values"]], choices: Int[np.ndarray, "segmentations parts"]
) -> Float[Array, "batch segmentations values"]:
    """The vmap over segmentations: each adds up one vector a part, that of its own segment."""
    by_segment = [term.swapaxes(0, 1) for term in terms]

    def one_segmentation(choice: Array) -> Array:
        return reduce(jnp.add, (term[choice[part]] for part, term in enumerate(by_segment)))

    return jax.vmap(one_segmentation, out_axes=1)(jnp.asarray(choices))


@cache
def _enumerate(intervals: int, parts: int, shortest: int, longest: int) -> np.ndarray:
    prefixes: list[tuple[int, ...]] = [(0,)]
    for later_parts in range(parts - 1, 0, -1):
        latest = intervals - later_parts * shortest
        prefixes = [
            (*prefix, end)
            for prefix in prefixes
            for end in range(prefix[-1] + shortest, min(prefix[-1] + longest, latest) + 1)
        ]
    return np.array([(*prefix, intervals) for prefix in prefixes], np.int32)
