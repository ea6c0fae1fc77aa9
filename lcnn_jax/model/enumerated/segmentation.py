"""The latent variable's domain: the ways to cut a clip, and the frames that each part sees."""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.preprocessing.frames import FRAMES_PER_INTERVAL


def segmentations(config: ModelConfig) -> Int[np.ndarray, "segmentations parts+1"]:
    """Every allowed segmentation, in lexicographic order, as the anchors that bound its parts."""
    if config.equal_segments:
        return equal_boundaries(config)[None]
    return _enumerate(config.num_intervals, config.num_parts, *config.length_limits).copy()


def equal_boundaries(config: ModelConfig) -> Int[np.ndarray, " parts+1"]:
    """The anchors nearest to equal cuts; a tie goes to the later one."""
    cuts = np.arange(config.num_parts + 1) * config.num_intervals / config.num_parts
    return np.floor(cuts + 0.5).astype(np.int32)


def segment_frames(start: Any, end: Any, config: ModelConfig) -> Any:
    """The prepared frames drawn evenly from between two anchors, on a new last axis.

    Takes NumPy or JAX arrays, and returns the same kind.
    """
    first = start[..., None] * FRAMES_PER_INTERVAL
    length = end[..., None] * FRAMES_PER_INTERVAL - first
    odd = 2 * np.arange(config.frames_per_part, dtype=np.int32) + 1
    return first + length * odd // (2 * config.frames_per_part)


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
