"""The `pixels` encoder: shape and motion in a grid of cells, for what has no skeleton."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders import features
from lcnn_jax.preprocessing.active_region import despeckle, find_motion, find_subject, frame_round
from lcnn_jax.preprocessing.exposure import well_exposed
from lcnn_jax.preprocessing.frames import LUMA
from lcnn_jax.preprocessing.lossy_depth import is_lossy, mended, mended_in_turn
from lcnn_jax.preprocessing.resample import Box, box_lines, in_cells, resample, resample_valid
from lcnn_jax.preprocessing.steps import Block, step_frames
from lcnn_jax.reading.clip import Clip, StreamName

_SIDE, _CELLS, _DIRECTIONS = 48, 6, 8
_RELIEF = 0.25  # the range of depth that keeps its contrast, in the subject's sizes
_MINOR = 0.4  # of the busiest region's motion: anything less is stray
# Augmentation: in cells, as a ratio's log, and the share of clips that may get another's corner.
_SHIFT, _ZOOM, _STRAY = 0.5, 0.15, 0.6
_OF_THE_SPREAD = 0.3  # A cell's usual level tells more than a joint's usual place does.


class View(NamedTuple):
    """What to look at in each step: a box, and for depth, a distance and the ratio round it."""

    boxes: Sequence[Box]
    distances: np.ndarray
    reliefs: np.ndarray

    def outlines(self, frames: np.ndarray) -> Float[np.ndarray, "steps 4 2 2"]:
        return box_lines(np.array(self.boxes)) / frames.shape[2:0:-1]


@dataclass(frozen=True)
class PixelEncoder:
    """An `Encoder` that looks at the busiest region, or else the whole frame."""

    stream: StreamName
    crop: bool = True
    is_grey: bool = False

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (Block("pixels", shape(3 if self.stream == "rgb" and not self.is_grey else 1)),)

    def check(self, clip: Clip) -> None:
        clip.require([self.stream])

    def encode(self, clip: Clip, steps: int) -> list[np.ndarray]:
        batches = step_frames(clip, self.stream, steps)
        if self.is_grey:
            batches = ((each @ LUMA)[..., None] for each in batches)
        return [describe(batches, self._view(clip, steps))]

    def outlines(self, clip: Clip, steps: int) -> np.ndarray:
        return self._view(clip, len(clip.positions)).outlines(clip.frames(self.stream))

    def _view(self, clip: Clip, steps: int) -> View:
        frames = clip.frames(self.stream)
        box, distance, relief = Box.whole(frames), 1.0, 1.0
        if self.stream == "rgb":
            if self.crop:
                moving = find_motion(frames[well_exposed(frames)], _MINOR, ignore_captions=True)
                box = frame_round(moving, (_SIDE, _SIDE), within=box)
        elif (frames := mended(frames, frames.max()) if is_lossy(frames) else frames).any():
            focus, size, distance = find_subject(despeckle(frames), _MINOR)
            relief = _RELIEF * (size / min(frames.shape[1:]) if self.crop else 2)
            box = frame_round(focus, (_SIDE, _SIDE), within=box) if self.crop else box
        return View([box] * steps, np.full(steps, distance), np.full(steps, relief))


def shape(planes: int = 1) -> tuple[int, int, int]:
    return _CELLS, _CELLS, planes + _DIRECTIONS + 3


def describe(batches: Iterable[np.ndarray], view: View) -> np.ndarray:
    """For each step and cell: its level, its edges by direction, and its motion."""
    described, last, step = [], None, 0
    for frames in batches:
        steps = slice(step, step + len(frames))
        own = View(view.boxes[steps], view.distances[steps], view.reliefs[steps])
        planes = _colours(frames, own) if frames.ndim == 4 else _closeness(frames, own)
        images = planes.mean(axis=1)
        change = np.diff(images, axis=0, prepend=images[:1] if last is None else last)
        described.append(np.concatenate([_pooled(planes), *_edges_and_motion(images, change)], 1))
        last, step = images[-1:], step + len(frames)
    return np.moveaxis(np.concatenate(described), 1, -1)


def augment(key: Array, cells: Array, scale: features.Scale, is_active: Array) -> Array:
    """Another framing, and something else that moves in a corner."""
    flat_key, frame_key, stray_key = jax.random.split(key, 3)
    shift, zoom = jax.random.uniform(frame_key, (2, 2, len(cells), 1, 1), minval=-1)
    places = np.arange(_CELLS) - (_CELLS - 1) / 2
    sources = (places[:, None] * jnp.exp(_ZOOM * zoom) + _SHIFT * shift).clip(*places[[0, -1]])
    rows, columns = (1 - jnp.abs(sources - places)).clip(0)
    cells = jnp.einsum("bik,btklv->btilv", rows, cells, precision="highest")
    cells = jnp.einsum("bjl,btilv->btijv", columns, cells, precision="highest")

    y, x, chance = jax.random.uniform(stray_key, (3, len(cells), 1, 1, 1, 1), minval=-1)
    is_stray = (y * places[:, None, None] > 0.9) & (x * places[:, None] > 0.9)
    is_stray &= chance > 1 - 2 * _STRAY
    cells = jnp.where(is_stray, jnp.roll(cells, (1, 5, 2, 2), (0, 1, 2, 3)), cells)
    flat = cells.reshape(*cells.shape[:2], -1)
    steady = scale._replace(spread=scale.spread * _OF_THE_SPREAD)
    return features.augment(flat_key, flat, steady, is_active).reshape(cells.shape)


def _colours(frames: np.ndarray, view: View) -> np.ndarray:
    return resample(np.moveaxis(frames, -1, 1), view.boxes[0], (_SIDE, _SIDE)) / 255


def _closeness(frames: np.ndarray, view: View) -> np.ndarray:
    """From 0, for missing or far behind the subject, to 1."""
    planes = []
    for frame, box, distance, relief in zip(mended_in_turn(frames), *view, strict=True):
        closeness = 1 + np.tanh((1 - frame / np.float32(distance)) / np.float32(relief))
        planes.append(resample_valid(closeness, frame > 0, box, (_SIDE, _SIDE)) / 2)
    return np.stack(planes)[:, None]


def _edges_and_motion(images: np.ndarray, change: np.ndarray) -> list[np.ndarray]:
    down, across = np.gradient(images, axis=(1, 2))
    strength = np.hypot(down, across) + 1e-6
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)[:, None, None]
    along = np.cos(angles) * across[:, None] + np.sin(angles) * down[:, None]
    agreement = along / strength[:, None]
    # Faint edges, such as a finger's before the palm, count nearly as much as outlines.
    edges = (3.4 * agreement - 2.4).clip(0) * np.tanh(strength / 0.03)[:, None]
    moved = np.tanh(change / 0.1)
    flows = [np.abs(moved), *(moved * each / (strength + 0.02) for each in (down, across))]
    return [2 * np.sqrt(_pooled(edges) + 0.01), 2 * _pooled(np.stack(flows, axis=1))]


def _pooled(planes: np.ndarray) -> np.ndarray:
    return in_cells(planes, (_CELLS, _CELLS))
