"""MATLAB files, which keep frames last: `[height, width, frames]`, or with channels third."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources.abc import Traversable
from typing import IO, NamedTuple

import numpy as np

from lcnn_jax.errors import DataError, NotPicturesError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.axes import StoredArray, frame_stream, slices_of
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.hdf5 import hdf5_array, is_own_array, open_hdf5
from lcnn_jax.reading.formats.names import choose_by_name
from lcnn_jax.reading.limits import check_expansion, check_loadable
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections

_NUMERIC_CLASSES = {"double", "single"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class _Variable(NamedTuple):
    shape: tuple[int, ...]
    matlab_class: str


class _InSips:
    """A file that gives little at a time. For a header, SciPy would inflate megabytes of frames."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(min(size, 1024))


def matlab_stream(file: Traversable, kind: StreamName, corrections: Corrections) -> Stream:
    """The file's only array of frames or, of several, the one named for `kind`."""
    chosen = choose_by_name(matlab_variables(file), kind, str(file), "variable")
    return frame_stream(matlab_array(file, chosen), corrections, frames_last=True)


def matlab_variables(file: Traversable) -> list[str]:
    """The names of the variables that can be frames."""
    if names := [name for name, each in numeric_variables(file).items() if len(each.shape) >= 3]:
        return names
    raise NotPicturesError(f"{file}: holds no numeric array of shape [height, width, frames]")


def matlab_array(file: Traversable, variable: str) -> StoredArray:
    shape, matlab_class = numeric_variables(file)[variable]
    if _is_hdf5(file):
        stored = hdf5_array(file, variable)
        return stored._replace(shape=shape, slices=partial(_reversed_slices, stored))
    dtype = np.dtype(matlab_class)
    check_loadable(shape, dtype.itemsize, str(file))
    return StoredArray(str(file), shape, dtype, partial(_loaded_slices, file, variable, shape))


def numeric_variables(file: Traversable) -> dict[str, _Variable]:
    listed = _list_hdf5(file) if _is_hdf5(file) else _list_classic(file)
    return {
        name: _Variable(shape, matlab_class)
        for name, shape, matlab_class in listed
        if matlab_class in _NUMERIC_CLASSES
    }


def _is_hdf5(file: Traversable) -> bool:
    import scipy.io

    with reading(str(file), "a MATLAB file"), file.open("rb") as source:
        return scipy.io.matlab.matfile_version(source)[0] == 2


def _list_classic(file: Traversable) -> list[tuple[str, tuple[int, ...], str]]:
    import scipy.io

    with reading(str(file), "a MATLAB file"), file.open("rb") as source:
        listed = scipy.io.whosmat(_InSips(source))
    # SciPy would load the first of them, whatever it is and however large it claims to be.
    if len({name for name, *_ in listed}) < len(listed):
        raise DataError(f"{file}: has two variables of the same name")
    return listed


def _list_hdf5(file: Traversable) -> list[tuple[str, tuple[int, ...], str]]:
    with open_hdf5(file) as root:
        items = {name: root[name] for name in root if is_own_array(root, name)}
        return [
            (name, item.shape[::-1], np.asarray(item.attrs.get("MATLAB_class"), str).item())
            for name, item in items.items()
        ]


def _reversed_slices(
    stored: StoredArray, axis: int, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    """HDF5 lists MATLAB's axes in reverse."""
    return (each.T for each in stored.slices(len(stored.shape) - 1 - axis, positions))


def _loaded_slices(
    file: Traversable, variable: str, shape: tuple[int, ...], axis: int, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    import scipy.io

    with reading(str(file), "a MATLAB file"), file.open("rb") as source:
        # MATLAB may store each value of any class in a byte.
        check_expansion(math.prod(shape), source.seek(0, 2), str(file))
        values = scipy.io.loadmat(source, variable_names=[variable])[variable]
    if values.dtype.kind not in "iuf":
        raise DataError(f"{file}: {variable} does not hold real numbers")
    return slices_of(values, axis, positions)
