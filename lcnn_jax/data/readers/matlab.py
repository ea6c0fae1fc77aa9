"""MATLAB files, which keep frames last: `[height, width, frames]`, or with channels third."""

from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable
from typing import IO, NamedTuple

import numpy as np

from lcnn_jax.data.clip import StreamName
from lcnn_jax.data.limits import check_frame_count, check_frame_size, check_loadable
from lcnn_jax.data.readers.arrays import MAX_CHANNELS
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.names import choose_by_name
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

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


def matlab_stream(file: Traversable, kind: StreamName | None = None) -> Stream:
    """The file's only array of frames or, of several, the one named for `kind`."""
    name = str(file)
    variables = _variables(file)
    chosen = choose_by_name(variables, kind, name, "variable")
    shape, matlab_class = variables[chosen]
    if len(shape) > 4 or (len(shape) == 4 and shape[2] > MAX_CHANNELS):
        raise DataError(
            f"{name}: {chosen} has shape {shape}, but a clip in MATLAB is "
            "[height, width, frames] or [height, width, channels, frames]"
        )
    check_frame_count(shape[-1], name)
    check_frame_size(shape[0], shape[1], name)

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        with reading(name, "a MATLAB file"), file.open("rb") as source:
            if _is_hdf5(source):
                frames = _hdf5_frames(source, chosen, positions)
            else:
                check_loadable(shape, np.dtype(matlab_class).itemsize, name)
                frames = _loaded_frames(source, chosen, positions)
            for frame in frames:
                if frame.dtype.kind not in "iuf":
                    raise DataError(f"{name}: {chosen} does not hold real numbers")
                yield frame

    return Stream(name, shape[-1], read)


def matlab_variables(file: Traversable) -> list[str]:
    """The names of the variables that can be frames."""
    return list(_variables(file))


def _variables(file: Traversable) -> dict[str, _Variable]:
    import scipy.io

    with reading(str(file), "a MATLAB file"), file.open("rb") as source:
        listed = _list_hdf5(source) if _is_hdf5(source) else scipy.io.whosmat(_InSips(source))
    variables = {
        name: _Variable(shape, matlab_class)
        for name, shape, matlab_class in listed
        if len(shape) >= 3 and matlab_class in _NUMERIC_CLASSES
    }
    if not variables:
        raise DataError(f"{file}: holds no numeric array of shape [height, width, frames]")
    return variables


def _is_hdf5(source: IO[bytes]) -> bool:
    import scipy.io

    return scipy.io.matlab.matfile_version(source)[0] == 2


def _list_hdf5(source: IO[bytes]) -> list[tuple[str, tuple[int, ...], str]]:
    import h5py

    with h5py.File(source, "r") as file:
        # Links and external storage would reach into other files; MATLAB writes neither.
        own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        return [
            (name, item.shape[::-1], np.asarray(item.attrs.get("MATLAB_class"), str).item())
            for name in own
            if isinstance(item := file[name], h5py.Dataset)
            and not (item.external or item.is_virtual)
        ]


def _hdf5_frames(source: IO[bytes], name: str, positions: Sequence[int]) -> Iterator[np.ndarray]:
    import h5py

    # MATLAB's compressed chunks span many frames; the cache saves inflating them for each one.
    with h5py.File(source, "r", rdcc_nbytes=2**27, rdcc_nslots=10_007) as file:
        frames = file[name]
        for position in positions:
            yield frames[position].T


def _loaded_frames(source: IO[bytes], name: str, positions: Sequence[int]) -> Iterator[np.ndarray]:
    import scipy.io

    frames = scipy.io.loadmat(source, variable_names=[name])[name]
    return (frames[..., position] for position in positions)
