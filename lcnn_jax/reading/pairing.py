"""Pairs colour with depth where both are files with numbers, in a folder or an archive."""

import numpy as np

from lcnn_jax.reading.clip import nearest
from lcnn_jax.reading.formats.frame_order import NumberedFrames
from lcnn_jax.reading.reduce import check_frame_counts_agree

_NUMBERING_TOLERANCE = 0.15


def depth_in_step(
    rgb: NumberedFrames, depth: NumberedFrames, names: tuple[str, str]
) -> NumberedFrames:
    """Where either camera dropped frames, the depth frame nearest in number to each colour one."""
    check_frame_counts_agree((len(rgb.files), len(depth.files)), names)
    rgb_steps, depth_steps = np.diff(rgb.numbers), np.diff(depth.numbers)
    has_gaps = (rgb_steps != 1).any() or (depth_steps != 1).any()
    ends_apart = np.abs(rgb.numbers[[0, -1]] - depth.numbers[[0, -1]]).max()
    share_numbering = ends_apart <= _NUMBERING_TOLERANCE * np.ptp(rgb.numbers)
    if has_gaps and share_numbering and not np.array_equal(rgb_steps, depth_steps):
        partners = nearest(depth.numbers, rgb.numbers)
        return NumberedFrames([depth.files[at] for at in partners], depth.numbers[partners])
    return depth
