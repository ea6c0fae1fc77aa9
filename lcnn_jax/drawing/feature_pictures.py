"""Small pictures of features, so that they can stand in a filmstrip."""

import math

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

_SIDE, _DOT = 120, 2.5


def feature_pictures(frames: np.ndarray) -> np.ndarray:
    """RGB bytes: joints as dots at their first two coordinates, or values as a grid of shades."""
    known = np.ma.masked_invalid(frames)
    return _dots(known[..., :2], is_y_up=frames.shape[2] == 3) if frames.ndim == 3 else _grid(known)


def _dots(points: np.ma.MaskedArray, *, is_y_up: bool) -> np.ndarray:
    """In a picture y points down, and in space mostly up."""
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    places = (points - (low + high) / 2) / ((high - low).max() or 1) * (1, -1 if is_y_up else 1)
    colours = matplotlib.colormaps["turbo"](np.linspace(0, 1, points.shape[1]), bytes=True)
    pictures = []
    for frame in (_SIDE * (0.5 + 0.9 * places)).filled(-_SIDE):
        pen = ImageDraw.Draw(picture := Image.new("RGB", (_SIDE, _SIDE), "white"))
        for (x, y), colour in zip(frame, colours, strict=True):
            pen.ellipse((x - _DOT, y - _DOT, x + _DOT, y + _DOT), tuple(colour[:3]))
        pictures.append(np.asarray(picture))
    return np.stack(pictures)


def _grid(values: np.ma.MaskedArray) -> np.ndarray:
    side = math.ceil(values.shape[1] ** 0.5)
    shades = (0.5 + (values - values.mean(axis=0)) / values.std(axis=0) / 5).filled(0.5)
    cells = np.pad(shades, ((0, 0), (0, side**2 - shades.shape[1])), constant_values=0.5)
    spread = np.arange(_SIDE) * side // _SIDE
    grid = cells.reshape(-1, side, side)[:, spread][:, :, spread]
    return matplotlib.colormaps["RdBu_r"](grid.clip(0, 1), bytes=True)[..., :3]
