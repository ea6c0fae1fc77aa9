"""A recording after reduction: the form in which every clip is stored and preprocessed."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lcnn_jax.errors import DataError

StreamName = Literal["rgb", "depth"]
STREAM_NAMES: tuple[StreamName, ...] = ("rgb", "depth")


@dataclass(frozen=True, eq=False)
class Clip:
    """Evenly spaced, shrunken frames of one recording. Make one with `read_clip`.

    Colour and depth show the same instants, but may differ in frame size.

    Attributes:
        rgb: `[frames, height, width, 3]` uint8, or None.
        depth: `[frames, height, width]` raw values in any unit, uint16 or float32, or None.
            0 means missing.
        positions: `[frames]` each kept frame's position in the source, counted from 0.
        source_frames: how many frames the source has.
        times: `[frames]` float64 seconds from the start, or None if the rate is unknown.
        duration: seconds until the last source frame ends; None when `times` is.
        name: what messages call this clip.
    """

    rgb: np.ndarray | None
    depth: np.ndarray | None
    positions: np.ndarray
    source_frames: int
    times: np.ndarray | None = None
    duration: float | None = None
    name: str = "clip"

    @property
    def streams(self) -> tuple[StreamName, ...]:
        return tuple(name for name in STREAM_NAMES if getattr(self, name) is not None)

    def frames(self, stream: StreamName) -> np.ndarray:
        """One stream's frames, which the clip must have."""
        if stream not in self.streams:
            raise DataError(
                f"{self.name}: the model needs {stream}, but this clip has only {self.streams[0]}"
            )
        return getattr(self, stream)

    def content_hash(self, streams: Iterable[StreamName]) -> str:
        """A hash of the pixels, which survives renaming the file or saving it losslessly."""
        digest = hashlib.sha256()
        for stream in streams:
            frames = self.frames(stream)
            digest.update(repr(frames.shape).encode())
            digest.update(np.ascontiguousarray(frames).data)
        return digest.hexdigest()[:32]
