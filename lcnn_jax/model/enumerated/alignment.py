"""Ties the boundaries to what happens in a clip, from class labels alone.

A classifier needs only a telling moment of each sub-activity, so its best segmentation says little
about where they start and end. Here each interval also guesses, for every class, which phase of
which part it shows. A segmentation stretches those phases evenly over its parts, and is as likely
as the guesses make it. Learning raises the likelihood summed over all segmentations, as when a
hidden Markov model is trained from a flat start.
"""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.model.enumerated.segmentation import sum_over_parts

_PHASES = 6
# Neighbouring intervals are not independent evidence, so each counts for this much.
_EVIDENCE = 0.3
# A segmentation's prior is the product of its parts' lengths to this power.
_EVENNESS = 4


class Alignment(nn.Module):
    num_classes: int

    @nn.compact
    def __call__(
        self,
        intervals: Float[Array, "batch intervals features"],
        segments: Sequence[Int[Any, "#batch segments 2"]],
        choices: Int[np.ndarray, "segmentations parts"],
    ) -> Float[Array, "batch segmentations classes"]:
        """The mean log-probability of the phases that a segmentation gives the intervals."""
        batch, count, _ = intervals.shape
        states = len(segments) * _PHASES
        guess = nn.Dense(states * self.num_classes, kernel_init=nn.initializers.zeros)
        logits = guess(intervals).reshape(batch, count, states, self.num_classes)
        by_part = jnp.split(jax.nn.log_softmax(logits, axis=2), len(segments), axis=2)
        terms = [
            jnp.matmul(_overlaps(bounds, count), logs.reshape(batch, -1, self.num_classes))
            for bounds, logs in zip(segments, by_part, strict=True)
        ]
        return sum_over_parts(terms, choices) / count


def alignment_loss(
    alignment: Float[Array, "batch segmentations"],
    boundaries: Int[np.ndarray, "segmentations parts+1"],
) -> Float[Array, " batch"]:
    """Minus the log-likelihood of an interval, summed over segmentations, for the true class."""
    evidence = _EVIDENCE * boundaries[0, -1]
    prior = jax.nn.log_softmax(_EVENNESS * np.log(np.diff(boundaries)).sum(axis=-1))
    return -jax.nn.logsumexp(evidence * alignment + prior, axis=1) / evidence


def _overlaps(bounds: Any, count: int) -> Any:
    """`[#batch, segments, intervals * phases]`: how much of each interval lies in each phase."""
    xp = bounds.__array_namespace__()
    start, end = bounds[..., :1], bounds[..., 1:]
    edges = (start + (end - start) * np.linspace(0, 1, _PHASES + 1))[..., None, :]
    clipped = xp.clip(np.arange(count + 1.0)[:, None], edges[..., :-1], edges[..., 1:])
    return xp.diff(clipped, axis=-2).reshape(*bounds.shape[:2], -1).astype(np.float32)
