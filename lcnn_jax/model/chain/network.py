"""From the values at each step to the log-probability of each state there."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lcnn_jax.encoders import features
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.precision import matmul_precision

# The collection with a `features.Scale` for each block.
SCALE = "scale"


class StepScores(NamedTuple):
    """Log-probabilities, which add up to 1 at each step, and the layer that gives them."""

    rest: Float[Array, "batch steps"]
    states: Float[Array, "batch steps classes states"]
    hidden: Float[Array, "batch steps features"]


class _Temporal(nn.Module):
    """Residual convolutions in time. Nothing in it depends on the other clips of a batch."""

    config: ChainConfig

    @nn.compact
    def __call__(self, columns: Array, real: Array | None) -> Array:
        def layer(values: Array, name: str) -> Array:
            mixed = nn.Dense(self.config.feature_size, use_bias=False, name=f"{name}_dense")(values)
            return nn.relu(nn.LayerNorm(name=f"{name}_norm")(mixed))

        hidden = layer(columns, "input")
        for index, reach in enumerate(self.config.dilations):
            padded = jnp.pad(hold_last(hidden, real), ((0, 0), (reach, reach), (0, 0)), mode="edge")
            taps = [padded[:, : -2 * reach], hidden, padded[:, 2 * reach :]]
            hidden += layer(jnp.concatenate(taps, axis=-1), f"time{index}")
        return nn.LayerNorm(name="norm")(hidden)


class Network(nn.Module):
    config: ChainConfig

    @nn.compact
    def __call__(self, blocks: Sequence[Array], real: Array | None, train: bool) -> StepScores:
        config, scaled = self.config, []
        for index, values in enumerate(blocks):
            own = features.columns(hold_last(values, real), real)
            scale = self.variable(SCALE, str(index), _unit_scale, own.shape[-1]).value
            scaled.append(features.scaled(own, features.Scale(**scale)))
        # A block of many columns must not drown one of few.
        fewest = min(each.shape[-1] for each in scaled)
        columns = jnp.concatenate([each * (fewest / each.shape[-1]) ** 0.5 for each in scaled], -1)
        drop = nn.Dropout(config.dropout, broadcast_dims=(1,), deterministic=not train)
        columns = drop(columns)
        hidden = _Temporal(config, name="subnetwork")(columns, real)
        states = 1 + config.num_classes * config.states_per_class
        classify = nn.Dense(states, kernel_init=nn.initializers.normal(0.01), name="classifier")
        scores = jax.nn.log_softmax(classify(drop(hidden)))
        by_class = scores[..., 1:].reshape(*scores.shape[:2], config.num_classes, -1)
        return StepScores(scores[..., 0], by_class, hidden)


def _unit_scale(columns: int) -> dict[str, Array]:
    return dict.fromkeys(features.Scale._fields, jnp.ones(columns))


def step_scores(
    params: Params,
    blocks: Sequence[Array],
    real: Bool[Array, "batch steps"] | None,
    config: ChainConfig,
    key: Array | None = None,
) -> StepScores:
    """`real` is False in any padding. With a random key, dropout is applied."""
    with matmul_precision(config.precision):
        rngs = {} if key is None else {"dropout": key}
        scores = Network(config).apply(params, blocks, real, key is not None, rngs=rngs)
    return cast(StepScores, scores)


def hold_last(values: Array, real: Array | None) -> Array:
    """Repeats each clip's last step in its padding, so that the padding's length cannot matter."""
    if real is None:
        return values
    last = values[jnp.arange(len(values)), real.sum(axis=1) - 1]
    return jnp.where(real.reshape(*real.shape, *[1] * (values.ndim - 2)), values, last[:, None])
