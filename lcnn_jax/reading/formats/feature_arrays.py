"""Features in NumPy, MATLAB and HDF5 files, and the pose files of DeepLabCut and SLEAP."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.feature_values import (
    Features,
    ends_in_confidence,
    names_for_tracks,
    where_confident,
)
from lcnn_jax.reading.formats.arrays import npz_shapes
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.hdf5 import check_dataset, is_own_array, open_hdf5
from lcnn_jax.reading.formats.matlab import matlab_array, numeric_variables
from lcnn_jax.reading.limits import check_expansion, check_loadable

if TYPE_CHECKING:
    import h5py

_NAMED = re.compile(r"feat|joint|skel|pose|point|embed", re.IGNORECASE)


def npy_features(path: Path) -> Features:
    with reading(str(path), "a NumPy array of numbers"):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        check_loadable(mapped.shape, mapped.itemsize, str(path))
        return Features(np.array(mapped))


def npz_features(path: Path) -> Features:
    with reading(str(path), "a NumPy archive of numbers"), zipfile.ZipFile(path) as archive:
        sizes = {each.filename.removesuffix(".npy"): each.file_size for each in archive.infolist()}
        name = _choose(npz_shapes(path), path)
        check_expansion(sizes[name], path.stat().st_size, str(path))
        check_loadable([sizes[name]], 1, str(path))
        with archive.open(f"{name}.npy") as file:
            return Features(np.lib.format.read_array(file, allow_pickle=False))


def matlab_features(path: Path) -> Features:
    """Joints may have their frames last, as MATLAB's users keep them."""
    shapes = {name: variable.shape for name, variable in numeric_variables(path).items()}
    array = matlab_array(path, _choose(shapes, path))
    check_loadable(array.shape, array.dtype.itemsize, str(path))
    values = np.stack(list(array.slices(len(array.shape) - 1, range(array.shape[-1]))))
    has_frames_last = values.ndim == 3 and array.shape[1] in (2, 3) and array.shape[2] > 3
    is_row = array.shape[:-1] == (1,)
    return Features(values if has_frames_last or is_row else np.moveaxis(values, 0, -1))


def hdf5_features(path: Path) -> Features:
    with open_hdf5(path) as root:
        if name := _deeplabcut_table(root):
            return Features(_deeplabcut_points(_load(root, name, path), path))
        if _is_sleap_analysis(root):
            stated = root["tracks"].attrs.get("dims", '["track", "xy", "node", "frame"]')
            order = [json.loads(stated).index(axis) for axis in ("frame", "track", "node", "xy")]
            points = _load(root, "tracks", path).transpose(order)
            nodes = [each.decode() for each in _load(root, "node_names", path)]
            return Features(points, names_for_tracks(nodes, points.shape[1]))
        names: list[str] = []
        root.visit(names.append)
        shapes = {name: root[name].shape or () for name in names if is_own_array(root, name)}
        return Features(_load(root, _choose(shapes, path), path))


def is_pose_hdf5(path: Path) -> bool:
    with open_hdf5(path) as root:
        return bool(_deeplabcut_table(root)) or _is_sleap_analysis(root)


def slp_features(path: Path) -> Features:
    try:
        import sleap_io
    except ImportError as error:
        raise DataError(
            f"{path}: export it from SLEAP as Analysis HDF5 or CSV; or, in a checkout, run: "
            "pip install '.[sleap]'"
        ) from error
    with reading(str(path), "a SLEAP file"):
        labels = sleap_io.load_slp(str(path), open_videos=False)
        if len(labels.videos) != 1:
            raise DataError(
                f"{path}: has the poses of {len(labels.videos)} videos; save each apart"
            )
        points = labels.numpy()
        return Features(points, names_for_tracks(labels.skeleton.node_names, points.shape[1]))


def _choose(shapes: dict[str, tuple[int, ...]], path: Path) -> str:
    """The only table or, of several, the one whose name says so. A list of times is no table."""
    arrays = [name for name, shape in shapes.items() if max(shape, default=0) > 1]
    tables = [name for name in arrays if sum(size > 1 for size in shapes[name]) > 1] or arrays
    fitting: Collection[str] = [name for name in tables if _NAMED.search(name)] or tables
    if len(fitting) != 1:
        cause = (
            f"cannot tell which to read of {', '.join(sorted(fitting)[:5])}"
            if fitting
            else "holds no table of numbers"
        )
        raise DataError(f"{path}: {cause}; it should have one array, or one named features")
    return next(iter(fitting))


def _load(root: h5py.File, name: str, path: Path) -> np.ndarray:
    check_dataset(root[name], str(path))
    check_loadable(root[name].shape, root[name].dtype.itemsize, str(path))
    return root[name][()]


def _is_sleap_analysis(root: h5py.File) -> bool:
    return is_own_array(root, "tracks") and is_own_array(root, "node_names")


def _deeplabcut_table(root: h5py.File) -> str | None:
    places = (
        f"{key}/{name}"
        for key in ("df_with_missing", "tracks")
        for name in ("table", "block0_values")
    )
    names: list[str] = []
    root.visit(names.append)  # which follows no link
    return next((place for place in places if place in names and is_own_array(root, place)), None)


def _deeplabcut_points(table: np.ndarray, path: Path) -> np.ndarray:
    """pandas pickles the columns' names, so they go unread. They are x, y and likelihood or z."""
    values = table["values_block_0"] if table.dtype.names else table
    if values.shape[1] % 3 or len(table.dtype.names or ()) > 2:
        raise DataError(f"{path}: is not laid out as DeepLabCut's poses are; give its CSV instead")
    points = values.reshape(len(values), -1, 3).astype(np.float64)
    return (
        where_confident(points[..., :2], points[..., 2]) if ends_in_confidence(points) else points
    )
