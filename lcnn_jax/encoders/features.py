"""The `features` encoder: joints as points in space, and anything else as plain numbers.

It learns only each column's scale. NaN is missing throughout, and ends as the column's mean.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Values = Float[Array, "batch steps *values"]
Steps = Bool[Array, "batch steps"]

_FARTHEST = 6  # standard deviations
# The largest changes that augmentation makes: in radians, as a ratio's log, and in deviations.
_TURN, _STRETCH, _POSTURE, _JITTER = 0.25, 0.15, 0.04, 0.01
_GAIN, _OFFSET, _NOISE = 0.2, 0.3, 0.03
_LOST = 0.03  # of the points or values, in half of the clips


def columns(values: Values, real: Steps | None) -> Float[Array, "batch steps columns"]:
    """What the network sees of each step, before scaling. Padding must repeat the last step."""
    if values.ndim == 3:
        parts = [values, _velocity(values), values - _usual(values)]
    else:
        centre, pose, size = _centred(values, real)
        parts = [pose, _velocity(values) / size, _velocity(centre) / size, pose - _usual(pose)]
    return jnp.concatenate([each.reshape(*each.shape[:2], -1) for each in parts], axis=-1)


def scaled(columns: Array, mean: Array, deviation: Array) -> Array:
    """A column that never varied in training has taught nothing, whatever it does later."""
    standard = jnp.where(deviation > 0, (columns - mean) / deviation, 0)
    return jnp.nan_to_num(standard).clip(-_FARTHEST, _FARTHEST)


def augment(key: Array, values: Values, deviation: Array) -> Values:
    """Another performer and sensor. `deviation` is that of the columns. Nothing is mirrored."""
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
        values += deviation[:count] * (_OFFSET * uniform(count) + _NOISE * noise)
        return jnp.where(is_lost, jnp.nan, values)
    axes = values.shape[3]
    turn, stretch = _TURN * uniform(axes, axes), jnp.exp(_STRETCH * uniform(1, axes))
    # To second order, the exponential of a skew matrix, which is a rotation.
    skew = jnp.triu(turn, 1) - jnp.triu(turn, 1).swapaxes(2, 3)
    rotation = jnp.eye(axes) + skew + skew @ skew / 2
    _, _, size = _centred(values, None)
    turned = sum(
        (values * stretch)[..., axis, None] * rotation[:, :, None, axis] for axis in range(axes)
    )
    posture = jax.random.uniform(jax.random.fold_in(key, 1), (batch, 1, count, axes), minval=-1)
    return jnp.where(
        is_lost[..., None], jnp.nan, turned + size * (_POSTURE * posture + _JITTER * noise)
    )


def _centred(points: Values, real: Steps | None) -> tuple[Array, Array, Array]:
    """Each step's centre, its points about that in body sizes, and the clip's body size."""
    centre = jnp.nanmean(points, axis=2, keepdims=True)
    squares = jnp.square(points - centre).sum(axis=3)
    squares = squares if real is None else jnp.where(real[..., None], squares, jnp.nan)
    size = jnp.sqrt(jnp.nanmean(squares, axis=(1, 2)))[:, None, None, None]
    size = jnp.where(size > 0, size, 1)
    return centre, (points - centre) / size, size


def _velocity(values: Array) -> Array:
    padded = _held(values, 1)
    return padded[:, 2:] - padded[:, :-2]


def _usual(values: Array) -> Array:
    """The mean of a few steps round each, which takes out where and how someone stands."""
    padded, steps = _held(values, 12), values.shape[1]
    return jnp.stack([padded[:, start : start + steps] for start in (0, 6, 18, 24)]).mean(axis=0)


def _held(values: Array, steps: int) -> Array:
    return jnp.pad(values, ((0, 0), (steps, steps), *[(0, 0)] * (values.ndim - 2)), mode="edge")
