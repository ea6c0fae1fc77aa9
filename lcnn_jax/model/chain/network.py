"""From the values at each step to each state's log-probability there, and each class's score."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lcnn_jax.encoders import features
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.precision import matmul_precision
from lcnn_jax.preprocessing.steps import Block

# The collection with a `features.Scale` for each block.
SCALE = "scale"
# The shares that are dropped in training.
_OF_EMBEDDINGS, _OF_THE_POOLED = 0.6, 0.3

ByUnit: TypeAlias = Float[Array, "units batch steps"]
_units_first = partial(jnp.moveaxis, source=-1, destination=0)
_units_last = partial(jnp.moveaxis, source=0, destination=-1)


class Scores(NamedTuple):
    """What the network makes of a batch.

    Attributes:
        hidden: the temporal network's last layer.
        rest: its log-probability at each step. With those of the states, it adds up to 1.
        states: theirs.
        busy: how far each step is real, and not at rest.
        pooled: the mean and the maximum of the last layer, over the busy steps.
        classes: from `pooled`. One telling moment can decide these, unlike a sum over steps.
        linear: for embeddings, a ridge regression's answer, which a few clips can teach.
    """

    hidden: Float[Array, "batch steps features"]
    rest: Float[Array, "batch steps"]
    states: Float[Array, "batch steps classes states"]
    busy: Float[Array, "batch steps"]
    pooled: Float[Array, "batch features"]
    classes: Float[Array, "batch classes"]
    linear: Float[Array, "batch classes"] | None


class _Dense(nn.Module):
    """`nn.Dense` on the first axis. No gradient then needs a transposed copy, slow on a CPU."""

    units: int
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    use_bias: bool = True

    @nn.compact
    def __call__(self, values: Array) -> Array:
        kernel = self.param("kernel", self.kernel_init, (len(values), self.units))
        mixed = kernel.T @ values.reshape(len(values), -1)
        if self.use_bias:
            mixed += self.param("bias", nn.initializers.zeros, (self.units,))[:, None]
        return mixed.reshape(self.units, *values.shape[1:])


class _Temporal(nn.Module):
    """Residual convolutions in time. Nothing in it depends on the other clips of a batch."""

    config: ChainConfig

    @nn.compact
    def __call__(self, columns: ByUnit, real: Array | None) -> ByUnit:
        def layer(values: ByUnit, name: str) -> ByUnit:
            mixed = _Dense(self.config.feature_size, use_bias=False, name=f"{name}_dense")(values)
            return nn.relu(norm(name=f"{name}_norm")(mixed))

        norm = partial(nn.LayerNorm, reduction_axes=0, feature_axes=0)
        hidden = layer(columns, "input")
        for index, reach in enumerate(self.config.dilations):
            held = _units_first(hold_last(_units_last(hidden), real))
            first, last = (each.repeat(reach, axis=2) for each in (held[..., :1], held[..., -1:]))
            before = jnp.concatenate([first, held], axis=2)[..., :-reach]
            after = jnp.concatenate([held, last], axis=2)[..., reach:]
            hidden += layer(jnp.concatenate([before, hidden, after]), f"time{index}")
        return norm(name="norm")(hidden)


class Network(nn.Module):
    """Gives the `Scores` of each branch. Colour that joins another stream has a branch of its own.

    It soon tells every training clip from the rest, and would leave the other nothing to learn.
    """

    config: ChainConfig

    @nn.compact
    def __call__(
        self, blocks: Sequence[Array], real: Array | None, counts: Array | bool, train: bool
    ) -> list[Scores]:
        branches: dict[bool, list[Array]] = {}
        for index, (block, values) in enumerate(zip(self.config.input.blocks, blocks, strict=True)):
            scale = self.variable(SCALE, str(index), _unit_scale, values, block).value
            scaled = scaled_columns(values, real, block, scale)
            branches.setdefault(block.is_embedding, []).append(scaled)
        return [
            self._branch(own, real, counts, train, is_embedding, prefix)
            for (is_embedding, own), prefix in zip(branches.items(), ("", "colour_"), strict=False)
        ]

    def _branch(
        self,
        blocks: list[Array],
        real: Array | None,
        counts: Array | bool,
        train: bool,
        is_embedding: bool,
        prefix: str,
    ) -> Scores:
        def dense(values: Array, units: int, name: str, deviation: float = 0.01) -> Array:
            return _Dense(units, nn.initializers.normal(deviation), name=prefix + name)(values)

        def drop(values: Array, share: float) -> Array:
            dropout = nn.Dropout(share, range(1, values.ndim - 1), deterministic=not train)
            return _units_first(dropout(_units_last(values)))

        config, classes = self.config, self.config.num_classes
        share = _OF_EMBEDDINGS if is_embedding else config.dropout
        # A block of many columns must not drown one of few.
        fewest = min(each.shape[-1] for each in blocks)
        columns = jnp.concatenate([each * (fewest / each.shape[-1]) ** 0.5 for each in blocks], -1)
        temporal = _Temporal(config, name=f"{prefix}subnetwork")
        hidden = temporal(drop(_units_first(columns), share), real)
        states = 1 + classes * config.states_per_class
        steps = jax.nn.log_softmax(dense(drop(hidden, share), states, "states"), axis=0)
        by_class = _units_last(steps[1:]).reshape(*steps.shape[1:], classes, -1)

        busy = jax.lax.stop_gradient(1 - jnp.exp(steps[0])) * counts
        weights = busy / (busy.sum(axis=1, keepdims=True) + 1e-3)
        wide = nn.relu(dense(hidden, 2 * config.feature_size, "wide", config.feature_size**-0.5))
        pooled = jnp.concatenate([(wide * weights).sum(axis=2), (wide * busy).max(axis=2) / 2])
        answer = dense(drop(pooled, _OF_THE_POOLED), classes, "classifier").T
        linear = dense(_trends(blocks, weights).T, classes, "linear", 0).T if is_embedding else None
        return Scores(_units_last(hidden), steps[0], by_class, busy, pooled.T, answer, linear)


def _trends(blocks: list[Array], weights: Array) -> Float[Array, "batch values"]:
    """The direction of each block's mean over the activity, and of its change through it."""
    progress = 2 * jnp.cumsum(weights, axis=1) - weights - 1
    sums = (jnp.stack([weights, weights * progress], axis=1) @ each for each in blocks)
    directions = [each / (jnp.linalg.norm(each, axis=2, keepdims=True) + 1e-3) for each in sums]
    mean, change = jnp.concatenate(directions, axis=2).swapaxes(0, 1)
    return jnp.concatenate([1.5 * mean, 0.75 * change], axis=1)


