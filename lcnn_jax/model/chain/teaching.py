"""What a training window's marks ask of the states at each step, and how its pace is varied."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.decoding import soft_maximum
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.chain.network import Scores, log_odds
from lcnn_jax.preprocessing import marks as mark

Marks = Int[Array, "batch steps"]

_EQUAL_STEPS = 100  # of training, in which the states share an activity as the prior says
_DOUBTED, _FORBIDDEN = 4, 40  # penalties for each step: against a guess, and against an annotation
_PACE, _UNEVEN_PACE, _SHIFT = 0.3, 0.1, 0.08
_CUT_OUT = 0.25  # the share of timed activities that are shown without their context, as clips are


def step_loss(
    found: Scores, marks: Marks, labels: Array, step: Array, config: ChainConfig
) -> Array:
    """The negative log-likelihood of the true chain over all its paths, and of its context."""
    own = jnp.take_along_axis(found.states, labels[:, None, None, None], axis=2)
    table = log_odds(own, found.rest, config)[:, 0] + found.rest[..., None]
    table = jnp.where(mark.is_context(marks)[..., None], 0, table)
    bias = _path_bias(marks, labels, config, is_early=step < _EQUAL_STEPS)
    of_chains = soft_maximum(table + bias, optional=config.chain < 0)

    neighbours = (marks - mark.NEIGHBOUR).clip(0)[..., None, None]
    theirs = jax.nn.logsumexp(jnp.take_along_axis(found.states, neighbours, axis=2), axis=(2, 3))
    of_context = (marks == mark.GAP) * found.rest + (marks >= mark.NEIGHBOUR) * theirs
    return (
        -jnp.where(mark.is_activity(marks).any(axis=1), of_chains, 0).mean() / marks.shape[1]
        - of_context.mean()
    )


def _path_bias(
    marks: Marks, labels: Array, config: ChainConfig, is_early: Array
) -> Float[Array, "batch steps chain"]:
    """Keeps rest from swallowing the activity, and any one state from swallowing the others."""
    chain, marks, states = config.chain, marks[..., None], config.states_per_class
    active = mark.is_activity(marks)
    progress = (jnp.cumsum(active, axis=1) - 0.5) / active.sum(axis=1, keepdims=True).clip(1)
    parts, edges = (jnp.asarray(each)[labels] for each in config.states_by_part())
    usual = jax.vmap(jnp.interp, (0, 0, None))(progress, edges, np.arange(states + 1.0, dtype="f4"))
    firmness = jnp.where(is_early, 4, 2 / states)
    of_states = -firmness * jnp.abs(usual - (chain + 0.5))
    of_states -= _DOUBTED * ((marks == mark.PADDING) * 1 + (is_early & ~active))
    in_other_part = parts[:, None, chain] != marks - mark.PART
    of_states = jnp.where(active & (marks >= mark.PART), -_FORBIDDEN * in_other_part, of_states)
    of_states -= _FORBIDDEN * mark.is_context(marks)
    of_rest = -_DOUBTED * (marks == mark.MOVING) - _FORBIDDEN * mark.is_timed_activity(marks)
    return jnp.where(chain < 0, of_rest, of_states)


def retimed(key: Array, inputs: Array) -> Array:
    batch, steps = inputs.shape[:2]
    pace, uneven, shift, lot = jax.random.uniform(key, (4, batch, 1), minval=-1)
    times = np.linspace(-0.5, 0.5, steps, dtype=np.float32)
    times = (
        jnp.exp(_PACE * pace) * times
        + _UNEVEN_PACE * uneven * np.cos(np.pi * times)
        + _SHIFT * shift
    )
    places = ((times + 0.5) * (steps - 1)).clip(0, steps - 1.001)
    marks = jnp.take_along_axis(inputs[..., 0], places.round().astype(int), axis=1)

    is_timed = mark.is_timed_activity(inputs[..., 0])
    is_cut = (lot > 1 - 2 * _CUT_OUT) & is_timed.any(axis=1, keepdims=True)
    first = is_timed.argmax(axis=1, keepdims=True)
    last = first + is_timed.sum(axis=1, keepdims=True) - 1.001
    places = jnp.where(is_cut, places.clip(first, last).clip(0), places)
    marks = jnp.where(is_cut & mark.is_context(marks), mark.UNKNOWN, marks)

    before, after = (
        jnp.take_along_axis(inputs, (places.astype(int) + each)[..., None], axis=1, mode="clip")
        for each in (0, 1)
    )
    values = before + (places % 1)[..., None] * (after - before)
    return jnp.where(np.arange(inputs.shape[2]) == 0, marks[..., None], values)
