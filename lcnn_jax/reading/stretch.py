"""The part of a recording that a clip is, such as a manifest's row gives."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from lcnn_jax.errors import DataError

# An end that was noted to the nearest second may lie a little past the file's.
_SECONDS_PAST_THE_END = 0.5


@dataclass(frozen=True)
class Stretch:
    """In seconds, or in frames from 0 with the end excluded. What is None is the file's own end."""

    start: float | None = None
    end: float | None = None
    start_frame: int | None = None
    end_frame: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kind, unit = (Integral, "frames") if name.endswith("frame") else (Real, "seconds")
            if value is not None and not (isinstance(value, kind) and 0 <= float(value) < math.inf):
                raise DataError(f"{name} must be a number of {unit}, from 0, not {value!r}")
        if self._in_seconds and (self.start_frame, self.end_frame) != (None, None):
            raise DataError("times are given both in seconds and in frames; keep one of the two")
        start, end = self.bounds
        if end <= start:
            raise DataError(f"the stretch {self} does not end after it starts")

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def __str__(self) -> str:
        start, end = (f"{each:.10g}".replace("inf", "end") for each in self.bounds)
        return f"{start}-{end} s" if self._in_seconds else f"frames {start}-{end}"

    @property
    def bounds(self) -> tuple[float, float]:
        """In its own unit."""
        start, end = (
            (self.start, self.end) if self._in_seconds else (self.start_frame, self.end_frame)
        )
        return start or 0, math.inf if end is None else end

    @property
    def _in_seconds(self) -> bool:
        return (self.start, self.end) != (None, None)

    def frames(self, count: int, clock: np.ndarray | None, name: str) -> range:
        """Its frames in a recording of `count`, cut at the frame edges nearest to its times."""
        start, end = self.bounds
        if not self._in_seconds:
            edges, slack, length = np.arange(count + 1), 0.0, f"{count} frames"
        elif clock is None:
            raise DataError(
                f"{name}: has no frame rate, so {self} cannot be found; give fps, or start_frame "
                "and end_frame"
            )
        else:
            edges, slack, length = clock, _SECONDS_PAST_THE_END, f"{clock[-1]:.2f} s"
        if start >= edges[-1] or edges[-1] + slack < end < math.inf:
            raise DataError(f"{name}: {self} goes past its end, after {length}")
        first, last = (int(np.abs(edges - min(each, edges[-1])).argmin()) for each in (start, end))
        if first == last:
            raise DataError(f"{name}: {self} is shorter than a frame")
        return range(first, last)
