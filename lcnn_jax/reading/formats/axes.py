"""Finds the frames in an array, whichever order its axes are in."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lcnn_jax.errors import DataError, NotPicturesError
from lcnn_jax.reading.limits import check_frame_count, check_frame_size
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Correction, Corrections

_MAX_CHANNELS = 4
_CAMERA_SHAPES = (4 / 3, 16 / 9, 512 / 424, 640 / 576)
_WIDEST_PICTURE = 2.5
_SAMPLES = 8
# Along time, an array varies under this share of what it does along another axis: if its shape
# points the same way, and if not.
_STILLER, _PLAINLY_STILLER = 0.6, 0.3


class StoredArray(NamedTuple):
    """An array that need not be in memory. `slices(axis, positions)` yields those along an axis."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    slices: Callable[[int, Sequence[int]], Iterator[np.ndarray]]


def slices_of(array: np.ndarray, axis: int, positions: Sequence[int]) -> Iterator[np.ndarray]:
    """Of an array in memory, or of anything else that is indexed like one."""
    return (array[(slice(None),) * axis + (position,)] for position in positions)


def frame_stream(array: StoredArray, corrections: Corrections, *, frames_last: bool) -> Stream:
    """`frames_last` is the format's custom, unless the array plainly departs from it."""
    if array.dtype.kind not in "biuf":
        raise DataError(f"{array.name}: holds {array.dtype.name} values, not real numbers")
    order = _order_by_shape(array, frames_last)
    _check_limits(array, order)
    if (
        len(order) == 3
        and _is_the_other_way(array, order)
        and corrections.make(Correction.FRAME_AXIS)
    ):
        order = "THW" if frames_last else "HWT"
        _check_limits(array, order)
    time_axis, in_a_frame = order.index("T"), order.replace("T", "")
    to_picture = [in_a_frame.index(axis) for axis in "HWC" if axis in in_a_frame]

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        return (frame.transpose(to_picture) for frame in array.slices(time_axis, positions))

    return Stream(array.name, array.shape[time_axis], read)


def _order_by_shape(array: StoredArray, frames_last: bool) -> str:
    """The axes as letters: time, height, width and channels."""
    shape = array.shape
    if len(shape) in (3, 4) and array.dtype.kind == "f" and _has_coordinates(shape, frames_last):
        raise NotPicturesError(
            f"{array.name}: has shape {shape}, like joints and not pictures; give it as features"
        )
    if len(shape) == 3 and (frames_last or shape[2] > _MAX_CHANNELS):
        return "HWT" if frames_last else "THW"
    for order in ("HWCT",) * frames_last + ("THWC", "TCHW", "CTHW", "HWCT"):
        if len(shape) == 4 and 0 < shape[order.index("C")] <= _MAX_CHANNELS:
            return order
    usual = "height, width, frames" if frames_last else "frames, height, width"
    raise NotPicturesError(
        f"{array.name}: has shape {shape}, but a clip is [{usual}], with or without a further "
        f"axis of up to {_MAX_CHANNELS} channels. A table of numbers is given as features"
    )


def _has_coordinates(shape: tuple[int, ...], frames_last: bool) -> bool:
    """As in `[frames, (people,) points, 3]`, or MATLAB's `[points, 3, frames]`."""
    if len(shape) == 3:
        return shape[2] in (2, 3) or (frames_last and shape[1] in (2, 3))
    return shape[3] in (2, 3) and shape[1] <= _MAX_CHANNELS


def _check_limits(array: StoredArray, order: str) -> None:
    sizes = dict(zip(order, array.shape, strict=True))
    check_frame_count(sizes["T"], array.name)
    check_frame_size(sizes["H"], sizes["W"], array.name)


def _is_the_other_way(array: StoredArray, order: str) -> bool:
    """Whether time runs along the opposite end of three axes. Most shapes settle it unread."""
    time_axis = order.index("T")
    usual, other = (
        _elongation(array.shape[1], array.shape[end]) for end in (2 - time_axis, time_axis)
    )
    if other > _WIDEST_PICTURE or (_is_a_cameras(usual) and not _is_a_cameras(other)):
        return False
    positions = np.unique(np.linspace(0, array.shape[time_axis] - 1, _SAMPLES + 2).astype(int))
    step = 1 + max(array.shape[1], array.shape[2 - time_axis]) // 256
    sample = np.stack(
        [each[::step, ::step] for each in array.slices(time_axis, positions.tolist())], time_axis
    )
    with np.errstate(all="ignore"):
        sample = np.nan_to_num(sample.astype(np.float32), posinf=0, neginf=0)
        variances = [float(sample.var(axis, np.float64).mean()) for axis in range(3)]
    if _is_a_cameras(other) and not _is_a_cameras(usual):
        share = 1 if usual > _WIDEST_PICTURE else _STILLER
        return variances[2 - time_axis] < share * variances[time_axis]
    return variances[2 - time_axis] < _PLAINLY_STILLER * min(variances[time_axis], variances[1])


def _elongation(height: int, width: int) -> float:
    return max(height, width) / min(height, width)


def _is_a_cameras(elongation: float) -> bool:
    return any(math.isclose(elongation, each, rel_tol=0.01) for each in _CAMERA_SHAPES)
