"""Turns frames, however their values are stored, into small uint8 colour or raw depth."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.depth_encodings import DepthDecoder
from lcnn_jax.reading.limits import check_frame_size
from lcnn_jax.reading.shrink import shrink_colour, shrink_depth
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Correction, Corrections

Result = TypeVar("Result")

_WHITES = (1, 255, 1023, 4095, 65535)
_SAMPLED_FRAMES = 32


class _BrighterThanWhiteError(DataError):
    pass


def with_white_level(
    stream: Stream, use: Callable[[int], Result], corrections: Corrections
) -> Result:
    """The result of `use(white)`, for the lowest level of white that no frame of it exceeds.

    White is one decision for a whole recording, or dark frames would be brightened. So `use`,
    which passes it to `colour_frames`, starts again when it meets a frame that is too bright.
    """
    for white in _WHITES:
        with suppress(_BrighterThanWhiteError):
            result = use(white)
            if white in (1023, 4095) and not corrections.make(Correction.DEEP_VALUES):
                return use(65535)
            return result
    raise DataError(f"{stream.name}: colour values must lie in 0-1, 0-255 or (integers) 0-65535")


def sampled_white_level(stream: Stream, corrections: Corrections) -> int:
    """From a few frames, for a use that cannot start again."""

    def tried(white: int) -> int:
        positions = np.linspace(0, stream.count - 1, _SAMPLED_FRAMES).astype(int)
        deque(colour_frames(stream, positions, white, np.asarray), maxlen=0)
        return white

    return with_white_level(stream, tried, corrections)


def colour_frames(
    stream: Stream,
    positions: np.ndarray,
    white: int,
    shrink: Callable[[np.ndarray], np.ndarray] = shrink_colour,
) -> Iterator[np.ndarray]:
    """The shrunken uint8 frames at `positions`, which may repeat but never fall."""
    return _converted(
        stream, positions, lambda frame: shrink(eight_bit_colour(frame, white, stream.name))
    )


def eight_bit_colour(frame: np.ndarray, white: int, name: str) -> np.ndarray:
    """Of `[height, width, channels]`, without any opacity."""
    visible = frame[..., :3] if frame.shape[2] >= 3 else frame[..., :1]
    if (eight_bit := _to_eight_bits(visible, white, name)) is None:
        raise _BrighterThanWhiteError(f"{name}: some colour values exceed {white}")
    return eight_bit


def depth_frames(
    stream: Stream,
    positions: np.ndarray,
    corrections: Corrections,
    shrink: Callable[[np.ndarray], np.ndarray] = shrink_depth,
) -> Iterator[np.ndarray]:
    """The shrunken depth frames at `positions`, which may repeat but never fall."""
    decode, has_depth = DepthDecoder(stream.name, corrections), False
    frames = _converted(stream, positions, lambda frame: shrink(decode(frame)))
    for count, frame in enumerate(frames, start=1):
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
    frames = map(convert, _checked_frames(stream, distinct.data))  # A list takes five times more.
    for frame, times in zip(frames, repeats, strict=True):
        yield from itertools.repeat(frame, times)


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
    if white > 255 if is_float else white == 1:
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
