"""Random changes to prepared clips, made on the device inside the training step."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders.subnetwork import Videos
from lcnn_jax.preprocessing.frames import FrameInput
from lcnn_jax.support.batching import on_each_device

# The largest change of each kind, as a share of the clip, the frame or the value.
_TRIM, _PACE = 0.1, 0.06
_ZOOM, _STRETCH, _SHIFT, _ROLL, _PARALLAX = 0.12, 0.12, 0.06, 0.1, 0.055
_GAIN, _SLOPE = 0.15, 0.1

# With time innermost, moving a pixel is one contiguous copy.
Planes = Float[Array, "batch planes height width frames"]


def augment(key: Array, videos: Videos, spec: FrameInput) -> Videos:
    """Retime, warp and shade each clip, and view its depth from a little to one side.

    Nothing is mirrored or reversed, since that can change the label.
    """
    draws = jax.random.uniform(key, (13, len(videos)), minval=-1).T
    by_channel = [
        on_each_device(
            partial(_change, is_closeness=channel == "depth" and not spec.standardise),
            None,
            (videos[..., spec.planes_of(channel)], draws),
        )
        for channel in spec.channels
    ]
    # Joined in the layout that `lite` turns them back into, so that XLA undoes both steps.
    planes = jnp.concatenate([jnp.moveaxis(each, 0, 3) for each in by_channel])
    return planes.transpose(3, 4, 1, 2, 0)


def _change(_: None, clips: tuple[Videos, Array], *, is_closeness: bool) -> Planes:
    videos, draws = clips[0], clips[1].T[..., None, None]
    height, width = videos.shape[2:4]
    start, end, pace, parallax, zoom, tall, wide, down, right, roll, gain, across, along = draws
    if is_closeness:
        videos = _from_the_side(videos[..., 0], parallax[..., None])[..., None]
    planes = _retime(videos, start, end, pace).transpose(0, 4, 2, 3, 1)

    y = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None]
    x = np.linspace(-0.5, 0.5, width, dtype=np.float32)
    rows = jnp.exp(_ZOOM * zoom + _STRETCH * tall / 2) * y + _ROLL * roll * x + _SHIFT * down
    columns = jnp.exp(_ZOOM * zoom + _STRETCH * wide) * x - _ROLL * roll * y + _SHIFT * right
    shade = 1 + _GAIN * gain + _SLOPE * (2 * across * x + along * y)
    return _sample(planes, (rows + 0.5) * (height - 1), (columns + 0.5) * (width - 1), shade)


def _retime(videos: Videos, start: Array, end: Array, pace: Array) -> Videos:
    frames = videos.shape[1]
    progress = jnp.linspace(0, 1, frames)
    progress += _PACE * pace * jnp.sin(jnp.pi * progress)
    progress += _TRIM * (start * (1 - progress) + end * progress)
    instants = jnp.round(progress.clip(0, 1) * (frames - 1)).astype(jnp.int32)
    # As a product, this also keeps XLA from repeating the work before it for each later read.
    chosen = (instants.swapaxes(1, 2) == np.arange(frames)).astype(videos.dtype)
    rows = jnp.matmul(chosen, videos.reshape(len(videos), frames, -1), precision="highest")
    return rows.reshape(videos.shape)


def _from_the_side(closeness: Float[Array, "batch frames height width"], amount: Array) -> Array:
    """Slide each pixel sideways by its closeness. The nearest to land in a place hides the rest."""
    width = closeness.shape[3]
    most = round(_PARALLAX * width)
    left, right = (edge.repeat(most, axis=3) for edge in (closeness[..., :1], closeness[..., -1:]))
    padded = jnp.concatenate([left, closeness, right], axis=3)

    def landing(step: int) -> Array:
        source = padded[..., most - step : most - step + width]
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
