"""Chooses which frames of a recording to keep, and aligns colour with depth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip, StreamName, key_positions, nearest
from lcnn_jax.reading.feature_values import Features
from lcnn_jax.reading.limits import check_frame_count
from lcnn_jax.reading.pixels import (
    colour_frames,
    depth_frames,
    stack_colour,
    stack_depth,
    with_white_level,
)
from lcnn_jax.reading.shrink import SHARP, shrink_colour
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.stretch import Stretch
from lcnn_jax.reading.versions import Corrections

MAX_FRAMES = 116

# Without clocks, one camera may have run at 60 frames a second and the other at 25.
_MAX_COUNT_RATIO = 2.5
_DURATION_TOLERANCE = 0.15


@dataclass(frozen=True, eq=False)
class Recording:
    """Colour and depth on one time line, not yet decoded. Make one with `synchronise`.

    The leading stream is colour if there is any, else depth. Positions and times are its own.

    Attributes:
        rgb: the colour frames, or None.
        depth: the depth frames, or None.
        clock: `[count + 1]` seconds at which each frame starts and the last one ends, or None.
        depth_positions: `[count]` the depth frame that goes with each frame.
    """

    rgb: Stream | None
    depth: Stream | None
    clock: np.ndarray | None
    depth_positions: np.ndarray

    @property
    def count(self) -> int:
        return len(self.depth_positions)

    @property
    def leading(self) -> Stream:
        stream = self.rgb or self.depth
        assert stream is not None
        return stream

    @property
    def name(self) -> str:
        return self.leading.name

    def check_orientation(self, colour: np.ndarray, depth: np.ndarray) -> None:
        """Refuses stacked frames of which one stream's are upright and the other's are not."""
        assert self.depth is not None
        shapes = [frames.shape[1] / frames.shape[2] for frames in (colour, depth)]
        if min(shapes) < 0.9 and max(shapes) > 1.1:
            raise DataError(
                f"{self.name} and {self.depth.name} cannot be one recording: "
                "one is upright and the other on its side"
            )


def synchronise(
    rgb: Stream | None,
    depth: Stream | None,
    fps: float | None = None,
    features: tuple[Features, str] | None = None,
) -> Recording:
    """Pairs each frame of the leading stream with the depth frame nearest in time.

    Streams with clocks are taken to start together, and others to start and end together.

    Args:
        rgb: the colour frames, or None.
        depth: the depth frames, or None.
        fps: frames a second of the stream that has no clock; of colour if neither has one.
        features: with their source's name. Alone they lead, as a stream without frames.

    Raises:
        DataError: if a stream is unusable, or the two cannot be one recording.
    """
    if features and not (rgb or depth):
        depth = Stream(features[1], len(features[0].values), lambda _: iter(()))
    streams = [stream for stream in (rgb, depth) if stream is not None]
    if not streams:
        raise DataError("a clip needs colour, depth or features")
    for stream in streams:
        check_frame_count(stream.count, stream.name)
    clocks = _clocks(streams, fps)
    positions = np.arange(streams[0].count)
    depth_positions = positions if len(streams) == 1 else _aligned(positions, streams, clocks)
    clock = clocks[0]
    if clock is None and clocks[-1] is not None:
        clock = _stretched(clocks[-1], len(positions))
    return Recording(rgb, depth, clock, depth_positions)


def reduce_streams(
    rgb: Stream | None,
    depth: Stream | None,
    fps: float | None = None,
    stretch: Stretch | None = None,
    corrections: Corrections | None = None,
    features: tuple[Features, str] | None = None,
) -> Clip:
    """Keeps at most `MAX_FRAMES` shrunken frames of the stretch, evenly spaced in time.

    No frame of the leading stream is repeated. The first arguments are those of `synchronise`.
    The stretch keeps all of its `features`, which are as there too.
    """
    recording, corrections = synchronise(rgb, depth, fps, features), corrections or Corrections()
    frames = range(recording.count)
    if stretch:
        frames = stretch.frames(recording.count, recording.clock, recording.name)
    clock = _clock_of(frames, recording.clock)
    # A clock that follows from `fps` is steady, and one borrowed from depth chooses no frames.
    positions = evenly_spaced(len(frames), _clock_of(frames, recording.leading.times))
    in_file = frames.start + positions

    duration = None if clock is None else float(clock[-1])
    keys, is_whole = key_positions(len(frames), duration), len(positions) == len(frames)

    colour_kept = depth_kept = keys_kept = None
    white = 255
    if rgb is not None:
        read = partial(_colour_and_keys, rgb, in_file, keys if is_whole else keys[:0])
        colour_kept, keys_kept, white = with_white_level(rgb, read, corrections)
    if depth is not None:
        depth_kept = stack_depth(
            depth_frames(depth, recording.depth_positions[in_file], corrections)
        )
    if colour_kept is not None and depth_kept is not None:
        recording.check_orientation(colour_kept, depth_kept)
    clip = Clip(
        rgb=colour_kept,
        depth=depth_kept,
        positions=positions,
        source_frames=len(frames),
        times=None if clock is None else clock[positions],
        duration=duration,
        name=f"{recording.name} ({stretch})" if stretch else recording.name,
        start_frame=frames.start,
        start_seconds=0.0 if recording.clock is None else float(recording.clock[frames.start]),
        features=features[0].during(frames, recording.count) if features else None,
        feature_names=features[0].names if features else (),
    )
    if is_whole or not (rgb or depth):
        return clip.holding_keys(keys_kept)
    if rgb is not None:
        clip = clip.with_keys(partial(sharp_frames, rgb, frames.start + keys, white))
    return clip.with_source(partial(_frames_at, recording, frames.start, white, corrections))


def _colour_and_keys(
    rgb: Stream, positions: np.ndarray, keys: np.ndarray, white: int
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """From one pass over the file. `keys` are indices into `positions`."""
    small, sharp = [], {}
    for index, frame in enumerate(colour_frames(rgb, positions, white, np.asarray)):
        small.append(shrink_colour(frame))
        if index in keys and small[-1].shape != frame.shape:
            sharp[index] = shrink_colour(frame, SHARP)
    return stack_colour(small), stack_colour(sharp[at] for at in keys) if sharp else None, white


def sharp_frames(rgb: Stream, positions: np.ndarray, white: int) -> Iterator[np.ndarray]:
    frames = colour_frames(rgb, positions, white, partial(shrink_colour, most=SHARP))
    return (stack_colour([frame])[0] for frame in frames)


def _frames_at(
    recording: Recording,
    start: int,
    white: int,
    corrections: Corrections,
    stream: StreamName,
    positions: np.ndarray,
) -> Iterator[np.ndarray]:
    source, in_file = getattr(recording, stream), start + positions
    if stream == "rgb":
        return (stack_colour([frame])[0] for frame in colour_frames(source, in_file, white))
    return depth_frames(source, recording.depth_positions[in_file], corrections)


def evenly_spaced(count: int, clock: np.ndarray | None = None) -> np.ndarray:
    """The positions of the frames to keep, of `count`."""
    if count <= MAX_FRAMES:
        return np.arange(count)
    # Ignoring a steady clock makes a video and its frames in a folder give the same clip.
    starts = np.arange(count) if clock is None or is_steady(clock) else clock[:-1]
    # Where frames are sparse, several instants want the same one.
    return strictly_rising(nearest(starts, np.linspace(0, starts[-1], MAX_FRAMES)), count - 1)


def strictly_rising(positions: np.ndarray, last: int) -> np.ndarray:
    """Moves repeated positions on to their successors, or back where they would pass `last`."""
    rank = np.arange(len(positions))
    return rank + np.minimum(np.maximum.accumulate(positions - rank), last - rank[-1])


def check_frame_counts_agree(counts: tuple[int, int], names: tuple[str, str]) -> None:
    """Refuses colour and depth without clocks whose lengths no pair of frame rates explains."""
    if max(counts) > _MAX_COUNT_RATIO * min(counts):
        raise DataError(
            f"{names[0]} and {names[1]} cannot be one recording: "
            f"colour has {counts[0]} frames and depth {counts[1]}"
        )


def _clocks(streams: list[Stream], fps: float | None) -> list[np.ndarray | None]:
    clocks = [stream.times for stream in streams]
    if fps is None:
        return clocks
    name = streams[0].name
    if not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise DataError(f"{name}: fps must be a positive number, not {fps!r}")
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


def is_steady(clock: np.ndarray | None) -> bool:
    """Whether frames are evenly spaced, but for the rounding of timestamps."""
    if clock is None or len(clock) <= 2:
        return True
    starts = clock[:-1]
    even, interval = np.linspace(0, starts[-1], len(starts), retstep=True)
    return bool(np.abs(starts - even).max() < interval / 4)


def _clock_of(frames: range, clock: np.ndarray | None) -> np.ndarray | None:
    return None if clock is None else clock[frames.start : frames.stop + 1] - clock[frames.start]


def _stretched(clock: np.ndarray, count: int) -> np.ndarray:
    """A clock for `count` frames that span the same time, at the same varying pace."""
    return np.interp(np.linspace(0, len(clock) - 1, count + 1), np.arange(len(clock)), clock)


def _aligned(
    positions: np.ndarray, streams: list[Stream], clocks: list[np.ndarray | None]
) -> np.ndarray:
    """The depth frame that goes with each colour frame."""
    (rgb, depth), (rgb_clock, depth_clock) = streams, clocks
    if rgb_clock is None or depth_clock is None:
        check_frame_counts_agree((rgb.count, depth.count), (rgb.name, depth.name))
        if rgb.count == depth.count or (is_steady(rgb_clock) and is_steady(depth_clock)):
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
