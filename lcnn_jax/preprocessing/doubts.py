"""Signs that a clip is not what it was given as, where it cannot be put right with certainty."""

from collections.abc import Iterator, Sequence

import numpy as np

from lcnn_jax.preprocessing.lossy_depth import is_lossy
from lcnn_jax.reading.clip import PICTURE_STREAMS, Clip, StreamName

_SAMPLES = 7
_NARROWEST_PICTURE = 4
_SATURATED = 0.9  # of the measured pixels
_FEWEST_LEVELS = 80
_EDGE = 0.05  # of the typical depth


def doubts(clip: Clip, streams: Sequence[StreamName]) -> list[str]:
    """Each names the clip, the cause and the cure."""
    causes = [
        cause
        for stream in PICTURE_STREAMS
        if stream in streams
        for cause in _shape_doubts(clip.frames(stream))
    ]
    if "depth" in streams and not causes:
        causes += _depth_doubts(clip.frames("depth"))
    return [f"{clip.name}: {cause}" for cause in dict.fromkeys(causes)]


def _shape_doubts(frames: np.ndarray) -> Iterator[str]:
    if max(frames.shape[1:3]) > _NARROWEST_PICTURE * min(frames.shape[1:3]):
        yield (
            "its frames are thin strips, so its axes may be in the wrong order; save an array as "
            "[frames, height, width], or in a .mat file as [height, width, frames]"
        )


def _depth_doubts(frames: np.ndarray) -> Iterator[str]:
    depth = frames[np.linspace(0, len(frames) - 1, _SAMPLES).astype(int)]
    measured = depth[depth > 0.15 * depth.max()]
    if not measured.size:
        return
    if depth.max() == 255 and _is_cut_off(depth, measured):
        yield (
            "its depth is saturated: nearly every value is 255, as when millimetres are saved in "
            "8 bits; save it in 16"
        )
    elif depth.dtype.kind == "f" and _is_shapeless(depth):
        yield "its neighbouring values are unrelated, unlike depth's; give a table as features"
    elif is_lossy(depth) and depth.max() < _FEWEST_LEVELS * float(depth[depth > 0].min()):
        yield (
            "its depth is lossy and has too few levels, as when 16 bits are converted to MP4; "
            "save it losslessly, or scale it to fill 8 bits"
        )
    elif _is_inverted(np.where(depth > 0.1 * depth.max(), depth, np.float32(np.nan))):
        yield (
            "its depth looks inverted, with larger values nearer, as in a disparity map; "
            "values must grow with distance"
        )


def _is_shapeless(depth: np.ndarray) -> bool:
    return bool(
        np.diff(depth).var(dtype=np.float64) > 1.5 * depth.var(axis=2, dtype=np.float64).mean() > 0
        and np.mean(depth > 0) > 0.3
    )


def _is_cut_off(depth: np.ndarray, measured: np.ndarray) -> bool:
    """A white background alone is not: the subject in front of it has its own values."""
    if np.mean(measured == 255) > 0.999:
        return True
    return bool(np.mean(depth == 0) > 0.5 and np.mean(measured > 240) > _SATURATED)


def _is_inverted(depth: np.ndarray) -> bool:
    """Bodies curve away towards their outlines, and what moves is in front of what stays."""
    if np.isnan(depth).all():
        return False
    jump = _EDGE * np.nanmedian(
        depth[:, ::3, ::3] if np.isfinite(depth[:, ::3, ::3]).any() else depth
    )
    across, down = depth[:, ::2], depth.swapaxes(1, 2)[:, ::2]
    lines = (across, across[..., ::-1], down, down[..., ::-1])
    slopes = np.concatenate([_slopes_at_edges(each, jump) for each in lines])
    roundness = np.sign(slopes).sum() / (np.count_nonzero(slopes) + 100)
    usual = np.sort(depth, axis=0)[len(depth) // 2]
    nearer, farther = (np.count_nonzero(sign * (usual - depth) > 2 * jump) for sign in (1, -1))
    in_front = (nearer - farther) / (nearer + farther + depth.size / 500)
    return bool(roundness < -0.2 or (in_front < -0.1 and roundness + in_front / 10 < -0.03))


def _slopes_at_edges(depth: np.ndarray, jump: float) -> np.ndarray:
    """How much farther a surface is just inside its left edge than two pixels further in."""
    steps = np.diff(depth)
    is_smooth = np.abs(steps) < jump
    at_edge = (
        ~is_smooth[..., :-3] & is_smooth[..., 1:-2] & is_smooth[..., 2:-1] & is_smooth[..., 3:]
    )
    return -(steps[..., 2:-1][at_edge] + steps[..., 3:][at_edge])
