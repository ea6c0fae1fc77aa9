"""Arrays with frames first: in memory, or in NumPy's `.npy` and `.npz` files."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lcnn_jax.data.clip import StreamName
from lcnn_jax.data.limits import check_frame_count, check_frame_size, check_loadable
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.names import choose_by_name
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

MAX_CHANNELS = 4


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


def array_stream(frames: np.ndarray, name: str) -> Stream:
    """A stream over `[frames, height, width]` or `[frames, height, width, channels]`."""
    check_layout(frames.shape, frames.dtype, name)
    return Stream(name, len(frames), lambda positions: (frames[at] for at in positions))


def npy_stream(path: Path) -> Stream:
    name = str(path)
    with reading(name, "a NumPy array"), path.open("rb") as file:
        header = _read_header(file)
        check_layout(header.shape, header.dtype, name)
        if path.stat().st_size < file.tell() + math.prod(header.shape) * header.dtype.itemsize:
            raise DataError(f"{name}: is cut short: it holds less than its shape {header.shape}")

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        with reading(name, "a NumPy array"), path.open("rb") as file:
            yield from _read_frames(file, positions, name)

    return Stream(name, header.shape[0], read)


def npz_stream(path: Path, kind: StreamName) -> Stream:
    """The archive's only array of frames or, of several, the one named for `kind`."""
    name = str(path)
    headers = _npz_headers(path)
    member = choose_by_name(headers, kind, name, "array")
    check_layout(headers[member].shape, headers[member].dtype, name)

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        with (
            reading(name, "a NumPy archive"),
            zipfile.ZipFile(path) as archive,
            archive.open(f"{member}.npy") as file,
        ):
            yield from _read_frames(file, positions, name)

    return Stream(name, headers[member].shape[0], read)


def npz_arrays(path: Path) -> list[str]:
    """The names of the arrays that can be frames."""
    return list(_npz_headers(path))


def check_layout(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    """Refuses what is not a clip with frames first and channels last, or is too large."""
    if dtype.kind not in "biuf":
        raise DataError(f"{name}: holds {dtype.name} values, not real numbers")
    is_grey = len(shape) == 3 and shape[2] > MAX_CHANNELS
    has_channels = len(shape) == 4 and 0 < shape[3] <= MAX_CHANNELS
    if not (is_grey or has_channels):
        raise DataError(
            f"{name}: has shape {shape}, but a clip is [frames, height, width] "
            "or [frames, height, width, channels]"
        )
    check_frame_count(shape[0], name)
    check_frame_size(shape[1], shape[2], name)


def _npz_headers(path: Path) -> dict[str, _Header]:
    headers = {}
    with reading(str(path), "a NumPy archive"), zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    headers[member.removesuffix(".npy")] = _read_header(file)
    clips = {member: header for member, header in headers.items() if len(header.shape) >= 3}
    if not clips:
        raise DataError(f"{path}: holds no array of shape [frames, height, width]")
    return clips


def _read_header(file: IO[bytes]) -> _Header:
    if np.lib.format.read_magic(file) == (1, 0):
        return _Header(*np.lib.format.read_array_header_1_0(file))
    return _Header(*np.lib.format.read_array_header_2_0(file))


def _read_frames(file: IO[bytes], positions: Sequence[int], name: str) -> Iterator[np.ndarray]:
    """Seeks to each frame, since `np.load` would hold a whole archive member in memory."""
    shape, fortran_order, dtype = _read_header(file)
    if fortran_order:
        check_loadable(shape, dtype.itemsize, f"{name} (in Fortran order)")
        frames = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
        yield from (frames.reshape(shape, order="F")[position] for position in positions)
        return
    start, frame_bytes = file.tell(), math.prod(shape[1:]) * dtype.itemsize
    for position in positions:
        file.seek(start + position * frame_bytes)
        yield np.frombuffer(file.read(frame_bytes), dtype).reshape(shape[1:])
