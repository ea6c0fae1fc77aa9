"""Random changes to prepared clips, made on the device inside the training step."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.model.batching import in_chunks, on_each_device
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.subnetwork import Videos

# The largest change of each kind, as a share of the clip, the frame or the value.
_TRIM, _PACE = 0.1, 0.06
_ZOOM, _STRETCH, _SHIFT, _ROLL, _PARALLAX = 0.12, 0.12, 0.06, 0.1, 0.055
_GAIN, _SLOPE = 0.15, 0.1

# With time innermost, moving a pixel is one contiguous copy.
Planes = Float[Array, "batch planes height width frames"]


def augment(key: Array, videos: Videos, config: ModelConfig) -> Videos:
    """Retime, warp and shade each clip, and view its depth from a little to one side.

    Nothing is mirrored or reversed, since that can change the label.
    """
    draws = jax.random.uniform(key, (13, len(videos)), minval=-1).T
    changed = on_each_device(partial(_change, config), None, (videos, draws))
    return changed.transpose(0, 4, 2, 3, 1)


def _change(config: ModelConfig, _: None, clips: tuple[Videos, Array]) -> Planes:
    videos, draws = clips
    height, width = config.frame_size
    start, end, pace, parallax, zoom, tall, wide, down, right, roll, gain, across, along = draws.T[
        ..., None, None
    ]
    planes = _retime(videos, start, end, pace)
    if "depth" in config.channels and not config.standardise:
        depth = config.planes_of("depth")
        # The loop also keeps XLA from repeating this work for each read that follows.
        turned = in_chunks(_from_the_side, None, (planes[:, depth], parallax), on_a_cpu=1)
        planes = planes.at[:, depth].set(turned)

    y = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None]
    x = np.linspace(-0.5, 0.5, width, dtype=np.float32)
    rows = jnp.exp(_ZOOM * zoom + _STRETCH * tall / 2) * y + _ROLL * roll * x + _SHIFT * down
    columns = jnp.exp(_ZOOM * zoom + _STRETCH * wide) * x - _ROLL * roll * y + _SHIFT * right
    shade = 1 + _GAIN * gain + _SLOPE * (2 * across * x + along * y)
    return _sample(planes, (rows + 0.5) * (height - 1), (columns + 0.5) * (width - 1), shade)


def _retime(videos: Videos, start: Array, end: Array, pace: Array) -> Planes:
    frames = videos.shape[1]
    progress = jnp.linspace(0, 1, frames)
    progress += _PACE * pace * jnp.sin(jnp.pi * progress)
    progress += _TRIM * (start * (1 - progress) + end * progress)
    instants = jnp.round(progress.clip(0, 1) * (frames - 1)).astype(jnp.int32)
    chosen = instants == jnp.arange(frames)[:, None]
    return jnp.einsum("bfyxp,bft->bpyxt", videos, chosen.astype(videos.dtype), precision="highest")


def _from_the_side(_: None, clips: tuple[Planes, Array]) -> Planes:
    """Slide each pixel sideways by its closeness. The nearest to land in a place hides the rest."""
    closeness, amount = clips[0], clips[1][..., None, None]
    width = closeness.shape[3]
    most = round(_PARALLAX * width)
    padded = jnp.pad(closeness, ((0, 0), (0, 0), (0, 0), (most, most), (0, 0)), mode="edge")

    def landing(step: int) -> Array:
        source = padded[:, :, :, most - step : most - step + width]
        return jnp.where(jnp.round(most * amount * (2 * source - 1)) == step, source, 0)

    return reduce(jnp.maximum, map(landing, range(-most, most + 1)))


def _sample(planes: Planes, rows: Array, columns: Array, shade: Array) -> Planes:
    """Bilinear sampling at `[batch, height, width]` positions, with the edges repeated."""
    batch, count, height, width, frames = planes.shape
    pixels = planes.reshape(-1, frames)
    first_row = jnp.arange(batch * count).reshape(batch, count, 1, 1) * height
    rows, columns, shade = rows[:, None], columns[:, None], shade[:, None]
    sampled = jnp.zeros_like(pixels)
    for row in (jnp.floor(rows), jnp.floor(rows) + 1):
        for column in (jnp.floor(columns), jnp.floor(columns) + 1):
            weight = shade * (1 - jnp.abs(rows - row)) * (1 - jnp.abs(columns - column))
            row_index = first_row + row.clip(0, height - 1).astype(jnp.int32)
            sources = row_index * width + column.clip(0, width - 1).astype(jnp.int32)
            values = jnp.take(pixels, sources.ravel(), axis=0, mode="clip")
            sampled += jnp.broadcast_to(weight, sources.shape).reshape(-1, 1) * values
    return sampled.reshape(planes.shape)
