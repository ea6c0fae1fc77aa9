"""A recording with timed rows: its activities, their named parts, and the time between them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.read import open_features, open_streams, read_clip
from lcnn_jax.reading.reduce import synchronise
from lcnn_jax.reading.stretch import Stretch
from lcnn_jax.reading.versions import Corrections


class Row(NamedTuple):
    """One row's label and times.

    Attributes:
        where: what messages call it.
        label: its class.
        stretch: its times.
        in_seconds: the same again, if it gives both frames and seconds.
        part: the name of the sub-activity that it times, if it does.
    """

    where: str
    label: str
    stretch: Stretch
    in_seconds: Stretch
    part: str


@dataclass(frozen=True, eq=False)
class AnnotatedRecording:
    """`files` are paths, by stream. They are opened when frames are first asked for."""

    files: Mapping[str, Any]
    fps: float | None
    activities: tuple[Row, ...]
    parts: tuple[Row, ...]

    @property
    def name(self) -> str:
        return str(next(iter(self.files.values())))

    @cached_property
    def timing(self) -> tuple[int, np.ndarray | None]:
        """How many frames it has, and any clock."""
        streams = open_streams(self.files.get("rgb"), self.files.get("depth"), Corrections())
        recording = synchronise(*streams, self.fps, open_features(self.files.get("features")))
        return recording.count, recording.clock

    def frames(self, row: Row) -> range:
        frames = row.stretch.frames(*self.timing, self.name)
        if row.in_seconds:
            other = row.in_seconds.frames(*self.timing, self.name)
            if max(abs(other.start - frames.start), abs(other.stop - frames.stop)) > 1:
                raise DataError(
                    f"{row.where}: {row.stretch} and {row.in_seconds} are different times; correct "
                    "both, or empty the pair that is wrong"
                )
        return frames

    @cached_property
    def named_parts(self) -> list[list[tuple[str, range]]]:
        """Of each activity, in order."""
        found: list[list[tuple[str, range]]] = [[] for _ in self.activities]
        wholes = [self.frames(row) for row in self.activities] if self.parts else []
        for row in sorted(self.parts, key=lambda each: self.frames(each).start):
            own = self.frames(row)
            shares = [
                len(overlap(own, frames)) * (whole.label == row.label) / len(own)
                for whole, frames in zip(self.activities, wholes, strict=True)
            ]
            if max(shares, default=0) < 0.5:
                raise DataError(f"{row.where}: this part lies outside every row of {row.label!r}")
            index = int(np.argmax(shares))
            found[index].append((row.part, overlap(own, wholes[index])))
        return found

    def read(self, stretch: Stretch) -> Clip:
        return read_clip(**self.files, fps=self.fps, **asdict(stretch))


@dataclass(frozen=True)
class TimedActivity:
    """An `Example.read` that knows its place in a recording."""

    recording: AnnotatedRecording
    index: int

    def __call__(self) -> Clip:
        if self.row.in_seconds:
            self.recording.frames(self.row)
        return self.recording.read(self.row.stretch)

    @property
    def row(self) -> Row:
        return self.recording.activities[self.index]

    @property
    def frames(self) -> range:
        return self.recording.frames(self.row)

    @property
    def parts(self) -> list[tuple[str, range]]:
        return self.recording.named_parts[self.index]


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))
