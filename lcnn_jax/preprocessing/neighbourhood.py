"""Extremes over each pixel's 3x3 neighbourhood, several times faster than SciPy's filters."""

import numpy as np


def extreme_nearby(frames: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """Over the last two axes. `extreme` is `np.minimum` or `np.maximum`."""
    for _ in range(2):
        found = frames.copy("K")
        extreme(found[..., 1:], frames[..., :-1], out=found[..., 1:])
        extreme(found[..., :-1], frames[..., 1:], out=found[..., :-1])
        frames = found.swapaxes(-1, -2)
    return frames
