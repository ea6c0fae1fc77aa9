"""From the values at each step to the log-probability of each state there."""

from typing import NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lcnn_jax.encoders import features
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.precision import matmul_precision

# The collection that holds a `features.Scale`.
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
    def __call__(self, values: Array, real: Array | None, train: bool) -> StepScores:
        config = self.config
        columns = features.columns(hold_last(values, real), real)
        names, width = features.Scale._fields, columns.shape[-1]
        scale = features.Scale(
            *(self.variable(SCALE, name, jnp.ones, width).value for name in names)
        )
        drop = nn.Dropout(config.dropout, broadcast_dims=(1,), deterministic=not train)
        columns = drop(features.scaled(columns, scale))
        hidden = _Temporal(config, name="subnetwork")(columns, real)
        states = 1 + config.num_classes * config.states_per_class
        classify = nn.Dense(states, kernel_init=nn.initializers.normal(0.01), name="classifier")
        scores = jax.nn.log_softmax(classify(drop(hidden)))
        by_class = scores[..., 1:].reshape(*scores.shape[:2], config.num_classes, -1)
        return StepScores(scores[..., 0], by_class, hidden)


def step_scores(
    params: Params,
    values: Array,
    real: Bool[Array, "batch steps"] | None,
    config: ChainConfig,
    key: Array | None = None,
) -> StepScores:
    """`real` is False in any padding. With a random key, dropout is applied."""
    with matmul_precision(config.precision):
        rngs = {} if key is None else {"dropout": key}
        scores = Network(config).apply(params, values, real, key is not None, rngs=rngs)
    return cast(StepScores, scores)


def hold_last(values: Array, real: Array | None) -> Array:
    """Repeats each clip's last step in its padding, so that the padding's length cannot matter."""
    if real is None:
        return values
    last = values[jnp.arange(len(values)), real.sum(axis=1) - 1]
    return jnp.where(real.reshape(*real.shape, *[1] * (values.ndim - 2)), values, last[:, None])
