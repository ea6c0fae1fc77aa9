"""Exact dynamic programming over a chain of states, on anyone's table of scores.

A path takes one state at each step. It goes through the states in order and stays in each for one
step or more, but may pass over an optional one. Its score is the sum of its entries in the table.
Time and memory grow linearly with the steps and the states.

The functions are pure, and work under `jit`, `vmap` and `grad`. Leading axes are a batch.

>>> table = np.log([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
>>> best_path(table).states.tolist()
[0, 0, 1]
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from lcnn_jax.errors import SettingError

Marks: TypeAlias = Sequence[bool] | np.ndarray

# In place of minus infinity, whose differences are NaN.
_IMPOSSIBLE = -1e30


class Path(NamedTuple):
    """The best path.

    Attributes:
        score: its total, or minus infinity if there is no path.
        states: its state at each step; -1 past the length.
    """

    score: Float[Array, "*batch"]
    states: Int[Array, "*batch steps"]


def soft_maximum(
    scores: Float[ArrayLike, "*batch steps states"],
    *,
    lengths: Int[ArrayLike, "*#batch"] | None = None,
    optional: Marks | None = None,
) -> Float[Array, "*batch"]:
    """The log of the sum of `exp(score)` over all paths; minus infinity if there is none.

    Its gradient is the probability of each state at each step.

    Args:
        scores: of each state at each step. Minus infinity forbids it.
        lengths: how many of the steps count; by default all.
        optional: for each state, whether a path may pass over it. No two neighbours may be.
    """
    total, ends, _ = _forward(scores, lengths, optional, lambda ways: (_log_sum_exp(ways), None))
    return _or_minus_infinity(total + jax.nn.logsumexp(ends, axis=0))


def best_path(
    scores: Float[ArrayLike, "*batch steps states"],
    *,
    lengths: Int[ArrayLike, "*#batch"] | None = None,
    optional: Marks | None = None,
) -> Path:
    """Viterbi's algorithm. The arguments are those of `soft_maximum`."""

    def best_of(ways: Sequence[Array]) -> tuple[Array, Array]:
        stay, move, skip = ways
        best = jnp.maximum(stay, jnp.maximum(move, skip))
        return best, jnp.where(stay == best, 0, jnp.where(move == best, 1, 2)).astype(jnp.int8)

    def step_back(state: Array, moves: Array) -> tuple[Array, Array]:
        move = jnp.take_along_axis(moves, state[None], axis=0)[0]
        return state - move.clip(0), jnp.where(move < 0, -1, state)

    total, ends, moves = _forward(scores, lengths, optional, best_of)
    _, states = jax.lax.scan(step_back, ends.argmax(axis=0), moves, reverse=True)
    return Path(_or_minus_infinity(total + ends.max(axis=0)), jnp.moveaxis(states, 0, -1))


def _forward(
    scores: ArrayLike,
    lengths: ArrayLike | None,
    optional: Marks | None,
    combine: Callable[[Sequence[Array]], tuple[Array, Array | None]],
) -> tuple[Array, Array, Array]:
    """A total, each state's score as the last one above that, and `combine`'s choices.

    The batch is one innermost axis throughout, which keeps each step's loops long.
    """
    table = jnp.moveaxis(jnp.asarray(scores, jnp.result_type(scores, float)), (-2, -1), (0, 1))
    steps, states, *batch = table.shape
    table = table.reshape(steps, states, count := math.prod(batch))
    skips = np.zeros(states, bool) if optional is None else np.asarray(optional, bool)
    if skips.shape != (states,) or (skips[1:] & skips[:-1]).any() or skips.all():
        raise SettingError(
            f"optional must mark each of the {states} states, but not two neighbours or all"
        )
    lengths = jnp.broadcast_to(steps if lengths is None else lengths, batch).ravel()

    def only(allowed: np.ndarray, values: Array) -> Array:
        return jnp.where(allowed[:, None], values, _IMPOSSIBLE)

    def step(before: Array, entries: tuple[Array, Array]) -> tuple[Array, Any]:
        index, row = entries
        # Every path starts from a state before the first.
        start = jnp.where(index == 0, 0, _IMPOSSIBLE).astype(table.dtype)
        edge = jnp.broadcast_to(start, (2, count))
        padded = jnp.concatenate([edge, before])
        ways = before, padded[1:-1], only(np.append(False, skips[:-1]), padded[:-2])
        combined, choice = combine(ways)
        counts = index < lengths
        after = jnp.maximum(combined + jnp.where(counts, row, 0), _IMPOSSIBLE)
        # Kept near 0, so that the last of many steps is as precise as the first.
        highest = jnp.where(counts, jax.lax.stop_gradient(after.max(axis=0)), 0)
        choice = None if choice is None else jnp.where(counts, choice, -1)
        return jnp.where(counts, after - highest, before), (highest, choice)

    nowhere = jnp.full_like(table, _IMPOSSIBLE, shape=(states, count))  # on the table's devices
    last, (highest, choices) = jax.lax.scan(step, nowhere, (jnp.arange(steps), table))
    may_end = np.arange(states) >= states - 1 - skips[-1]
    found = highest.sum(axis=0), only(may_end, last), choices
    return jax.tree.map(lambda each: each.reshape((*each.shape[:-1], *batch)), found)


def _log_sum_exp(ways: Sequence[Array]) -> Array:
    highest = jax.lax.stop_gradient(jnp.maximum(ways[0], jnp.maximum(ways[1], ways[2])))
    return highest + jnp.log(sum(jnp.exp(each - highest) for each in ways))


def _or_minus_infinity(total: Array) -> Array:
    return jnp.where(total > _IMPOSSIBLE / 2, total, -jnp.inf)
