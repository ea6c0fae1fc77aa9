"""Mends depth that went through lossy compression or smooth resizing.

Both blend a surface with the zeros beside it. What they leave near 0 would pass for something very
close to the camera, and their ripples for motion.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from lcnn_jax.preprocessing.neighbourhood import extreme_nearby

STRAY = 0.15  # of the farthest value: anything lower was missing
_LOW = 0.35  # likewise: where the lowest values are looked for
# Beside missing depth, of the farthest neighbour: more missing than not, and partly missing.
_MOSTLY_MISSING, _BLENDED = 0.5, 0.85
_SMOOTHING = 1 / 80  # of the frame's shorter side
_BATCH = 32


def is_lossy(depth: np.ndarray) -> bool:
    """Whether values run right down to 0. No sensor measures so near, in any unit."""
    lowest = np.unique(depth[(depth > 0) & (depth < _LOW * depth.max())])[:4]
    return len(lowest) == 4 and bool(lowest[0] <= lowest[-1] - lowest[0])


def mended(depth: np.ndarray, farthest: float) -> np.ndarray:
    """`[frames, height, width]` float32, given the recording's largest value."""
    depth = np.where(depth > STRAY * farthest, depth, 0).astype(np.float32)
    for _ in range(2):
        depth[_is_rim(depth, _MOSTLY_MISSING)] = 0
    trusted = (depth > 0) & ~_is_rim(depth, _BLENDED)
    total, weight = (
        ndimage.gaussian_filter(each, _SMOOTHING * min(depth.shape[1:]), truncate=2.5, axes=(1, 2))
        for each in (depth * trusted, trusted.astype(np.float32))
    )
    return np.divide(total, weight, out=np.zeros_like(depth), where=(depth > 0) & (weight > 1e-3))


def mended_in_turn(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """For a recording that is too long to hold. Once it has proved lossy, it stays so."""
    frames, farthest, has_proved_lossy = iter(frames), 0.0, False
    while batch := list(itertools.islice(frames, _BATCH)):
        depth = np.stack(batch)
        farthest = max(farthest, float(depth.max()))
        has_proved_lossy = has_proved_lossy or is_lossy(depth)
        yield from mended(depth, farthest) if has_proved_lossy else batch


def _is_rim(depth: np.ndarray, share: float) -> np.ndarray:
    beside_missing = extreme_nearby(depth == 0, np.maximum)
    return beside_missing & (depth < share * extreme_nearby(depth, np.maximum))
