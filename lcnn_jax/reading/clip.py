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
# Colour's key frames are kept sharper. There is one for three of those frames, in whole groups.
KEY_GROUP, _HELD_PER_KEY = 8, 3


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
    _keys: Callable[[], Iterator[np.ndarray]] | None = field(default=None, init=False, repr=False)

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

    def dense_positions(self) -> np.ndarray:
        """Those of the kept frames and, in a long clip, of enough others for an even rate."""
        wanted = _frames_to_hold(self.source_frames, self.duration)
        times_as_many = math.ceil(wanted / len(self.positions)) if self._source else 1
        shares = np.arange(1, times_as_many) / times_as_many
        between = self.positions[:-1, None] + np.diff(self.positions)[:, None] * shares
        return np.union1d(between.round().astype(int), self.positions)

    def frames_between(self) -> "Clip | None":
        """For a long clip that is to be stored: the frames that `dense_positions` adds."""
        positions = np.setdiff1d(self.dense_positions(), self.positions)
        if not (self._source and len(positions)):
            return None
        rgb, depth = (
            np.stack(list(self._source(stream, positions))) if stream in self.streams else None
            for stream in PICTURE_STREAMS
        )
        return Clip(rgb, depth, positions, self.source_frames)

    def holding(self, between: "Clip | None") -> "Clip":
        """This clip with those `frames_between`, in place of any tie to its source's frames."""
        return self._with(_source=between and partial(_held_frames, replace(self), between))

    def key_frames(self) -> Iterator[np.ndarray]:
        """The colour at `key_positions`. It is small if the clip has nothing sharper."""
        if self._keys:
            return self._keys()
        positions = key_positions(self.source_frames, self.duration)
        return (each[0] for each in self.frames_at("rgb", positions, 1))

    def sharp_keys(self) -> np.ndarray | None:
        """For a clip that is to be stored: its key frames, unless they are like the others."""
        if not self._keys or next(self._keys()).shape == self.frames("rgb").shape[1:]:
            return None
        return np.stack(list(self._keys()))

    def with_keys(self, source: Callable[[], Iterator[np.ndarray]]) -> "Clip":
        return self._with(_keys=source)

    def holding_keys(self, frames: np.ndarray | None) -> "Clip":
        return self._with(_keys=None if frames is None else partial(iter, frames))

    def detached(self) -> "Clip":
        """This clip with all that it may need of its source, which can then be deleted."""
        clip = self.holding(self.frames_between()).holding_keys(self.sharp_keys())
        if not self.corrections:
            return clip
        earlier = []
        with suppress(DataError):  # No run was trained on what its version refuses.
            earlier = [
                self.as_read_by(each).holding(None).holding_keys(None)
                for each in range(1, PREPROCESSING_VERSION)
            ]
        return clip.corrected_by(self.corrections if earlier else (), partial(_earlier, earlier))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.detached())

    def _with(self, **hidden: Any) -> "Clip":
        clip = object.__new__(Clip)
        vars(clip).update(vars(self) | hidden)
        return clip


def key_positions(source_frames: int, duration: float | None) -> np.ndarray:
    """Where a clip's key frames lie: about five a second. A short clip repeats some."""
    groups = round(_frames_to_hold(source_frames, duration) / _HELD_PER_KEY / KEY_GROUP)
    count = KEY_GROUP * max(groups, 1)
    return (2 * np.arange(count) + 1) * source_frames // (2 * count)


def _frames_to_hold(source_frames: int, duration: float | None) -> float:
    return min(_HELD_FPS * duration if duration else source_frames / 2, _MOST_HELD_FRAMES)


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
