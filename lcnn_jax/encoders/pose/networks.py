"""Two small networks: one finds people in a frame, and one finds the joints in a crop of each.

They see the logarithm of depth only in differences, so its unit cannot matter. NaN is missing.
A *place* is `(x, y, log depth)`, in the pixels of a frame whose longer side is `FRAME_SIDE`. A
*box* is the place of a torso, and then the log of the person's standing height in pixels.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders.pose.skeleton import JOINTS

FRAME_SIDE = 160
FOCAL_LENGTH = 145  # a Kinect's. Training varies it.
CELL = 8  # pixels. Each cell votes for a box.
CROP_HEIGHTS = 1.4  # the width of a crop, in standing heights
# A body seen from the front covers about this much, in square standing heights.
BODY_AREA = 0.17
_CROP_SIDE, _REACH = 64, 0.75
_USUAL_LOG_HEIGHT = 4.4

LogDepth = Float[Array, "frames height width"]


class Votes(NamedTuple):
    """For each cell: the log-odds that its middle shows a person, and that person's box."""

    logits: Float[Array, "frames cells"]
    boxes: Float[Array, "frames cells 4"]


class Joints(NamedTuple):
    """Of the person in the middle of a crop, from the box's place and in standing heights.

    Attributes:
        person: the log-odds that there is one.
        points: the joints.
        log_errors: how far off each is likely to be.
        log_weights: how much each cell counts for each joint.
        guesses: each cell's own guess.
    """

    person: Float[Array, " crops"]
    points: Float[Array, "crops joints 3"]
    log_errors: Float[Array, "crops joints"]
    log_weights: Float[Array, "crops cells joints"]
    guesses: Float[Array, "crops cells joints 3"]


class _UNet(nn.Module):
    """Gives maps at a quarter of the input's size, and the coarsest maps."""

    widths: tuple[int, int, int, int]

    @nn.compact
    def __call__(self, planes: Array) -> tuple[Array, Array]:
        def convolve(maps: Array, width: int, size: int = 3, stride: int = 1) -> Array:
            return nn.Conv(width, (size, size), stride)(maps)

        maps, finer = nn.relu(convolve(planes, self.widths[0], 4, 2)), []
        for width in self.widths[1:]:
            maps = nn.relu(convolve(maps, width, 3, 2))
            maps = nn.relu(maps + convolve(maps, width))
            finer.append(maps)
        maps = coarsest = nn.relu(finer.pop() + convolve(maps, self.widths[-1]))
        for skipped in reversed(finer):
            count, height, width, planes_here = skipped.shape
            blocks = nn.Dense(4 * planes_here)(maps).reshape(*maps.shape[:3], 2, 2, -1)
            maps = nn.relu(skipped + blocks.swapaxes(2, 3).reshape(count, height, width, -1))
            maps = nn.relu(maps + convolve(maps, planes_here))
        return maps, coarsest


class Finder(nn.Module):
    @nn.compact
    def __call__(self, frames: LogDepth) -> Votes:
        padding = [(0, 0), *((0, -side % (4 * CELL)) for side in frames.shape[1:])]
        frames = jnp.pad(frames, padding, constant_values=jnp.nan)
        small = frames[:, ::2, ::2]
        usual = jnp.nanmean(small, axis=(1, 2), keepdims=True)
        slopes = [jnp.tanh(each / scale) for each in _slopes(small) for scale in (0.03, 0.3)]
        planes = jnp.stack([~jnp.isnan(small), (small - usual).clip(-2, 2), *slopes], axis=-1)
        maps, _ = _UNet((16, 32, 64, 96))(jnp.nan_to_num(planes))
        outputs = nn.Dense(5, kernel_init=nn.initializers.zeros)(maps)

        middles = cell_middles(frames)
        log_height = _USUAL_LOG_HEIGHT + outputs[..., 4:]
        y, x = CELL * (np.indices(middles.shape[1:]) + 0.5) + 0.5
        own = jnp.stack(jnp.broadcast_arrays(x, y, jnp.nan_to_num(middles)), axis=-1)
        places = own + 0.3 * outputs[..., 1:4] * one_height(jax.lax.stop_gradient(log_height))
        logits = jnp.where(jnp.isnan(middles), -30, 2 * outputs[..., 0] - 3)
        boxes = jnp.concatenate([places, log_height], axis=-1)
        return Votes(logits.reshape(len(frames), -1), boxes.reshape(len(frames), -1, 4))


