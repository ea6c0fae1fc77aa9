"""The user's own numbers for each frame, in the one form that a `Clip` holds."""

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.limits import check_frame_count

MAX_VALUES = 2**14


def as_features(array: np.ndarray, name: str) -> np.ndarray:
    """float32 `[frames, points, 2 or 3]` for joints, and otherwise `[frames, values]`.

    What is missing becomes NaN: infinities, and points with any coordinate missing or all at 0,
    which is how many trackers mark a lost one.
    """
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise DataError(f"{name}: holds {array.dtype.name} values, not a table of real numbers")
    check_frame_count(len(array), name)
    if not 0 < array[0].size <= MAX_VALUES:
        raise DataError(
            f"{name}: has {array[0].size:,} values for each frame; features have 1 to "
            f"{MAX_VALUES:,}, with the frames first"
        )
    is_joints = array.ndim > 2 and array.shape[-1] in (2, 3)
    with np.errstate(over="ignore"):
        values = array.astype(np.float32, order="C").reshape(
            len(array), -1, *array.shape[-1:] * is_joints
        )
    missing = ~np.isfinite(values)
    if is_joints:
        missing = missing.any(axis=2) | ~values.any(axis=2)
    if missing.all():
        raise DataError(f"{name}: has no features: every value is missing")
    values[missing] = np.nan
    return values
