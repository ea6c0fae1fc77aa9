"""Finds colour frames that are far darker or brighter than the rest, as when a camera starts."""

import numpy as np

from lcnn_jax.reading.clip import nearest

_USUAL_GAIN = (0.9, 1.1)
_BLACK_LEVEL = 8
# For longer than this share of a clip, darkness may be the point, as before a lamp goes on.
_SETTLING = 0.2


def well_exposed(rgb: np.ndarray) -> np.ndarray:
    """For each frame, the nearest one that is exposed like most: as a rule, itself."""
    step = max(1, min(rgb.shape[1:3]) // 15)
    grey = (
        rgb[:, ::step, ::step].mean(axis=3, dtype=np.float32).reshape(len(rgb), -1) + _BLACK_LEVEL
    )
    ratios = np.sort(grey / np.median(grey, axis=0), axis=1)
    # Exposure changes nearly every pixel the same way, unlike a person or a moving camera.
    lower, upper = ratios[:, ratios.shape[1] // 4], ratios[:, 3 * ratios.shape[1] // 4]
    usual = np.flatnonzero((upper > _USUAL_GAIN[0]) & (lower < _USUAL_GAIN[1]))
    frames = np.arange(len(rgb))
    return usual[nearest(usual, frames)] if 2 * len(usual) > len(rgb) else frames


def settled(well_exposed: np.ndarray) -> np.ndarray:
    """Each frame itself, but for the first few if the camera was still adjusting."""
    first = well_exposed[0] if well_exposed[0] <= _SETTLING * len(well_exposed) else 0
    return np.arange(len(well_exposed)).clip(first)
