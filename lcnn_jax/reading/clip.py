"""A recording after reduction: the form in which every clip is stored and preprocessed."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from lcnn_jax.errors import ArgumentError, DataError
from lcnn_jax.reading.versions import PREPROCESSING_VERSION, Correction, Corrections

StreamName = Literal["rgb", "depth"]
STREAM_NAMES: tuple[StreamName, ...] = ("rgb", "depth")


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
    # Not arguments, so that `replace` gives a changed clip no tie to the file.
    corrections: frozenset[Correction] = field(default=frozenset(), init=False)
    _reread: Callable[[int], "Clip"] | None = field(default=None, init=False, repr=False)

    @property
    def streams(self) -> tuple[StreamName, ...]:
        return tuple(name for name in STREAM_NAMES if getattr(self, name) is not None)

    def frames(self, stream: StreamName) -> np.ndarray:
        """One stream's frames, which the clip must have."""
        self.require([stream])
        return getattr(self, stream)

    def require(self, streams: Iterable[StreamName]) -> None:
        for stream in set(streams) - set(self.streams):
            raise DataError(
                f"{self.name}: the model needs {stream}, but this clip has only {self.streams[0]}"
            )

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
        clip = replace(self)
        object.__setattr__(clip, "corrections", frozenset(corrections))
        object.__setattr__(clip, "_reread", reread)
        return clip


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
