"""HDF5 files, which MATLAB's v7.3 files are too."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING

import numpy as np

from lcnn_jax.errors import DataError, NotPicturesError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.axes import StoredArray, frame_stream, slices_of
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import choose_by_name
from lcnn_jax.reading.limits import check_expansion
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections

if TYPE_CHECKING:
    import h5py

HDF5_SUFFIXES = {".h5", ".hdf5", ".hdf"}


def hdf5_stream(file: Traversable, kind: StreamName) -> Stream:
    """The file's only dataset of frames or, of several, the one whose path names `kind`."""
    array = hdf5_array(file, choose_by_name(hdf5_datasets(file), kind, str(file), "dataset"))
    # Version 1 read no such file, so no run expects another reading.
    return frame_stream(array, Corrections(), frames_last=False)


def hdf5_datasets(file: Traversable) -> list[str]:
    """The paths of the datasets that can be frames."""
    with open_hdf5(file) as root:
        paths: list[str] = []
        root.visit(paths.append)
        paths = [path for path in paths if is_own_array(root, path) and root[path].ndim >= 3]
    if not paths:
        raise NotPicturesError(f"{file}: holds no dataset of shape [frames, height, width]")
    return paths


def hdf5_array(file: Traversable, path: str) -> StoredArray:
    with open_hdf5(file) as root:
        dataset = root[path]
        check_dataset(dataset, str(file))
        return StoredArray(str(file), dataset.shape, dataset.dtype, partial(_slices, file, path))


def is_own_array(root: h5py.File, path: str) -> bool:
    """Links and external storage would reach into other files."""
    import h5py

    if not isinstance(root.get(path, getlink=True), h5py.HardLink):
        return False
    return isinstance(item := root[path], h5py.Dataset) and not (item.external or item.is_virtual)


@contextmanager
def open_hdf5(file: Traversable) -> Iterator[h5py.File]:
    import h5py

    # Compressed chunks may span many frames; the cache saves inflating them for each one.
    with (
        reading(str(file), "an HDF5 file"),
        file.open("rb") as source,
        h5py.File(source, "r", rdcc_nbytes=2**27, rdcc_nslots=10_007) as root,
    ):
        yield root


def check_dataset(dataset: h5py.Dataset, name: str) -> None:
    """Refuses one that would fill the memory, or that needs a plugin."""
    import h5py

    # What was never written takes no room, and a chunk is inflated whole.
    for shape in (dataset.shape, dataset.chunks or ()):
        check_expansion(
            math.prod(shape) * dataset.dtype.itemsize, dataset.file.id.get_filesize(), name
        )
    storage = dataset.id.get_create_plist()
    for code, *_ in map(storage.get_filter, range(storage.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise DataError(f"{name}: needs HDF5's plugin for filter {code}; save it with gzip")


def _slices(
    file: Traversable, path: str, axis: int, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    with open_hdf5(file) as root:
        yield from slices_of(root[path], axis, positions)
