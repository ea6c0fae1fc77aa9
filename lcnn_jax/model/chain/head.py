"""Each class is a chain of states: rest, then each part with an optional rest after it.

A class's score is the log-odds of its chain, summed over all paths, against rest throughout. So
idle time, which both take for rest, changes nothing.
"""

from collections.abc import Iterable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.decoding import best_path, soft_maximum
from lcnn_jax.encoders import features, pixels
from lcnn_jax.encoders.pose import encoder as pose
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import DataError
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.chain.network import SCALE, Network, StepScores, step_scores
from lcnn_jax.model.results import Batch, Inference, TrainingPass
from lcnn_jax.preprocessing.steps import ACTIVE, PADDING
from lcnn_jax.settings import TrainSettings

# Log-odds add up to hundreds. In this unit, a hinge's margin of 1 is a useful one.
_SCORE_UNIT = 16
_EQUAL_STEPS = 100  # of training, in which the states share a clip's motion equally
_PACE, _UNEVEN_PACE, _SHIFT = 0.3, 0.1, 0.08
_REST_PENALTY = 4
_AUGMENT = {"features": features.augment, "pose": pose.augment, "pixels": pixels.augment}


@partial(jax.jit, static_argnames="config")
def init(key: Array, config: ChainConfig, pretrained: Params | None) -> Params:
    blocks = [jnp.zeros((1, 1, *each.shape)) for each in config.input.blocks]
    return dict(Network(config).init(key, blocks, None, False))


def with_scale(
    params: Params, batches: Iterable[np.ndarray], labels: np.ndarray, config: ChainConfig
) -> Params:
    def moments(values: Array, kinds: Array) -> Array:
        columns = jnp.where(kinds == PADDING, jnp.nan, features.columns(values, None))
        # From its lowest value, so that a constant column has no variance at all.
        lowest = jnp.nanmin(columns, axis=1, keepdims=True)
        above = columns - lowest
        return jnp.stack([lowest[:, 0] + jnp.nanmean(above, axis=1), jnp.nanvar(above, axis=1)])

    measure = jax.jit(
        lambda batch: [moments(own, batch[..., :1]) for own in _blocks(batch, config)]
    )
    scales = {}
    for index, pieces in enumerate(zip(*map(measure, batches), strict=True)):
        (means, variances), shape = np.concatenate(pieces, 1), config.input.blocks[index].shape
        scales[str(index)] = features.measure_scale(means, variances, labels, shape)._asdict()
    return params | {SCALE: scales}


def precompute(params: Params, inputs: Array, config: ChainConfig) -> Array:
    if inputs.shape[2:] != config.input.shape[1:] or not jnp.issubdtype(inputs.dtype, jnp.floating):
        raise DataError(
            f"inputs must be floats of the shape (batch, steps, {config.input.shape[1]}), not "
            f"{inputs.dtype} {inputs.shape}; `prepare` makes one from a clip, and `stack` a batch"
        )
    return inputs


def search(params: Params, inputs: Array, labels: Array | None, config: ChainConfig) -> Inference:
    # Only trailing padding is left out: a training window's held frames count.
    real = jnp.cumsum((inputs[..., 0] != PADDING)[:, ::-1], axis=1)[:, ::-1] > 0
    steps = step_scores(params, _blocks(inputs, config), real, config)
    table, lengths, optional = _log_odds(steps, config), real.sum(axis=1), config.chain < 0
    scores = soft_maximum(table, lengths=lengths[:, None], optional=optional) / _SCORE_UNIT
    labels = scores.argmax(axis=1) if labels is None else labels
    path = best_path(
        table[jnp.arange(len(table)), labels], lengths=lengths, optional=optional
    ).states
    # A pause belongs to the part before it.
    firsts = np.append(np.flatnonzero(optional)[:-1] + 1, len(optional) - 1)
    boundaries = (real[..., None] & (path[..., None] < firsts)).sum(axis=1)
    is_active = real & ~jnp.asarray(optional)[path]
    return Inference(labels, scores, boundaries, _mean_where(is_active, steps.hidden))


