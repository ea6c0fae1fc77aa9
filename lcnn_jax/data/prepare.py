"""From a clip to the array that the network sees, alike in training, evaluation and prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from lcnn_jax.data.active_region import despeckle, find_motion, find_subject, frame_round
from lcnn_jax.data.clip import STREAM_NAMES, Clip, StreamName
from lcnn_jax.data.resample import Box, resample, resample_valid
from lcnn_jax.data.timing import kept_frames_at

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig

# Stored with each run. Whatever changes the output of `prepare` needs a new version.
PREPROCESSING_VERSION = 1

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The depth range that keeps its contrast, relative to the subject's own size.
_SUBJECT_RELIEF = 0.18


def prepare(clip: Clip, config: ModelConfig) -> Float[np.ndarray, "frames height width planes"]:
    """Resample a clip to `config.input_shape`, as float32 between 0 and 1.

    Depth becomes closeness: 0.5 at the clip's typical depth, more when nearer, and 0 where it is
    missing. Its unit does not matter.
    """
    kept = kept_frames_at(clip, (np.arange(config.num_frames) + 0.5) / config.num_frames)
    distinct, repeats = np.unique(kept, return_inverse=True)
    planes = []
    for channel in config.channels:
        if channel == "depth":
            planes.append(_closeness(clip.frames("depth")[distinct], config)[..., None])
        else:
            colour = _colour(clip.frames("rgb")[distinct], config)
            planes.append(colour if channel == "colour" else (colour @ _LUMA)[..., None])
    return np.concatenate(planes, axis=-1)[repeats]


def streams_needed(config: ModelConfig) -> tuple[StreamName, ...]:
    needed = {"depth" if channel == "depth" else "rgb" for channel in config.channels}
    return tuple(name for name in STREAM_NAMES if name in needed)


def _colour(frames: np.ndarray, config: ModelConfig) -> np.ndarray:
    box = Box.whole(frames)
    if config.crop:
        box = frame_round(find_motion(frames), config.frame_size, within=box)
    planes = resample(
        np.moveaxis(frames, -1, 1).astype(np.float32, order="C"), box, config.frame_size
    )
    return np.moveaxis(planes, 1, -1) / 255


def _closeness(frames: np.ndarray, config: ModelConfig) -> np.ndarray:
    if not frames.any():
        return np.zeros((len(frames), *config.frame_size), np.float32)
    if config.crop:
        frames = despeckle(frames)
        extent, typical = find_subject(frames)
        box = frame_round(extent, config.frame_size)
        # Apparent size times distance is real size, wherever the camera stands.
        size = max(extent.bottom - extent.top, extent.right - extent.left) / min(frames.shape[1:])
        spread = _SUBJECT_RELIEF * size
    else:
        box = Box.whole(frames)
        near, typical, far = np.percentile(frames[frames > 0], [5, 50, 95])
        spread = max((far - near) / typical, 0.05)
    relative = frames.astype(np.float32) / np.float32(typical)
    closeness = 0.5 + 0.5 * np.tanh((1 - relative) / np.float32(spread))
    return resample_valid(closeness, frames > 0, box, config.frame_size)
