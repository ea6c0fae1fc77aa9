"""The `features` encoder: joints as points in space, and anything else as plain numbers.

It learns only each column's scale. NaN is missing throughout, and ends as the column's mean.
"""

from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lcnn_jax.preprocessing.steps import Block, shared_units

Values = Float[Array, "batch steps *values"]
Steps = Bool[Array, "batch steps"]

_FARTHEST = 6  # units
# The largest changes that augmentation makes: in radians, as a ratio's log, and in units.
_TURN, _STRETCH, _POSTURE, _JITTER = 0.25, 0.15, 0.04, 0.01
_GAIN, _OFFSET, _NOISE = 0.2, 0.3, 0.03
_SPREADS = 5  # a few performers differ less than the next ones will
_LOST = 0.03  # of the points or values, in half of the clips


class Scale(NamedTuple):
    """Of each column, over the training clips.

    Attributes:
        mean: its mean.
        unit: what it is divided by; 0 if it never varied.
        spread: how much its mean over a clip varies among the clips of one class.
    """

    mean: Array
    unit: Array
    spread: Array


def columns(
    values: Values, real: Steps | None, block: Block
) -> Float[Array, "batch steps columns"]:
    """What the network sees of each step, before scaling. Padding must repeat the last step."""
    return jnp.concatenate(_groups(block, values, real), axis=-1)


def measure_scale(
    means: np.ndarray, variances: np.ndarray, labels: np.ndarray, block: Block
) -> Scale:
    """From each clip's mean and variance of each column."""
    known = np.ma.masked_invalid(means.astype(np.float64))
    total = known.var(axis=0) + np.ma.masked_invalid(variances.astype(np.float64)).mean(axis=0)
    deviation = np.sqrt(total.filled(0))
    of_classes = np.ma.stack([known[labels == each].var(axis=0) for each in np.unique(labels)])
    one_step = jax.ShapeDtypeStruct((1, 1, *block.shape), np.float32)
    sizes = [each.shape[-1] for each in jax.eval_shape(partial(_groups, block), one_step, None)]
    unit = np.concatenate([*map(shared_units, np.split(deviation, np.cumsum(sizes)[:-1]))])
    scale = known.mean(axis=0).filled(0), unit, np.sqrt(of_classes.mean(axis=0).filled(0))
    return Scale(*map(jnp.float32, scale))


def scaled(columns: Array, scale: Scale) -> Array:
    """A column that never varied in training has taught nothing, whatever it does later."""
    standard = jnp.where(scale.unit > 0, (columns - scale.mean) / scale.unit, 0)
    return jnp.nan_to_num(standard).clip(-_FARTHEST, _FARTHEST)


def augment(key: Array, values: Values, scale: Scale, is_active: Steps) -> Values:
    """Another performer and sensor. Nothing is mirrored."""
    keys = iter(jax.random.split(key, 6))
    batch, _, count = values.shape[:3]

    def uniform(*shape: int) -> Array:
        return jax.random.uniform(next(keys), (batch, 1, *shape), minval=-1)

    noise = jax.random.uniform(next(keys), values.shape, minval=-1) * jnp.abs(
        uniform(*[1] * (values.ndim - 2))
    )
    is_lost = (uniform(count) > 1 - 2 * _LOST) & (uniform(1) > 0)
    if values.ndim == 3:
        usual = jnp.nanmean(values, axis=1, keepdims=True)
        values = usual + (values - usual) * jnp.exp(_GAIN * uniform(count))
        unit, spread = scale.unit[:count], scale.spread[:count]
        values += (_OFFSET * unit + _SPREADS * spread) * uniform(count) + _NOISE * unit * noise
        return jnp.where(is_lost, jnp.nan, values)
    axes = values.shape[3]
    turn, stretch = _TURN * uniform(axes, axes), jnp.exp(_STRETCH * uniform(1, axes))
    # To second order, the exponential of a skew matrix, which is a rotation.
    skew = jnp.triu(turn, 1) - jnp.triu(turn, 1).swapaxes(2, 3)
    rotation = jnp.eye(axes) + skew + jnp.matmul(skew, skew, precision="highest") / 2
    size = body_size(values, None)
    turned = sum(
        (values * stretch)[..., axis, None] * rotation[:, :, None, axis] for axis in range(axes)
    )
    posture = jax.random.uniform(jax.random.fold_in(key, 1), (batch, 1, count, axes), minval=-1)
    return jnp.where(
        is_lost[..., None], jnp.nan, turned + size * (_POSTURE * posture + _JITTER * noise)
    )


def _groups(block: Block, values: Values, real: Steps | None) -> list[Array]:
    if block.is_embedding:
        groups = [values]
    elif values.ndim != 4:
        values = values.reshape(*values.shape[:2], -1)
        groups = [values, _velocity(values), values - _usual(values)]
    else:
        centre, size = jnp.nanmean(values, axis=2, keepdims=True), body_size(values, real)
        pose = (values - centre) / size
        groups = [pose, _velocity(values) / size, _velocity(centre) / size, pose - _usual(pose)]
    return [each.reshape(*each.shape[:2], -1) for each in groups]


def body_size(points: Values, real: Steps | None) -> Float[Array, "batch 1 1 1"]:
    """How far a clip's points lie from their centre."""
    offsets = points - jnp.nanmean(points, axis=2, keepdims=True)
    squares = reduce(jnp.add, jnp.unstack(offsets**2, axis=3))  # A CPU sums a short axis slowly.
    squares = squares if real is None else jnp.where(real[..., None], squares, jnp.nan)
    size = jnp.sqrt(jnp.nanmean(squares, axis=(1, 2)))[:, None, None, None]
    return jnp.where(size > 0, size, 1)


def _velocity(values: Array) -> Array:
    padded = _held(values, 1)
    return padded[:, 2:] - padded[:, :-2]


def _usual(values: Array) -> Array:
    """The mean of a few steps round each, which takes out where and how someone stands."""
    padded, steps = _held(values, 12), values.shape[1]
    return reduce(jnp.add, (padded[:, start : start + steps] for start in (0, 6, 18, 24))) / 4


def _held(values: Array, steps: int) -> Array:
    return jnp.pad(values, ((0, 0), (steps, steps), *[(0, 0)] * (values.ndim - 2)), mode="edge")
