"""From a clip to the array that the network sees, alike in training, evaluation and prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from lcnn_jax.data.active_region import despeckle, find_motion, find_subject, frame_round
from lcnn_jax.data.clip import STREAM_NAMES, Clip, StreamName, require_clip
from lcnn_jax.data.doubts import doubts
from lcnn_jax.data.exposure import settled, well_exposed
from lcnn_jax.data.lossy_depth import is_lossy, mended
from lcnn_jax.data.resample import Box, resample, resample_valid, trim
from lcnn_jax.data.timing import kept_frames_at
from lcnn_jax.data.versions import Corrections

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig

# Stored runs depend on these; see `versions.py`.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The depth range that keeps its contrast, relative to the subject's own size.
_SUBJECT_RELIEF = 0.25
_LEAST_CONTRAST = 0.01


def prepare(clip: Clip, config: ModelConfig) -> Float[np.ndarray, "frames height width planes"]:
    """Resample a clip to `config.input_shape`, as float32.

    Colour runs from 0 to 1. Depth becomes closeness: 0.5 at the clip's typical depth, towards 1
    when nearer, and 0 where it is missing, so its unit does not matter. `config.standardise` then
    rescales each channel.
    """
    clip = as_read_for(clip, config)
    kept = kept_frames_at(clip, (np.arange(config.num_frames) + 0.5) / config.num_frames)
    distinct, repeats = np.unique(kept, return_inverse=True)
    planes = []
    for channel in config.channels:
        if channel == "depth":
            planes.append(_closeness(clip.frames("depth")[distinct], config)[..., None])
        else:
            colour = _colour(clip.frames("rgb")[distinct], config)
            planes.append(colour if channel == "colour" else (colour @ _LUMA)[..., None])
    if config.standardise:
        planes = [(each - each.mean()) / max(each.std(), _LEAST_CONTRAST) for each in planes]
    return np.concatenate(planes, axis=-1, dtype=np.float32)[repeats]


def as_read_for(clip: Clip, config: ModelConfig) -> Clip:
    """The clip as the model's version of preprocessing reads it."""
    require_clip(clip)
    return clip.as_read_by(config.preprocessing_version)


def warnings_for(clip: Clip, config: ModelConfig) -> list[str]:
    """Reasons to doubt that the model sees the clip rightly."""
    corrections = Corrections(config.preprocessing_version, set(clip.corrections))
    return corrections.warnings(clip.name) + doubts(clip, streams_needed(config))


def streams_needed(config: ModelConfig) -> tuple[StreamName, ...]:
    needed = {"depth" if channel == "depth" else "rgb" for channel in config.channels}
    return tuple(name for name in STREAM_NAMES if name in needed)


def _colour(frames: np.ndarray, config: ModelConfig) -> np.ndarray:
    box, steady = Box.whole(frames), frames
    is_corrected = config.preprocessing_version >= 2
    if is_corrected:
        usual = well_exposed(frames)
        if (usual != np.arange(len(frames))).any():
            frames, steady = frames[settled(usual)], frames[usual]
    if config.crop:
        box = frame_round(
            find_motion(steady, ignore_captions=is_corrected), config.frame_size, within=box
        )
    planes = resample(
        np.moveaxis(frames, -1, 1).astype(np.float32, order="C"), box, config.frame_size
    )
    return np.moveaxis(planes, 1, -1) / 255


def _closeness(frames: np.ndarray, config: ModelConfig) -> np.ndarray:
    if config.preprocessing_version >= 2 and is_lossy(frames):
        frames = mended(frames, frames.max())
    if not frames.any():
        return np.zeros((len(frames), *config.frame_size), np.float32)
    if config.crop:
        frames = despeckle(frames)
        focus, size, typical = find_subject(frames)
        box = frame_round(focus, config.frame_size)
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
    return resample_valid(closeness, frames > 0, box, config.frame_size) / 2
