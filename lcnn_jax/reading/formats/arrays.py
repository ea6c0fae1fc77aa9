"""Arrays in memory, and in NumPy's `.npy` and `.npz` files."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lcnn_jax.errors import DataError, NotPicturesError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.axes import StoredArray, frame_stream, slices_of
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import choose_by_name
from lcnn_jax.reading.limits import check_expansion, check_frame_size, check_loadable
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def array_stream(frames: np.ndarray, name: str, corrections: Corrections) -> Stream:
    array = StoredArray(name, frames.shape, frames.dtype, partial(slices_of, frames))
    return frame_stream(array, corrections, frames_last=False)


def npy_stream(path: Path, corrections: Corrections) -> Stream:
    @contextmanager
    def open_file() -> Iterator[IO[bytes]]:
        with reading(str(path), "a NumPy array"), path.open("rb") as file:
            yield file

    return _stream(open_file, path.stat().st_size, str(path), corrections)


def npz_stream(path: Path, kind: StreamName, corrections: Corrections) -> Stream:
    """The archive's only array of frames or, of several, the one named for `kind`."""
    sizes = _npz_sizes(path)
    member = choose_by_name(sizes, kind, str(path), "array")
    check_expansion(sizes[member], path.stat().st_size, str(path))

    @contextmanager
    def open_member() -> Iterator[IO[bytes]]:
        with (
            reading(str(path), "a NumPy archive"),
            zipfile.ZipFile(path) as archive,
            archive.open(f"{member}.npy") as file,
        ):
            yield file

    return _stream(open_member, sizes[member], str(path), corrections)


def npz_arrays(path: Path) -> list[str]:
    """The names of the arrays that can be frames."""
    return list(_npz_sizes(path))


def npy_frame(file: Traversable, name: str) -> np.ndarray:
    """A file that holds one frame."""
    with reading(name, "a NumPy array"), file.open("rb") as source:
        shape, _, dtype = _read_header(source)
        if (
            dtype.kind not in "biuf"
            or len(shape) < 2
            or shape[2:] not in ((), (1,), (2,), (3,), (4,))
        ):
            raise DataError(
                f"{name}: holds {dtype.name} values of shape {shape}, but in a folder of frames "
                "each file is [height, width] or [height, width, channels] numbers"
            )
        check_frame_size(shape[0], shape[1], name)
        source.seek(0)
        return np.lib.format.read_array(source, allow_pickle=False)


def _stream(open_file: _Opener, size: int, name: str, corrections: Corrections) -> Stream:
    with open_file() as file:
        header = _read_header(file)
        if not header.dtype.hasobject and size < file.tell() + header.size:
            raise DataError(f"{name}: is cut short: it holds less than its shape {header.shape}")
    array = StoredArray(name, header.shape, header.dtype, partial(_slices, open_file, name))
    return frame_stream(array, corrections, frames_last=False)


def npz_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    return {name: header.shape for name, (header, _) in _npz_members(path).items()}


def _npz_sizes(path: Path) -> dict[str, int]:
    members = _npz_members(path).items()
    if sizes := {name: size for name, (header, size) in members if len(header.shape) >= 3}:
        return sizes
    raise NotPicturesError(f"{path}: holds no array of shape [frames, height, width]")


def _npz_members(path: Path) -> dict[str, tuple[_Header, int]]:
    members = {}
    with reading(str(path), "a NumPy archive"), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    members[member.filename[:-4]] = _read_header(file), member.file_size
    return members


def _read_header(file: IO[bytes]) -> _Header:
    if np.lib.format.read_magic(file) == (1, 0):
        return _Header(*np.lib.format.read_array_header_1_0(file))
    return _Header(*np.lib.format.read_array_header_2_0(file))


def _slices(
    open_file: _Opener, name: str, axis: int, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    """Seeks to each frame if it can, since `np.load` would hold a whole archive member."""
    with open_file() as file:
        shape, fortran_order, dtype = header = _read_header(file)
        if fortran_order or axis:
            check_loadable(shape, dtype.itemsize, f"{name} (whose frames are not stored in turn)")
            values = np.frombuffer(file.read(header.size), dtype)
            yield from slices_of(
                values.reshape(shape, order="F" if fortran_order else "C"), axis, positions
            )
            return
        start, frame_bytes = file.tell(), header.size // shape[0]
        for position in positions:
            file.seek(start + position * frame_bytes)
            yield np.frombuffer(file.read(frame_bytes), dtype).reshape(shape[1:])