def scaled_columns(
    values: Array, real: Array | None, block: Block, scale: dict[str, Array]
) -> Array:
    own = features.columns(hold_last(values, real), real, block)
    return features.scaled(own, features.Scale(**scale))


def _unit_scale(values: Array, block: Block) -> dict[str, Array]:
    columns = features.columns(values, None, block).shape[-1]
    return dict.fromkeys(features.Scale._fields, jnp.ones(columns))


def network_scores(
    params: Params,
    blocks: Sequence[Array],
    real: Bool[Array, "batch steps"] | None,
    config: ChainConfig,
    key: Array | None = None,
    counts: Bool[Array, "batch steps"] | None = None,
) -> list[Scores]:
    """`real` is False in any padding, and `counts` in any context. A key brings dropout."""
    counts = real if counts is None else counts
    with matmul_precision(config.precision):
        rngs = {} if key is None else {"dropout": key}
        scores = Network(config).apply(params, blocks, real, counts, key is not None, rngs=rngs)
    return cast(list[Scores], scores)


def log_odds(
    states: Array, rest: Array, config: ChainConfig
) -> Float[Array, "batch classes steps chain"]:
    """Of each state of each chain, against rest."""
    odds = states - rest[..., None, None]
    parts = odds.reshape(*odds.shape[:3], config.num_parts, -1)
    after_rests = jnp.pad(parts, [(0, 0)] * 4 + [(1, 0)]).reshape(*odds.shape[:3], -1)
    return jnp.pad(after_rests, [(0, 0)] * 3 + [(0, 1)]).swapaxes(1, 2)


def hold_last(values: Array, real: Array | None) -> Array:
    """Repeats each clip's last step in its padding, so that the padding's length cannot matter."""
    if real is None:
        return values
    last = values[jnp.arange(len(values)), real.sum(axis=1) - 1]
    return jnp.where(real.reshape(*real.shape, *[1] * (values.ndim - 2)), values, last[:, None])
