"""Cuts a box out of frames and resizes it."""

from typing import NamedTuple

import numpy as np

# An output pixel with less real depth under it than this is missing.
_LEAST_COVERAGE = 0.25


class Box(NamedTuple):
    """Edges in pixels. They may be fractions, and may lie outside the frame."""

    top: float
    bottom: float
    left: float
    right: float

    @property
    def longer_side(self) -> float:
        return max(self.bottom - self.top, self.right - self.left)

    @classmethod
    def whole(cls, frames: np.ndarray) -> "Box":
        return cls(0, frames.shape[1], 0, frames.shape[2])


def box_lines(boxes: np.ndarray) -> np.ndarray:
    """`[boxes, 4, 2, 2]` the sides of `[boxes, 4]`, as pairs of `(x, y)`."""
    corners = boxes[:, [(2, 0), (3, 0), (3, 1), (2, 1)]]
    return np.stack([corners, np.roll(corners, 1, axis=1)], axis=2)


def trim(frames: np.ndarray, box: Box) -> tuple[np.ndarray, Box]:
    """Drop the pixels that resampling `box` cannot read, and move the box to match."""
    top, left = max(int(box.top) - 1, 0), max(int(box.left) - 1, 0)
    moved = Box(box.top - top, box.bottom - top, box.left - left, box.right - left)
    return frames[:, top : int(box.bottom) + 2, left : int(box.right) + 2], moved


def resample(frames: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
    """Resize `box` of `[..., height, width]` frames to `size`. Outside the frame is 0."""
    rows = _filter(box.top, box.bottom, size[0], frames.shape[-2])
    columns = _filter(box.left, box.right, size[1], frames.shape[-1])
    return rows @ frames.astype(np.float32, copy=False) @ columns.T


def resample_valid(
    frames: np.ndarray, valid: np.ndarray, box: Box, size: tuple[int, int]
) -> np.ndarray:
    """Like `resample`, but averages valid pixels only, and gives 0 where there are hardly any."""
    coverage = resample(valid, box, size)
    total = resample(frames * valid, box, size)
    return np.divide(total, coverage, out=np.zeros_like(total), where=coverage > _LEAST_COVERAGE)


def in_cells(planes: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Means over cells that overlap, so that a small shift makes a small change."""
    rows, columns = map(_tents, planes.shape[-2:], grid)
    return rows @ planes @ columns.T


def _tents(pixels: int, cells: int) -> np.ndarray:
    places = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    weights = (1 - np.abs(places - np.arange(cells)[:, None])).clip(0).astype(np.float32)
    return weights / weights.sum(axis=1, keepdims=True)


def _filter(start: float, end: float, count: int, source_count: int) -> np.ndarray:
    """Weights `[count, source_count]`: area averages when shrinking, linear when enlarging."""
    step = (end - start) / count
    centres = start + (np.arange(count)[:, None] + 0.5) * step
    width = max(step, 1.0)
    edges = np.arange(source_count + 1)
    weights = np.diff(np.clip(edges, centres - width / 2, centres + width / 2))
    inside = (centres >= 0) & (centres <= source_count)
    total = np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    return (weights * inside / total).astype(np.float32)
