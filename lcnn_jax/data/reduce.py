"""Chooses which frames of a recording to keep, and aligns colour with depth."""

import math

import numpy as np

from lcnn_jax.data.clip import Clip
from lcnn_jax.data.limits import check_frame_count
from lcnn_jax.data.pixels import colour_frames, depth_frames
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

MAX_FRAMES = 116

# Without clocks, one camera may have run at 60 frames a second and the other at 25.
_MAX_COUNT_RATIO = 2.5
_DURATION_TOLERANCE = 0.15


def reduce_streams(rgb: Stream | None, depth: Stream | None, fps: float | None = None) -> Clip:
    """Keeps at most `MAX_FRAMES` shrunken frames, evenly spaced in time.

    The leading stream is colour if there is any, else depth. Positions and times are its own, and
    none of its frames is repeated. Each is paired with the depth frame nearest in time. Streams
    with clocks are taken to start together, and others to start and end together.

    Args:
        rgb: the colour frames, or None.
        depth: the depth frames, or None.
        fps: frames a second of the stream that has no clock; of colour if neither has one.

    Raises:
        DataError: if a stream is unusable, or the two cannot be one recording.
    """
    streams = [stream for stream in (rgb, depth) if stream is not None]
    if not streams:
        raise DataError("a clip needs colour, depth or both")
    for stream in streams:
        check_frame_count(stream.count, stream.name)
    leading = streams[0]
    clocks = _clocks(streams, fps)
    positions = _evenly_spaced(leading.count, clocks[0])
    depth_positions = positions if len(streams) == 1 else _aligned(positions, streams, clocks)

    colour_kept = depth_kept = None
    if rgb is not None:
        colour_kept = colour_frames(rgb, positions.tolist())
    if depth is not None:
        distinct, repeats = np.unique(depth_positions, return_inverse=True)
        depth_kept = depth_frames(depth, distinct.tolist())[repeats]
    if colour_kept is not None and depth_kept is not None:
        _check_orientation(colour_kept, depth_kept, streams)

    clock = clocks[0]
    if clock is None and clocks[-1] is not None:
        clock = _stretched(clocks[-1], leading.count)
    return Clip(
        rgb=colour_kept,
        depth=depth_kept,
        positions=positions,
        source_frames=leading.count,
        times=None if clock is None else clock[positions],
        duration=None if clock is None else float(clock[-1]),
        name=leading.name,
    )


def check_frame_counts_agree(rgb: Stream, depth: Stream) -> None:
    """Refuses streams without clocks whose lengths no pair of frame rates explains."""
    if max(rgb.count, depth.count) > _MAX_COUNT_RATIO * min(rgb.count, depth.count):
        raise DataError(
            f"{rgb.name} and {depth.name} cannot be one recording: "
            f"colour has {rgb.count} frames and depth {depth.count}"
        )


def nearest(rising: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, the index of the closest value in `rising`."""
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, targets)


def _clocks(streams: list[Stream], fps: float | None) -> list[np.ndarray | None]:
    clocks = [stream.times for stream in streams]
    if fps is None:
        return clocks
    name = streams[0].name
    if not (math.isfinite(fps) and fps > 0):
        raise DataError(f"{name}: fps must be a positive number, not {fps}")
    rates = []
    for index, stream in enumerate(streams):
        if stream.times is None:
            clocks[index] = np.arange(stream.count + 1) / fps
            return clocks
        rates.append(stream.count / stream.times[-1])
    if not math.isclose(rates[0], fps, rel_tol=_DURATION_TOLERANCE):
        raise DataError(
            f"{name}: its timestamps give {rates[0]:.4g} frames a second, not {fps:g}; "
            "leave fps out for a video"
        )
    return clocks


def _is_steady(clock: np.ndarray | None) -> bool:
    """Whether frames are evenly spaced, but for the rounding of timestamps."""
    if clock is None or len(clock) <= 2:
        return True
    starts = clock[:-1]
    even, interval = np.linspace(0, starts[-1], len(starts), retstep=True)
    return bool(np.abs(starts - even).max() < interval / 4)


def _stretched(clock: np.ndarray, count: int) -> np.ndarray:
    """A clock for `count` frames that span the same time, at the same varying pace."""
    return np.interp(np.linspace(0, len(clock) - 1, count + 1), np.arange(len(clock)), clock)


def _evenly_spaced(count: int, clock: np.ndarray | None) -> np.ndarray:
    if count <= MAX_FRAMES:
        return np.arange(count)
    # Ignoring a steady clock makes a video and its frames in a folder give the same clip.
    starts = np.arange(count) if clock is None or _is_steady(clock) else clock[:-1]
    wanted = nearest(starts, np.linspace(0, starts[-1], MAX_FRAMES))
    # Where frames are sparse, several instants want the same one: take its successors instead.
    rank = np.arange(MAX_FRAMES)
    return rank + np.minimum(np.maximum.accumulate(wanted - rank), count - MAX_FRAMES)


def _aligned(
    positions: np.ndarray, streams: list[Stream], clocks: list[np.ndarray | None]
) -> np.ndarray:
    """The depth frame that goes with each colour frame."""
    (rgb, depth), (rgb_clock, depth_clock) = streams, clocks
    if rgb_clock is None or depth_clock is None:
        check_frame_counts_agree(rgb, depth)
        if rgb.count == depth.count or (_is_steady(rgb_clock) and _is_steady(depth_clock)):
            return nearest(np.arange(depth.count), positions * depth.count / rgb.count)
        duration = next(clock[-1] for clock in clocks if clock is not None)
        rgb_clock, depth_clock = (
            np.linspace(0, duration, stream.count + 1) if clock is None else clock
            for stream, clock in zip(streams, clocks, strict=True)
        )
    two_frames = 2 * max(rgb_clock[-1] / rgb.count, depth_clock[-1] / depth.count)
    allowed = min(two_frames, min(rgb_clock[-1], depth_clock[-1]))
    if not math.isclose(
        rgb_clock[-1], depth_clock[-1], rel_tol=_DURATION_TOLERANCE, abs_tol=allowed
    ):
        raise DataError(
            f"{rgb.name} and {depth.name} cannot be one recording: "
            f"colour lasts {rgb_clock[-1]:.2f} s and depth {depth_clock[-1]:.2f} s"
        )
    # The shift settles ties, at one rate twice the other, however the timestamps were rounded.
    shift = depth_clock[-1] / depth.count / 20
    return nearest(depth_clock[:-1], rgb_clock[positions] - shift)


def _check_orientation(colour: np.ndarray, depth: np.ndarray, streams: list[Stream]) -> None:
    colour_shape, depth_shape = (frames.shape[1] / frames.shape[2] for frames in (colour, depth))
    if min(colour_shape, depth_shape) < 0.9 and max(colour_shape, depth_shape) > 1.1:
        raise DataError(
            f"{streams[0].name} and {streams[1].name} cannot be one recording: "
            "one is upright and the other on its side"
        )
