"""Random changes to prepared clips, made on the device inside the training step."""

import json
import os
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.subnetwork import Videos

_A = dict(  # noqa: C408
    zoom=0.12,
    stretch=0.12,
    shift=0.06,
    ends=0.1,
    pace=0.06,
    gain=0.15,
    turn=0.1,
    tilt=0.1,
    off=0.05,
)
_A.update(json.loads(os.environ.get("AUG", "{}")))


def augment(key: Array, videos: Videos, config: ModelConfig) -> Videos:
    """Zoom, shift, turn, brighten and retime each clip. Left and right are kept."""
    draws = jax.random.uniform(key, (len(videos), 12), minval=-1)
    return jax.vmap(partial(_augment_clip, config=config))(videos, draws)


def _augment_clip(video: Array, draws: Array, config: ModelConfig) -> Array:
    frames, height, width, planes = video.shape
    start, end, pace, zoom, tall, wide, down, right, turn, gain, yaw, pitch = draws

    progress = jnp.linspace(0, 1, frames)
    progress += _A["pace"] * pace * jnp.sin(jnp.pi * progress)
    progress += _A["ends"] * (start * (1 - progress) + end * progress)
    instants = jnp.clip(jnp.round(progress * (frames - 1)), 0, frames - 1).astype(jnp.int32)

    y, x = jnp.meshgrid(
        jnp.linspace(-0.5, 0.5, height), jnp.linspace(-0.5, 0.5, width), indexing="ij"
    )
    scale_y = jnp.exp(_A["zoom"] * zoom + _A["stretch"] * tall / 2)
    scale_x = jnp.exp(_A["zoom"] * zoom + _A["stretch"] * wide)
    rows = (scale_y * y + _A["turn"] * turn * x + _A["shift"] * down + 0.5) * (height - 1)
    columns = (scale_x * x - _A["turn"] * turn * y + _A["shift"] * right + 0.5) * (width - 1)

    # With time innermost, each of the four neighbours is one contiguous copy.
    pixels = video[instants].transpose(1, 2, 0, 3).reshape(height * width, frames * planes)
    top, left = jnp.floor(rows), jnp.floor(columns)
    warped = jnp.zeros_like(pixels)
    for row in (top, top + 1):
        for column in (left, left + 1):
            weight = (1 - jnp.abs(rows - row)) * (1 - jnp.abs(columns - column))
            index = row.clip(0, height - 1) * width + column.clip(0, width - 1)
            warped += weight.reshape(-1, 1) * pixels[index.astype(jnp.int32).ravel()]
    warped = warped.reshape(height, width, frames, planes)
    slope = _A["tilt"] * 2 * (yaw * x + pitch * y / 2)
    warped *= (1 + _A["gain"] * gain + slope)[..., None, None]
    return warped.transpose(2, 0, 1, 3)