class JointNetwork(nn.Module):
    @nn.compact
    def __call__(self, crops: Float[Array, "crops side side"]) -> Joints:
        """From `crop`."""
        is_near = jnp.abs(crops) < _REACH
        near = jnp.where(is_near, crops, 0)
        relief = jnp.nan_to_num(crops, nan=_REACH).clip(-_REACH, _REACH)
        marks = is_near, crops <= -_REACH, jnp.isnan(crops), jnp.isposinf(crops)
        slopes = [jnp.tanh(each / 0.04) for each in _slopes(relief)]
        planes = jnp.stack([*marks, 2 * near, jnp.tanh(8 * near), *slopes], axis=-1)
        maps, coarsest = _UNet((24, 48, 96, 160))(planes)

        zeros = nn.initializers.zeros
        whole = nn.Dense(1 + len(JOINTS), kernel_init=zeros)(coarsest.mean(axis=(1, 2)))
        outputs = nn.Dense(4 * len(JOINTS), kernel_init=zeros)(maps)
        outputs = outputs.reshape(len(crops), -1, 4, len(JOINTS))
        log_weights = nn.log_softmax(2 * outputs[:, :, 0], axis=1)
        reach = np.array([[0.1], [0.1], [0.2]], np.float32)
        guesses = crop_cells()[..., None] + outputs[:, :, 1:] * reach
        points = (jnp.exp(log_weights)[:, :, None] * guesses).sum(axis=1)
        return Joints(2 * whole[:, 0], points.mT, whole[:, 1:] - 3, log_weights, guesses.mT)


def crop(frame: Float[Array, "height width"], box: Float[Array, " 4"]) -> Array:
    """Depth behind the box's, in standing heights. Beyond the frame it is infinite."""
    unit = one_height(box[3:])
    x, y = (jnp.floor(box[at] + unit[at] * _across(_CROP_SIDE)).astype(int) for at in (0, 1))
    rows, columns = y.clip(0, frame.shape[0] - 1), x.clip(0, frame.shape[1] - 1)
    is_inside = (rows == y)[:, None] & (columns == x)
    return jnp.where(is_inside, (frame[rows][:, columns] - box[2]) / unit[2], jnp.inf)


def to_frame(points: Array, boxes: Array) -> Array:
    """The places of points that are given from their boxes, in standing heights."""
    return boxes[..., None, :3] + points * one_height(boxes[..., None, 3:])


def from_box(places: Array, boxes: Array) -> Array:
    """The inverse of `to_frame`."""
    return (places - boxes[..., None, :3]) / one_height(boxes[..., None, 3:])


def cell_middles(frames: Array) -> Array:
    return frames[:, CELL // 2 :: CELL, CELL // 2 :: CELL]


def crop_cells() -> Float[np.ndarray, "cells 3"]:
    x, y = np.meshgrid(*[_across(_CROP_SIDE // 4)] * 2)
    return np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3)


def _across(count: int) -> np.ndarray:
    return CROP_HEIGHTS * ((np.arange(count, dtype=np.float32) + 0.5) / count - 0.5)


def one_height(log_height: Array) -> Array:
    return jnp.exp(log_height) * np.array([1, 1, 1 / FOCAL_LENGTH], np.float32)


def _slopes(maps: Array) -> list[Array]:
    padded = jnp.pad(maps, ((0, 0), (0, 1), (0, 1)), mode="edge")
    return [padded[:, 1:, :-1] - maps, padded[:, :-1, 1:] - maps]
