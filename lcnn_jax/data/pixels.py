"""Turns frames, however their values are stored, into small uint8 colour or raw depth."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from lcnn_jax.data.limits import check_frame_size
from lcnn_jax.data.shrink import shrink_colour, shrink_depth
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

Result = TypeVar("Result")

# Lossy compression tints a grey picture by a few levels; a colour map does so by a hundred.
_GREY_TOLERANCE = 24
_MAX_TINTED_SHARE = 0.002


class _BrighterThanWhiteError(Exception):
    pass


def with_white_level(stream: Stream, use: Callable[[int], Result]) -> Result:
    """The result of `use(white)`, for the lowest level of white that no frame of it exceeds.

    White is one decision for a whole recording, or dark frames would be brightened. So `use`,
    which passes it to `colour_frames`, starts again when it meets a frame that is too bright.
    """
    for white in (1, 255, 65535):
        with suppress(_BrighterThanWhiteError):
            return use(white)
    raise DataError(f"{stream.name}: colour values must lie in 0-1, 0-255 or (integers) 0-65535")


def colour_frames(stream: Stream, positions: np.ndarray, white: int) -> Iterator[np.ndarray]:
    """The shrunken uint8 frames at `positions`, which may repeat but never fall."""

    def convert(frame: np.ndarray) -> np.ndarray:
        visible = frame[..., :3] if frame.shape[2] >= 3 else frame[..., :1]
        eight_bit = _to_eight_bits(visible, white, stream.name)
        if eight_bit is None:
            raise _BrighterThanWhiteError
        return shrink_colour(eight_bit)

    return _converted(stream, positions, convert)


def depth_frames(stream: Stream, positions: np.ndarray) -> Iterator[np.ndarray]:
    """The shrunken depth frames at `positions`, which may repeat but never fall."""

    def convert(frame: np.ndarray) -> np.ndarray:
        return shrink_depth(_zero_where_missing(_grey_channel(frame, stream.name)))

    has_depth = False
    for count, frame in enumerate(_converted(stream, positions, convert), start=1):
        has_depth = has_depth or bool(frame.any())
        if count == len(positions) and not has_depth:
            cause = "every value is 0, negative, NaN or infinite"
            raise DataError(f"{stream.name}: has no depth: {cause}")
        yield frame


def stack_colour(shrunken: Iterable[np.ndarray]) -> np.ndarray:
    """`[frames, height, width, 3]` uint8 RGB."""
    frames = np.ascontiguousarray(np.stack(list(shrunken)))
    return frames if frames.shape[3] == 3 else frames.repeat(3, axis=3)


def stack_depth(shrunken: Iterable[np.ndarray]) -> np.ndarray:
    """`[frames, height, width]`: uint16 if that loses nothing, else float32."""
    frames = np.ascontiguousarray(np.stack(list(shrunken)))
    if frames.dtype.kind == "f" and (frames.max() > 65535 or (frames != np.rint(frames)).any()):
        return frames
    return frames.astype(np.uint16, copy=False)


def _converted(
    stream: Stream, positions: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]
) -> Iterator[np.ndarray]:
    distinct, repeats = np.unique(positions, return_counts=True)
    for frame, times in zip(_checked_frames(stream, distinct.tolist()), repeats, strict=True):
        yield from itertools.repeat(convert(frame), times)


def _checked_frames(stream: Stream, positions: Sequence[int]) -> Iterator[np.ndarray]:
    """The frames as `[height, width, channels]`, all of one size."""
    size = None
    for position, frame in zip(positions, stream.read(positions), strict=True):
        height, width = frame.shape[:2]
        check_frame_size(height, width, stream.name)
        size = size or (height, width)
        if size != (height, width):
            raise DataError(
                f"{stream.name}: frame {position} (counted from 0) is {width}x{height}, "
                f"but the first is {size[1]}x{size[0]}"
            )
        yield np.atleast_3d(frame)


def _to_eight_bits(frame: np.ndarray, white: int, name: str) -> np.ndarray | None:
    """The frame as uint8, or None if `white` cannot be its brightest value."""
    if frame.dtype == np.uint8:
        return frame
    if frame.dtype.kind == "b":
        return frame * np.uint8(255)
    is_float = frame.dtype.kind == "f"
    if white == (65535 if is_float else 1):
        return None
    lowest, highest = float(frame.min()), float(frame.max())
    if not np.isfinite([lowest, highest]).all():
        raise DataError(f"{name}: colour values include NaN or infinity")
    # Resampling leaves floats a little outside their range.
    margin = white / 4 if is_float else 0
    if highest > white + margin:
        return None
    if lowest < -margin:
        raise DataError(f"{name}: colour values are negative; give them without normalisation")
    return np.rint(frame.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)


def _grey_channel(frame: np.ndarray, name: str) -> np.ndarray:
    if frame.shape[2] < 3:
        return frame[..., 0]
    red, green, blue = (_zero_where_missing(frame[::3, ::3, channel]) for channel in range(3))
    tint = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    tolerance = _GREY_TOLERANCE if frame.dtype == np.uint8 else 0
    if np.count_nonzero(tint > tolerance) > _MAX_TINTED_SHARE * tint.size:
        raise DataError(
            f"{name}: given as depth, but it is in colour. False colour does not keep distances: "
            "export the raw depth, as 16-bit PNG or .npy for example"
        )
    return frame[..., 1]


def _zero_where_missing(frame: np.ndarray) -> np.ndarray:
    if frame.dtype.kind == "u" and frame.dtype.itemsize <= 2:
        return frame
    # Sensors also mark missing depth with the largest double, which becomes infinity here.
    with np.errstate(over="ignore", invalid="ignore"):
        values = frame.astype(np.float32)
    values[~((values > 0) & (values < np.inf))] = 0
    return values
