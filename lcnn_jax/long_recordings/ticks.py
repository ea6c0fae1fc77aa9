"""The even instants, or ticks, at which a recording is looked at, and activities' lengths in them.

A typical activity lasts at most about a hundred ticks, so neither memory nor any setting depends on
the frame rate.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lcnn_jax.errors import SettingError
from lcnn_jax.reading.clip import nearest
from lcnn_jax.reading.reduce import MAX_FRAMES, Recording, is_steady

_ROUND_A_GIVEN_WINDOW = (0.75, 1, 1.33)
_MOST_SPREAD = 3  # of the typical length; the number of windows grows with it
_FEWEST_TICKS = 4


class Lengths(NamedTuple):
    """How long activities last, in ticks."""

    short: float
    typical: float
    long: float

    def ticks(self, share: float, least: int = 1) -> int:
        """A share of the typical length."""
        return max(least, round(share * self.typical))


def window_lengths(window: int | str) -> dict[str, list[float]]:
    """A length such as 60 or `2.5s`, in the form of `RunMetadata.lengths`."""
    text = str(window).strip()
    unit = "seconds" if text.endswith("s") else "frames"
    try:
        length = float(text.removesuffix("s"))
    except ValueError:
        length = math.nan
    if not (0 < length < math.inf and (unit == "seconds" or length.is_integer())):
        raise SettingError(
            f"window must be a number of frames, such as 60, or seconds, such as 2.5s, not {text!r}"
        )
    return {unit: [length * share for share in _ROUND_A_GIVEN_WINDOW]}


def choose_ticks(
    recording: Recording, lengths: Mapping[str, Sequence[float]]
) -> tuple[np.ndarray, Lengths]:
    """The source frame at each tick, and `lengths` in ticks. A frame repeats if it lasts long."""
    clock = recording.clock
    if clock is not None and "seconds" in lengths:
        in_units = np.array(lengths["seconds"])
        # A gap in the timestamps is no more telling for lasting an hour.
        durations = np.minimum(np.diff(clock), max(in_units[1], np.median(np.diff(clock))))
        frame = float(durations.mean())
    elif "frames" in lengths:
        clock, in_units, frame = None, np.array(lengths["frames"]), 1.0
    else:
        raise SettingError(f"{recording.name}: a window in seconds needs its frame rate: give fps")
    if in_units[1] < _FEWEST_TICKS * frame:
        raise SettingError(
            f"{recording.name}: an activity would last {in_units[1] / frame:.2g} of its frames, "
            f"and needs {_FEWEST_TICKS}: give a longer window, or check fps"
        )
    step = max(1, int(in_units[1] / frame / (MAX_FRAMES // 2)))
    if is_steady(clock):
        positions = np.arange(0, recording.count, step)
    else:
        ends = durations.cumsum()
        positions = nearest(ends - durations, np.arange(0, ends[-1], step * frame))
        positions[0] = 0
    short, typical, long = (in_units / (step * frame)).tolist()
    return positions, Lengths(short, typical, min(long, _MOST_SPREAD * typical))
