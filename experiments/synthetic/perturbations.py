"""Changes to a recording that should not change its label."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.read import read_clip

# Depths are multiples of the person's. For someone 2.8 m away, the wall is 0.4 to 2 m behind, and
# the noise is a first-generation Kinect's 11 mm.
_WALL = (1.14, 1.71)
_NEAREST_BOX = 1.1
_NOISE = 0.004
_MISSING_PIXELS = 0.02
_MISSING_BLOBS = 0.03
_BLOB_RADIUS = 0.015  # of the frame's height


def perturbed(dataset: Dataset, change: Callable[[Clip], Clip]) -> Dataset:
    """The dataset with each clip changed as it is read. Boundaries no longer hold, and go."""
    return dataset.subset(
        replace(example, read=partial(_read_changed, example, change), boundaries=())
        for example in dataset
    )


def cluttered(dataset: Dataset, *, seed: int = 0) -> Dataset:
    """The dataset with `clutter` in every clip. Each clip has a room of its own."""
    return replace(
        perturbed(dataset, partial(clutter, seed=seed)), name=f"{dataset.name}, cluttered"
    )


def rescale_depth(clip: Clip, factor: float) -> Clip:
    """Depth in another unit. Whole numbers stay whole if they fit."""
    return _with_depth(clip, clip.frames("depth") * np.float32(factor))


def shift(clip: Clip, *, right: float = 0, down: float = 0) -> Clip:
    """The picture moved by shares of the frame. What comes into view is missing, or black."""

    def moved(frames: np.ndarray) -> np.ndarray:
        offsets = np.zeros(frames.ndim)
        offsets[1:3] = np.round(np.multiply((down, right), frames.shape[1:3]))
        return ndimage.shift(frames, offsets, order=0)

    return _with_each_stream(clip, moved)


def change_speed(clip: Clip, speed: float) -> Clip:
    """Played `speed` times as fast, by dropping or repeating frames."""
    return _with_each_stream(
        clip, lambda frames: frames[np.arange(0, len(frames), speed).astype(int)]
    )


def clutter(clip: Clip, *, seed: int = 0) -> Clip:
    """Put a static room behind a person whose background was removed, and sensor faults over both.

    The room and the faults follow from the seed and the clip's content.
    """
    depth = clip.frames("depth")
    person = depth > 0
    if not person.any():
        raise DataError(f"{clip.name} has no depth to put a room behind")
    random = np.random.default_rng((seed, int(clip.content_hash(["depth"]), 16)))
    distance = np.float32(np.median(depth[person]))
    # A percentile, since stray pixels may lie below the feet.
    feet = float(np.percentile(np.nonzero(person)[1], 99.5))
    scene = np.where(person, depth / distance, _room(depth.shape[1], depth.shape[2], feet, random))
    scene += _NOISE * scene**2 * random.standard_normal(scene.shape, np.float32)
    scene[_holes(scene.shape, random)] = 0
    return _with_depth(clip, scene * distance)


def _room(height: int, width: int, feet: float, random: np.random.Generator) -> np.ndarray:
    """A slanted wall, a floor that passes under the feet, and boxes that stand on it."""
    horizon = min(height / 2, feet - height / 5)
    below_horizon = (np.arange(height) - horizon).clip(min=1e-3)
    floor = (feet - horizon) / below_horizon
    middle = random.uniform(*_WALL)
    slant = random.uniform(-1, 1) * min(middle - _WALL[0], _WALL[1] - middle, 0.1)
    room = np.minimum(middle + slant * np.linspace(-1, 1, width), floor[:, None])
    for _ in range(random.integers(2, 6)):
        box = random.uniform(_NEAREST_BOX, middle)
        bottom = horizon + (feet - horizon) / box
        top = max(bottom - random.uniform(0.1, 0.55) * height / box, 0)
        left = random.uniform(0, 0.9) * width
        right = left + random.uniform(0.1, 0.3) * width / box
        face = room[round(top) : round(bottom), round(left) : round(right)]
        np.minimum(face, box, out=face)
    return room.astype(np.float32)


def _holes(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Single pixels that flicker from frame to frame, and blobs that last a few frames."""
    radius = _BLOB_RADIUS * shape[1]
    field = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), (1, radius, radius))
    blobs = field > np.quantile(field, 1 - _MISSING_BLOBS)
    return blobs | (random.random(shape, np.float32) < _MISSING_PIXELS)


def _read_changed(example: Example, change: Callable[[Clip], Clip]) -> Clip:
    return change(example.read()).named(example.id)


def _with_depth(clip: Clip, depth: np.ndarray) -> Clip:
    if clip.frames("depth").dtype == np.uint16 and depth.max() <= np.iinfo(np.uint16).max:
        depth = depth.round().astype(np.uint16)
    return read_clip(clip.rgb, depth)


def _with_each_stream(clip: Clip, change: Callable[[np.ndarray], np.ndarray]) -> Clip:
    rgb, depth = (None if frames is None else change(frames) for frames in (clip.rgb, clip.depth))
    return read_clip(rgb, depth)