def training_pass(
    params: Params,
    batch: Batch,
    key: Array,
    step: Array,
    config: ChainConfig,
    settings: TrainSettings,
) -> TrainingPass:
    time_key, value_key, dropout_key = jax.random.split(key, 3)
    inputs = _retimed(time_key, batch.inputs) if settings.augment else batch.inputs
    kinds, blocks = inputs[..., 0], _blocks(inputs, config)
    for index, (name, _) in enumerate(config.input.blocks if settings.augment else ()):
        own_key, scale = jax.random.fold_in(value_key, index), params[SCALE][str(index)]
        blocks[index] = _AUGMENT[name](
            own_key, blocks[index], features.Scale(**scale), kinds == ACTIVE
        )
    steps = step_scores(params, blocks, None, config, dropout_key)
    table, optional = _log_odds(steps, config), config.chain < 0
    scores = soft_maximum(table, optional=optional) / _SCORE_UNIT
    # Beating rest is not what a hinge should ask: its zero lies between the two best classes.
    scores -= jax.lax.top_k(scores, 2)[0].mean(axis=1, keepdims=True)

    own = table[jnp.arange(len(table)), batch.labels] + steps.rest[..., None]
    bias = _path_bias(kinds, config, is_early=step < _EQUAL_STEPS)
    likelihood = soft_maximum(own + bias, optional=optional)
    pooled = _mean_where(kinds == ACTIVE, steps.hidden)
    return TrainingPass(pooled, scores, -likelihood.mean() / kinds.shape[1], {})


def _blocks(inputs: Array, config: ChainConfig) -> list[Array]:
    return config.input.split(inputs[..., 1:])


def _log_odds(steps: StepScores, config: ChainConfig) -> Float[Array, "batch classes steps chain"]:
    odds = steps.states - steps.rest[..., None, None]
    parts = odds.reshape(*odds.shape[:3], config.num_parts, -1)
    after_rests = jnp.pad(parts, [(0, 0)] * 4 + [(1, 0)]).reshape(*odds.shape[:3], -1)
    return jnp.pad(after_rests, [(0, 0)] * 3 + [(0, 1)]).swapaxes(1, 2)


def _path_bias(kinds: Int[Array, "batch steps"], config: ChainConfig, is_early: Array) -> Array:
    """Keeps rest from swallowing the activity, and any one state from swallowing the others."""
    chain, active = config.chain, (kinds == ACTIVE)[..., None]
    progress = (jnp.cumsum(active, axis=1) - 0.5) / active.sum(axis=1, keepdims=True).clip(1)
    distance = jnp.abs(progress * config.states_per_class - (chain + 0.5))
    firmness = jnp.where(is_early, 4, 2 / config.states_per_class)
    of_states = -firmness * distance - _REST_PENALTY * (kinds == PADDING)[..., None]
    of_states -= _REST_PENALTY * (is_early & ~active)
    return jnp.where(chain < 0, -_REST_PENALTY * active, of_states)


def _retimed(key: Array, inputs: Array) -> Array:
    batch, steps = inputs.shape[:2]
    pace, uneven, shift = jax.random.uniform(key, (3, batch, 1), minval=-1)
    times = np.linspace(-0.5, 0.5, steps, dtype=np.float32)
    times = (
        jnp.exp(_PACE * pace) * times
        + _UNEVEN_PACE * uneven * np.cos(np.pi * times)
        + _SHIFT * shift
    )
    places = ((times + 0.5) * (steps - 1)).clip(0, steps - 1.001)
    before, after = (
        jnp.take_along_axis(inputs, (places.astype(int) + each)[..., None], axis=1)
        for each in (0, 1)
    )
    mixed = before + (places % 1)[..., None] * (after - before)
    return mixed.at[..., 0].set(jnp.round(mixed[..., 0]))


def _mean_where(chosen: Array, hidden: Array) -> Float[Array, "batch features"]:
    return jnp.where(chosen[..., None], hidden, 0).sum(axis=1) / chosen.sum(
        axis=1, keepdims=True
    ).clip(1)
