"""Finds where the activity is, over a whole clip. Colour and depth are searched separately."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lcnn_jax.preprocessing.resample import Box

# Depth thresholds are ratios, so that no unit is assumed.
_IN_FRONT = 0.95  # of a pixel's usual depth: something has moved there
_FARTHEST_MOTION = 1.3  # of the depth of most motion: anything behind that is not the subject's
_ROOT = 0.9  # the quantile of moving depths at which a limb meets its body
_BODY = (0.85, 1.07)  # of that depth: where the still body can be
_STEEP = 1.3  # change of log depth over a frame's height: floors, table tops and edges
_WALL = 0.7  # of the frame's width
_MINOR = 0.05  # of the busiest region's motion: a smaller region is noise
_CAPTION = 0.1  # of the frame's height

_SMALLEST = 0.18  # of the frame's shorter side
_MARGIN = 0.08
_MOST_STRETCH = 1.6
_PIXELS_IN_CACHE = 40_000
_EIGHT_WAYS = np.ones((3, 3), bool)


def despeckle(depth: np.ndarray) -> np.ndarray:
    """A 3x3 median of each frame, which fills pinholes and drops stray pixels.

    Missing ranks as farthest, and every result is one of the measured values.
    """
    farthest = np.iinfo(depth.dtype).max if depth.dtype.kind == "u" else np.inf
    cleaned = np.empty_like(depth)
    # A few frames at a time, each as one long row, stay in the cache and keep NumPy's loops long.
    step = max(1, _PIXELS_IN_CACHE // depth[0].size)
    for start in range(0, len(depth), step):
        frames = depth[start : start + step]
        padded = np.pad(np.where(frames > 0, frames, farthest), ((0, 0), (1, 1), (1, 1)), "edge")
        line, row = padded.ravel(), padded.shape[2]
        low, middle, high = _sort_three(line[: -2 * row], line[row:-row], line[2 * row :])
        highest_low = reduce(np.maximum, _across(low))
        lowest_high = reduce(np.minimum, _across(high))
        median = _middle(highest_low, _middle(*_across(middle)), lowest_high)
        line[: len(median)] = np.where(median < farthest, median, 0)
        cleaned[start : start + step] = padded[:, :-2, :-2]
    return cleaned if cleaned.any() else depth


class Subject(NamedTuple):
    """What moves in a depth clip, with the still body that it belongs to.

    Attributes:
        focus: the region to keep, which leans from the whole subject towards its motion.
        size: the subject's longer side, in pixels.
        distance: its median depth.
    """

    focus: Box
    size: float
    distance: float


def find_subject(depth: np.ndarray, minor: float | None = None) -> Subject:
    """Works with or without a background. If nothing moves, everything is the subject.

    A region with less than `minor` of the busiest one's motion is no part of it.
    """
    depth = np.where(depth > 0, depth, np.float32(np.inf))
    usual = np.sort(depth, axis=0)[len(depth) // 2]
    # Only coming nearer counts, so a hole that opens in a still surface is not motion.
    moved = depth < _IN_FRONT * usual
    if not moved.any():
        valid = np.isfinite(depth)
        extent = _extent(valid.any(axis=0))
        return Subject(extent, extent.longer_side, float(np.median(depth[valid])))
    moved &= depth < _FARTHEST_MOTION * np.quantile(depth[moved], 0.4)
    motion = moved.sum(axis=0)
    swept = _main_regions(motion, minor)
    moving = depth[moved & swept]
    body = _still_body(usual, swept, np.quantile(moving, _ROOT))
    depths = np.concatenate([moving, np.repeat(usual[body], len(depth))])
    extent = _extent(swept | body)
    # Opening removes the thin flicker along a still body's outline.
    focus = _lean(extent, motion * ndimage.binary_opening(swept, _EIGHT_WAYS))
    return Subject(focus, extent.longer_side, float(np.median(depths)))


def find_motion(
    rgb: np.ndarray, minor: float | None = None, *, ignore_captions: bool = False
) -> Box:
    """The extent of what changes in a colour clip; the whole frame if nothing does."""
    frames = np.moveaxis(rgb[:: max(1, len(rgb) // 16)], -1, 1).astype(np.float32, order="C")
    frames -= frames.mean(axis=(2, 3), keepdims=True)  # auto-exposure is not motion
    change = np.abs(frames - _median(frames)).max(axis=1)
    change = ndimage.uniform_filter(change, (1, 3, 3))
    strongest = np.quantile(change.max(axis=0), 0.999)
    moved = change > max(strongest / 5, 5 * _median(change.ravel()), 2)
    motion = _without_captions(moved.sum(axis=0)) if ignore_captions else moved.sum(axis=0)
    return _extent(_main_regions(motion, minor)) if motion.any() else Box.whole(rgb)


def frame_round(extent: Box, size: tuple[int, int], within: Box | None = None) -> Box:
    """A box with a margin round `extent`, which resizing to `size` does not distort too much."""
    height, width = extent.bottom - extent.top, extent.right - extent.left
    aspect = size[1] / size[0]
    height, width = (
        (1 + 2 * _MARGIN) * max(height, width / aspect / _MOST_STRETCH),
        (1 + 2 * _MARGIN) * max(width, height * aspect / _MOST_STRETCH),
    )
    top, left = (extent.top + extent.bottom - height) / 2, (extent.left + extent.right - width) / 2
    if within is not None:
        height, width = min(height, within.bottom), min(width, within.right)
        top, left = np.clip((top, left), 0, (within.bottom - height, within.right - width))
    return Box(top, top + height, left, left + width)


def _without_captions(motion: np.ndarray) -> np.ndarray:
    """Drops what changes only along the top or bottom edge, as a burnt-in clock does."""
    regions, _ = ndimage.label(motion, _EIGHT_WAYS)
    band = round(_CAPTION * len(motion))
    return motion * np.isin(regions, regions[band : len(motion) - band])


def _main_regions(motion: np.ndarray, minor: float | None) -> np.ndarray:
    """The pixels with motion, less isolated regions that have little of it."""
    regions, count = ndimage.label(ndimage.binary_dilation(motion > 0, _EIGHT_WAYS), _EIGHT_WAYS)
    totals = np.bincount(regions.ravel(), motion.ravel(), count + 1)
    return (totals >= (minor or _MINOR) * totals.max())[regions] & (motion > 0)


def _still_body(usual: np.ndarray, swept: np.ndarray, distance: float) -> np.ndarray:
    """Upright surfaces that touch the motion at about its depth, and are too narrow for a wall."""
    valid = np.isfinite(usual)
    level = np.log(np.where(valid, usual, distance) / distance)
    in_band = valid & (level > np.log(_BODY[0])) & (level < np.log(_BODY[1]))
    level = np.where(valid, level, np.nan)
    # Comparing across a few pixels keeps coarse depth steps from looking like edges.
    reach = max(1, len(usual) // 60)
    padded = np.pad(level, reach, mode="edge")
    down = padded[2 * reach :, reach:-reach] - padded[: -2 * reach, reach:-reach]
    across = padded[reach:-reach, 2 * reach :] - padded[reach:-reach, : -2 * reach]
    limit = _STEEP * 2 * reach / len(usual)
    surfaces, _ = ndimage.label(in_band & ~(np.abs(down) > limit) & ~(np.abs(across) > 2 * limit))

    touched = np.unique(surfaces[ndimage.binary_dilation(swept, _EIGHT_WAYS, reach + 2)])
    spans = [columns.stop - columns.start for _, columns in ndimage.find_objects(surfaces)]
    narrow = [label for label in touched if label and spans[label - 1] < _WALL * usual.shape[1]]
    return np.isin(surfaces, narrow)


def _lean(extent: Box, motion: np.ndarray) -> Box:
    """Halfway from `extent` to a box round nearly all the motion."""
    if not motion.any():
        return extent
    edges = []
    for axis in (1, 0):
        start, last = np.searchsorted(motion.sum(axis).cumsum() / motion.sum(), [0.01, 0.99])
        padding = max(extent.longer_side / 14, extent.longer_side / 2 - (last - start)) / 2
        edges += [start - padding, last + 1 + padding]
    return Box(*np.add(edges, extent) / 2)


def _extent(mask: np.ndarray) -> Box:
    edges = []
    for axis in range(2):
        present = np.flatnonzero(mask.any(axis=1 - axis))
        start, end = present[0], present[-1] + 1
        shortfall = max(0, _SMALLEST * min(mask.shape) - (end - start))
        edges += [start - shortfall / 2, end + shortfall / 2]
    return Box(*edges)


def _median(values: np.ndarray) -> np.ndarray:
    """Along the first axis. NumPy sorts several times faster than `np.median` selects."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _across(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return frames[..., :-2], frames[..., 1:-1], frames[..., 2:]


def _sort_three(
    a: np.ndarray, b: np.ndarray, c: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)


def _middle(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
