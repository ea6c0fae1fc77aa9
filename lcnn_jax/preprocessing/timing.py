"""Where the model's even grid of instants falls in a source recording."""

import numpy as np

from lcnn_jax.reading.clip import Clip, nearest
from lcnn_jax.reading.reduce import strictly_rising


def kept_frames_at(clip: Clip, fractions: np.ndarray) -> np.ndarray:
    """Which of the clip's kept frames is nearest to each fraction of its duration."""
    # The nudge settles exact ties alike, however the timestamps were rounded.
    return nearest(clip.positions + 0.5, positions_at(clip, fractions) + 1e-3)


def source_boundaries(clip: Clip, fractions: np.ndarray) -> np.ndarray:
    """The source frames at which to cut. No part is empty unless parts outnumber frames."""
    cuts = np.floor(positions_at(clip, fractions) + 0.5 + 1e-3).astype(int)
    if clip.source_frames < len(cuts) - 1:
        return cuts
    return strictly_rising(cuts, clip.source_frames)


def seconds_at(clip: Clip, positions: np.ndarray) -> np.ndarray | None:
    """When the source frames at `positions` start, if the clip has a clock."""
    if clip.times is None:
        return None
    return np.interp(positions, *_clock(clip))


def positions_at(clip: Clip, fractions: np.ndarray) -> np.ndarray:
    """The source positions, with their fractions, at these fractions of the clip's duration."""
    steady = fractions * clip.source_frames
    if clip.times is None:
        return steady
    positions, times = _clock(clip)
    # A clock that is steady but for rounding is ignored, so a video and its frames agree exactly.
    if np.abs(times / times[-1] * clip.source_frames - positions).max() < 0.5:
        return steady
    return np.interp(fractions * times[-1], times, positions)


def _clock(clip: Clip) -> tuple[np.ndarray, np.ndarray]:
    assert clip.times is not None and clip.duration is not None
    return np.append(clip.positions, clip.source_frames), np.append(clip.times, clip.duration)
