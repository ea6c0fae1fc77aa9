"""Random changes to prepared clips, made on the device inside the training step."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.subnetwork import Videos

# The largest change of each kind, as a share of the clip, the frame or the value.
_TRIM, _PACE = 0.1, 0.06
_ZOOM, _STRETCH, _SHIFT, _ROLL, _PARALLAX = 0.12, 0.12, 0.06, 0.1, 0.055
_GAIN, _SLOPE = 0.15, 0.1

# With time innermost, moving a pixel is one contiguous copy.
Planes = Float[Array, "planes height width batch frames"]


def augment(key: Array, videos: Videos, config: ModelConfig) -> Videos:
    """Retime, warp and shade each clip, and view its depth from a little to one side.

    Nothing is mirrored or reversed, since that can change the label.
    """
    batch, _, height, width, _ = videos.shape
    draws = jax.random.uniform(key, (13, batch), minval=-1)
    start, end, pace, parallax, zoom, tall, wide, down, right, roll, gain, across, along = draws
    planes = _retime(videos, start, end, pace).transpose(4, 2, 3, 0, 1)
    if "depth" in config.channels and not config.standardise:
        depth = config.planes_of("depth")
        planes = planes.at[depth].set(_from_the_side(planes[depth], parallax))

    y = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None, None]
    x = np.linspace(-0.5, 0.5, width, dtype=np.float32)[:, None]
    rows = jnp.exp(_ZOOM * zoom + _STRETCH * tall / 2) * y + _ROLL * roll * x + _SHIFT * down
    columns = jnp.exp(_ZOOM * zoom + _STRETCH * wide) * x - _ROLL * roll * y + _SHIFT * right
    shade = 1 + _GAIN * gain + _SLOPE * (2 * across * x + along * y)
    warped = _sample(planes, (rows + 0.5) * (height - 1), (columns + 0.5) * (width - 1), shade)
    return warped.transpose(3, 4, 1, 2, 0)


def _retime(videos: Videos, start: Array, end: Array, pace: Array) -> Videos:
    batch, frames = videos.shape[:2]
    progress = jnp.linspace(0, 1, frames)[:, None]
    progress += _PACE * pace * jnp.sin(jnp.pi * progress)
    progress += _TRIM * (start * (1 - progress) + end * progress)
    instants = jnp.round(progress.clip(0, 1) * (frames - 1)).astype(jnp.int32)
    sources = (jnp.arange(batch) * frames + instants).T.ravel()
    rows = jnp.take(videos.reshape(batch * frames, -1), sources, axis=0, mode="clip")
    return rows.reshape(videos.shape)


def _from_the_side(closeness: Planes, amount: Array) -> Planes:
    """Slide each pixel sideways by its closeness. The nearest to land in a place hides the rest."""
    width = closeness.shape[2]
    most = round(_PARALLAX * width)
    padded = jnp.pad(closeness, ((0, 0), (0, 0), (most, most), (0, 0), (0, 0)), mode="edge")

    def landing(step: int) -> Array:
        source = padded[:, :, most - step : most - step + width]
        return jnp.where(jnp.round(most * amount[:, None] * (2 * source - 1)) == step, source, 0)

    return reduce(jnp.maximum, map(landing, range(-most, most + 1)))


def _sample(planes: Planes, rows: Array, columns: Array, shade: Array) -> Planes:
    """Bilinear sampling at `[height, width, batch]` positions, with the edges repeated."""
    count, height, width, batch, frames = planes.shape
    pixels = planes.reshape(-1, frames)
    first_row = jnp.arange(count).reshape(-1, 1, 1, 1) * height
    sampled = jnp.zeros_like(pixels)
    for row in (jnp.floor(rows), jnp.floor(rows) + 1):
        for column in (jnp.floor(columns), jnp.floor(columns) + 1):
            weight = shade * (1 - jnp.abs(rows - row)) * (1 - jnp.abs(columns - column))
            row_index = first_row + row.clip(0, height - 1).astype(jnp.int32)
            pixel = row_index * width + column.clip(0, width - 1).astype(jnp.int32)
            sources = (pixel * batch + jnp.arange(batch)).ravel()
            values = jnp.take(pixels, sources, axis=0, mode="clip")
            sampled += jnp.tile(weight.ravel(), count)[:, None] * values
    return sampled.reshape(planes.shape)
