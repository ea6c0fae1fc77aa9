"""Shrinks one frame: colour by averaging, depth by choosing among measured values."""

import math
from functools import lru_cache, reduce

import numpy as np

# The most pixels along a frame's short and long side: as a rule, and in colour's key frames.
SMALL, SHARP = (120, 160), (240, 432)


def shrunken_size(height: int, width: int, most: tuple[int, int] = SMALL) -> tuple[int, int]:
    """The largest `(height, width)` of the same shape that fits, upright or on its side."""
    scale = min(1, most[1] / max(height, width), most[0] / min(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def shrink_colour(frame: np.ndarray, most: tuple[int, int] = SMALL) -> np.ndarray:
    """The area average of a uint8 `[height, width, channels]` frame.

    The arithmetic is in integers, so that a clip hashes alike on every machine.
    """
    size = shrunken_size(frame.shape[0], frame.shape[1], most)
    if size == frame.shape[:2]:
        return frame.copy()
    (height, width), channels = size, frame.shape[2]
    if frame.shape[0] % height or frame.shape[1] % width:
        total, area = _weighted_sums(frame, size)
    else:
        total, area = _block_sums(frame, size)
    return ((total + area // 2) // area).astype(np.uint8).reshape(height, width, channels)


def _block_sums(frame: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    """For whole ratios, as most cameras have. NumPy is quick only along long, unbroken rows."""
    tall, wide, channels = len(frame) // size[0], frame.shape[1] // size[1], frame.shape[2]
    rows = frame.reshape(size[0], tall, -1)
    total = rows.sum(axis=1, dtype=np.min_scalar_type(256 * tall * wide))
    line = total.ravel()
    sliding = line.copy()
    for shift in range(channels, wide * channels, channels):
        sliding[:-shift] += line[shift:]
    return sliding.reshape(-1, channels).take(
        np.arange(0, len(line) // channels, wide), 0
    ), tall * wide


def _weighted_sums(frame: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    area, channels = 1, frame.shape[2]
    for axis in (0, 1):
        sources, overlaps = _overlaps(frame.shape[axis], size[axis])
        area *= int(overlaps[:, 0].sum())
        weights = overlaps.astype(np.min_scalar_type(256 * area))[..., None]
        weights = weights.repeat(channels, axis=2) if axis else weights[..., None]
        total = frame.take(sources[0], axis) * weights[0]
        for source, weight in zip(sources[1:], weights[1:], strict=True):
            total += frame.take(source, axis) * weight
        frame = total
    return frame, area


def shrink_depth(frame: np.ndarray) -> np.ndarray:
    """Each block's centre value or, where that is 0, its largest.

    An average would invent surfaces between a person and the wall, and pull them towards 0.
    """
    height, width = shrunken_size(*frame.shape)
    rows, columns = _blocks(frame.shape[0], height), _blocks(frame.shape[1], width)
    if frame.flags.f_contiguous and not frame.flags.c_contiguous:
        return _choose(frame.T, columns, rows).T
    return _choose(frame, rows, columns)


def _choose(frame: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    centre = frame[rows[len(rows) // 2]].take(columns[len(columns) // 2], axis=1)
    if centre.all():
        return centre
    tallest = reduce(np.maximum, frame[rows])
    largest = reduce(np.maximum, (tallest.take(each, axis=1) for each in columns))
    return np.where(centre > 0, centre, largest)


@lru_cache(maxsize=256)
def _blocks(source: int, target: int) -> np.ndarray:
    """`[block, target]` the source pixels of each block; a short block repeats its last."""
    edges = np.arange(target + 1) * source // target
    offsets = np.arange(np.diff(edges).max())[:, None]
    return np.minimum(edges[:-1] + offsets, edges[1:] - 1)


@lru_cache(maxsize=256)
def _overlaps(source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """`[taps, target]` the source pixels under each target pixel, and whole-number overlaps."""
    common = math.gcd(source, target)
    source_pixel, target_pixel = target // common, source // common
    starts = np.arange(target) * target_pixel
    pixels = starts // source_pixel + np.arange(source // target + 2)[:, None]
    ends = np.minimum((pixels + 1) * source_pixel, starts + target_pixel)
    overlaps = np.maximum(ends - np.maximum(pixels * source_pixel, starts), 0)
    used = overlaps.any(axis=1)
    return np.minimum(pixels[used], source - 1), overlaps[used]
