"""A recording after reduction: the form in which every clip is stored and preprocessed."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from lcnn_jax.errors import ArgumentError, DataError
from lcnn_jax.reading.versions import PREPROCESSING_VERSION, Correction, Corrections

StreamName = Literal["rgb", "depth", "features"]
STREAM_NAMES: tuple[StreamName, ...] = ("rgb", "depth", "features")
PICTURE_STREAMS = STREAM_NAMES[:2]

# The shrunken frames of a stream at rising positions.
FrameSource = Callable[[StreamName, np.ndarray], Iterator[np.ndarray]]

# A clip that cannot go back to its file holds frames at this rate, or else every second one.
_HELD_FPS, _MOST_HELD_FRAMES = 15, 4096


@dataclass(frozen=True, eq=False)
class Clip:
    """Evenly spaced, shrunken frames of one recording. Make one with `read_clip`.

    Colour and depth show the same instants, but may differ in frame size. If the clip is a stretch
    of its file, that stretch is the source that its positions and times refer to.

    Attributes:
        rgb: `[frames, height, width, 3]` uint8, or None.
        depth: `[frames, height, width]` raw values in any unit, uint16 or float32, or None.
            0 means missing.
        positions: `[frames]` each kept frame's position in the source, counted from 0.
        source_frames: how many frames the source has.
        times: `[frames]` float64 seconds from the start, or None if the rate is unknown.
        duration: seconds until the last source frame ends; None when `times` is.
        name: what messages call this clip.
        start_frame: where the stretch starts in its file.
        start_seconds: likewise; 0 if the rate is unknown.
        features: every frame's, as float32 `[frames, values]` or `[frames, points, 2 or 3]`, or
            None. NaN means missing. Beside video they span the same time, at their own rate.
        feature_names: of those values or points, in lower case, if their file names them.
        corrections: what makes an earlier version's reading differ; see `as_read_by`.
    """

    rgb: np.ndarray | None
    depth: np.ndarray | None
    positions: np.ndarray
    source_frames: int
    times: np.ndarray | None = None
    duration: float | None = None
    name: str = "clip"
    start_frame: int = 0
    start_seconds: float = 0.0
    features: np.ndarray | None = None
    feature_names: tuple[str, ...] = ()
    # Not arguments, so that `replace` gives a changed clip no tie to the file.
    corrections: frozenset[Correction] = field(default=frozenset(), init=False)
    _reread: Callable[[int], "Clip"] | None = field(default=None, init=False, repr=False)
    _source: FrameSource | None = field(default=None, init=False, repr=False)

    @property
    def streams(self) -> tuple[StreamName, ...]:
        return tuple(name for name in STREAM_NAMES if getattr(self, name) is not None)

    def frames(self, stream: StreamName) -> np.ndarray:
        """One stream's frames, which the clip must have."""
        self.require([stream])
        return getattr(self, stream)

    def require(self, streams: Iterable[StreamName]) -> None:
        for stream in set(streams) - set(self.streams):
            own = " and ".join(self.streams)
            raise DataError(f"{self.name}: the model needs {stream}, but this clip has only {own}")

    def content_hash(self, streams: Iterable[StreamName]) -> str:
        """A hash of the pixels, which survives renaming the file or saving it losslessly.

        Runs store it, so it must never change.
        """
        digest = hashlib.sha256()
        for stream in streams:
            frames = self.frames(stream)
            digest.update(repr(frames.shape).encode())
            digest.update(np.ascontiguousarray(frames).data)
        return digest.hexdigest()[:32]

    def as_read_by(self, version: int) -> "Clip":
        """The clip as that version of preprocessing reads it, which is nearly always the same."""
        if self._reread and any(each.since > version for each in self.corrections):
            return self._reread(version)
        return self

    def corrected_by(
        self, corrections: Iterable[Correction], reread: Callable[[int], "Clip"]
    ) -> "Clip":
        """This clip, for which `reread(version)` gives the readings without those corrections."""
        return self._with(corrections=frozenset(corrections), _reread=reread)

    def named(self, name: str) -> "Clip":
        """Unlike `replace`, this keeps the clip's ties to its source."""
        return self._with(name=name)

    def with_source(self, source: FrameSource) -> "Clip":
        """This clip, with a way to the frames between those that it keeps."""
        return self._with(_source=source)

    def frames_at(
        self, stream: StreamName, positions: np.ndarray, batch: int
    ) -> Iterator[np.ndarray]:
        """The frames at these rising positions, a batch at a time, in bounded memory.

        If the kept frames are as many, or all that there is, the nearest of them serve.
        """
        kept = self.frames(stream)
        frames: Iterator[np.ndarray]
        if stream == "features":
            frames = (kept[at * len(kept) // self.source_frames] for at in positions)
        elif self._source and len(positions) > len(kept):
            frames = self._source(stream, positions)
        else:
            frames = (kept[at] for at in nearest(self.positions, positions))
        while chunk := list(islice(frames, batch)):
            yield np.stack(chunk)

    def frames_between(self) -> "Clip | None":
        """For a long clip that is to be stored: enough further frames for an even rate."""
        wanted = _HELD_FPS * self.duration if self.duration else self.source_frames / 2
        times_as_many = math.ceil(min(wanted, _MOST_HELD_FRAMES) / len(self.positions))
        if not self._source or times_as_many < 2:
            return None
        shares = np.arange(1, times_as_many) / times_as_many
        between = self.positions[:-1, None] + np.diff(self.positions)[:, None] * shares
        positions = np.setdiff1d(between.round().astype(int), self.positions)
        if not len(positions):
            return None
        rgb, depth = (
            np.stack(list(self._source(stream, positions))) if stream in self.streams else None
            for stream in PICTURE_STREAMS
        )
        return Clip(rgb, depth, positions, self.source_frames)

    def holding(self, between: "Clip | None") -> "Clip":
        """This clip with those `frames_between`, in place of any tie to its source's frames."""
        return self._with(_source=between and partial(_held_frames, replace(self), between))

    def detached(self) -> "Clip":
        """This clip with all that it may need of its source, which can then be deleted."""
        clip = self.holding(self.frames_between())
        if not self.corrections:
            return clip
        earlier = []
        with suppress(DataError):  # No run was trained on what its version refuses.
            earlier = [
                self.as_read_by(each).holding(None) for each in range(1, PREPROCESSING_VERSION)
            ]
        return clip.corrected_by(self.corrections if earlier else (), partial(_earlier, earlier))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.detached())

    def _with(self, **hidden: Any) -> "Clip":
        clip = object.__new__(Clip)
        vars(clip).update(vars(self) | hidden)
        return clip


def nearest(rising: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, the index of the closest value in `rising`."""
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, targets)


def _held_frames(
    kept: Clip, between: Clip, stream: StreamName, positions: np.ndarray
) -> Iterator[np.ndarray]:
    frames, places = (
        [*kept.frames(stream), *between.frames(stream)],
        np.append(kept.positions, between.positions),
    )
    order = np.argsort(places)
    return (frames[at] for at in order[nearest(places[order], positions)])


def _earlier(readings: list[Clip], version: int) -> Clip:
    return readings[version - 1]


def require_clip(clip: object) -> None:
    if not isinstance(clip, Clip):
        raise ArgumentError(
            f"a clip is needed, not a {type(clip).__name__}: make one with read_clip(rgb=...) or "
            "read_clip(depth=...)"
        )


def read_in_any_version(read: Callable[[Corrections], Clip]) -> Clip:
    """The present version's reading, from which the earlier ones can be had."""
    corrections = Corrections(PREPROCESSING_VERSION)
    clip = read(corrections)
    return (
        clip.corrected_by(corrections.needed, partial(_read_as, read))
        if corrections.needed
        else clip
    )


def _read_as(read: Callable[[Corrections], Clip], version: int) -> Clip:
    return read(Corrections(version))
