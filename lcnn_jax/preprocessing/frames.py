"""A clip as a fixed number of small frames, which `paper`, `lite` and `resnet18` take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from lcnn_jax.preprocessing.active_region import despeckle, find_motion, find_subject, frame_round
from lcnn_jax.preprocessing.exposure import settled, well_exposed
from lcnn_jax.preprocessing.lossy_depth import is_lossy, mended
from lcnn_jax.preprocessing.resample import Box, resample, resample_valid, trim
from lcnn_jax.preprocessing.timing import kept_frames_at
from lcnn_jax.reading.clip import STREAM_NAMES, Clip, StreamName
from lcnn_jax.settings import Channel

FRAMES_PER_INTERVAL = 2

# Stored runs depend on these; see `reading/versions.py`.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The depth range that keeps its contrast, relative to the subject's own size.
_SUBJECT_RELIEF = 0.25
_LEAST_CONTRAST = 0.01


_VALUES = {
    "colour": "red, green and blue, from 0 to 1",
    "grey": "0.299 red + 0.587 green + 0.114 blue, from 0 to 1",
    "depth": (
        "closeness, from 0 to 1: (1 + tanh((1 - depth / typical) / spread)) / 2, and 0 where depth "
        "is missing. `prepare` measures the typical depth and the spread in each clip."
    ),
}


@dataclass(frozen=True)
class FrameInput:
    """A `ModelInput`. `ModelConfig` explains the fields."""

    channels: tuple[Channel, ...]
    frame_size: tuple[int, int]
    num_intervals: int
    crop: bool
    standardise: bool
    preprocessing_version: int

    @property
    def streams(self) -> tuple[StreamName, ...]:
        needed = {"depth" if channel == "depth" else "rgb" for channel in self.channels}
        return tuple(name for name in STREAM_NAMES if name in needed)

    @property
    def num_frames(self) -> int:
        return FRAMES_PER_INTERVAL * self.num_intervals

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return (self.num_frames, *self.frame_size, len(self.plane_channels))

    @property
    def plane_channels(self) -> tuple[Channel, ...]:
        """The channel that each plane of a prepared frame belongs to."""
        return tuple(name for name in self.channels for _ in range(3 if name == "colour" else 1))

    def planes_of(self, channel: Channel) -> slice:
        first = self.plane_channels.index(channel)
        return slice(first, first + self.plane_channels.count(channel))

    def check(self, clip: Clip) -> None:
        clip.require(self.streams)

    def prepare(self, clip: Clip) -> Float[np.ndarray, "frames height width planes"]:
        """Colour runs from 0 to 1, and so does depth, as closeness, so its unit does not matter."""
        kept = kept_frames_at(clip, (np.arange(self.num_frames) + 0.5) / self.num_frames)
        distinct, repeats = np.unique(kept, return_inverse=True)
        planes = []
        for channel in self.channels:
            if channel == "depth":
                planes.append(_closeness(clip.frames("depth")[distinct], self)[..., None])
            else:
                colour = _colour(clip.frames("rgb")[distinct], self)
                planes.append(colour if channel == "colour" else (colour @ LUMA)[..., None])
        if self.standardise:
            planes = [(each - each.mean()) / max(each.std(), _LEAST_CONTRAST) for each in planes]
        return np.concatenate(planes, axis=-1, dtype=np.float32)[repeats]

    def for_training(self, prepared: np.ndarray) -> np.ndarray:
        return prepared

    def stack(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(prepared)

    def last_boundary(self, prepared: np.ndarray) -> int:
        return self.num_intervals

    def doubts(self, prepared: np.ndarray) -> list[str]:
        return []

    def outlines(self, clip: Clip) -> dict[StreamName, np.ndarray]:
        return {}

    def contract(self) -> dict[str, Any]:
        steps = [
            "Reduce the recording as `lcnn_jax.read_clip` does. `lcnn_jax.prepare` does the rest.",
            f"As frame k, take the one nearest to (k + 0.5) / {self.num_frames} of the duration.",
            "Cut each channel to one box round the clip's activity, and resize that by averaging."
            if self.crop
            else "Resize the whole frame by averaging.",
            "Give each channel the `values` listed here.",
        ]
        if self.preprocessing_version >= 2:
            steps.insert(2, "Mend lossy depth, and replace first frames that are badly exposed.")
        if self.standardise:
            steps.append("Shift and scale each channel to mean 0 and variance 1 over the clip.")
        planes = [
            plane
            for channel in self.channels
            for plane in (("red", "green", "blue") if channel == "colour" else (channel,))
        ]
        return {
            "axes": ["batch", "frames", "height", "width", "planes"],
            "planes": planes,
            "values": {channel: _VALUES[channel] for channel in self.channels},
            "cropped": self.crop,
            "standardised": self.standardise,
            "range": None if self.standardise else [0, 1],
            "preparation": steps,
        }


def _colour(frames: np.ndarray, spec: FrameInput) -> np.ndarray:
    box, steady = Box.whole(frames), frames
    is_corrected = spec.preprocessing_version >= 2
    if is_corrected:
        usual = well_exposed(frames)
        if (usual != np.arange(len(frames))).any():
            frames, steady = frames[settled(usual)], frames[usual]
    if spec.crop:
        box = frame_round(
            find_motion(steady, ignore_captions=is_corrected), spec.frame_size, within=box
        )
    planes = resample(
        np.moveaxis(frames, -1, 1).astype(np.float32, order="C"), box, spec.frame_size
    )
    return np.moveaxis(planes, 1, -1) / 255


def _closeness(frames: np.ndarray, spec: FrameInput) -> np.ndarray:
    if spec.preprocessing_version >= 2 and is_lossy(frames):
        frames = mended(frames, frames.max())
    if not frames.any():
        return np.zeros((len(frames), *spec.frame_size), np.float32)
    if spec.crop:
        frames = despeckle(frames)
        focus, size, typical = find_subject(frames)
        box = frame_round(focus, spec.frame_size)
        # Apparent size times distance is real size, wherever the camera stands.
        spread = _SUBJECT_RELIEF * size / min(frames.shape[1:])
    else:
        box = Box.whole(frames)
        valid = frames[frames > 0]
        near, typical, far = np.percentile(valid[:: 1 + len(valid) // 50_000], [5, 50, 95])
        spread = max((far - near) / typical, 0.05)
    frames, box = trim(frames, box)
    closeness = frames / np.float32(typical)
    # In place, since these are the largest arrays that a clip ever needs.
    closeness -= 1
    closeness /= -spread
    np.tanh(closeness, out=closeness)
    closeness += 1
    return resample_valid(closeness, frames > 0, box, spec.frame_size) / 2
