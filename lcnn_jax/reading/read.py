"""Opens a recording's files or arrays, in training and in prediction alike."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip, StreamName, read_in_any_version
from lcnn_jax.reading.feature_values import Features
from lcnn_jax.reading.features import read_features
from lcnn_jax.reading.formats.arrays import array_stream, npy_stream, npz_arrays, npz_stream
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.folders import files_stream, numbered_frames
from lcnn_jax.reading.formats.hdf5 import HDF5_SUFFIXES, hdf5_datasets, hdf5_stream
from lcnn_jax.reading.formats.images import IMAGE_SUFFIXES, TIFF_SUFFIXES, one_image, tiff_stream
from lcnn_jax.reading.formats.matlab import matlab_stream, matlab_variables
from lcnn_jax.reading.formats.video import VIDEO_SUFFIXES, track_titles, video_stream
from lcnn_jax.reading.pairing import depth_in_step
from lcnn_jax.reading.reduce import reduce_streams
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.stretch import Stretch
from lcnn_jax.reading.versions import Corrections

Source = str | os.PathLike[str] | np.ndarray

CLIP_SUFFIXES = VIDEO_SUFFIXES | HDF5_SUFFIXES | TIFF_SUFFIXES | {".npy", ".npz", ".mat"}


def read_clip(
    rgb: Source | None = None,
    depth: Source | None = None,
    *,
    features: Source | None = None,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    start_frame: int | None = None,
    end_frame: int | None = None,
) -> Clip:
    """Reads one recording, or a stretch of it, and reduces it to a few small frames.

    Args:
        rgb: colour: the path of a video, a folder of frames, a TIFF stack, or a NumPy, MATLAB or
            HDF5 file; or an array `[frames, height, width, 3]`.
        depth: depth in any unit: such a path, or an array `[frames, height, width]`.
        features: your own numbers for each frame: an array `[frames, values]`, or joints as
            `[frames, points, 2 or 3]`; or a NumPy, MATLAB, HDF5, CSV, DeepLabCut or SLEAP file.
        fps: frames a second, for sources other than video.
        start: where the clip starts, in seconds.
        end: where it ends.
        start_frame: its first frame, from 0, in place of `start`.
        end_frame: the frame after its last, in place of `end`.

    Raises:
        DataError: naming the file and what is wrong with it.
    """
    stretch = Stretch(start, end, start_frame, end_frame)
    values = open_features(features)
    clip = read_in_any_version(partial(_read, rgb, depth, values, fps, stretch))
    # A clip must not keep a caller's large arrays alive.
    is_on_disk = all(isinstance(each, str | os.PathLike | None) for each in (rgb, depth))
    return clip if is_on_disk else clip.detached()


def open_features(source: Source | None) -> tuple[Features, str] | None:
    if isinstance(source, str | os.PathLike):
        check_source_exists(source)
    return None if source is None else read_features(source)


def open_streams(
    rgb: Source | None, depth: Source | None, corrections: Corrections
) -> tuple[Stream | None, Stream | None]:
    """Opens both streams of a recording. Two folders of frames are paired by frame number."""
    rgb_folder, depth_folder = _folder(rgb), _folder(depth)
    if rgb_folder and depth_folder:
        return _paired_folders(rgb_folder, depth_folder, corrections)
    return (
        None if rgb is None else open_stream(rgb, "rgb", corrections),
        None if depth is None else open_stream(depth, "depth", corrections),
    )


def open_stream(source: Source, kind: StreamName, corrections: Corrections | None = None) -> Stream:
    """Opens a path or an array. `kind` chooses where a folder or file holds both streams."""
    corrections = corrections or Corrections()
    if not isinstance(source, str | os.PathLike):
        with reading(f"the {kind} array", "a sequence of equal frames"):
            return array_stream(np.asarray(source), f"the {kind} array", corrections)
    if folder := _folder(source):
        files = numbered_frames(folder, kind, corrections).files
        return files_stream(files, str(folder), kind, corrections)
    check_source_exists(source)
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in TIFF_SUFFIXES:
        return tiff_stream(path, kind)
    if suffix in IMAGE_SUFFIXES or suffix == ".exr":
        raise one_image(path)
    if suffix in HDF5_SUFFIXES:
        return hdf5_stream(path, kind)
    if suffix == ".npy":
        return npy_stream(path, corrections)
    if suffix == ".npz":
        return npz_stream(path, kind, corrections)
    if suffix == ".mat":
        return matlab_stream(path, kind, corrections)
    return video_stream(path, kind, corrections)


def inner_names(file: Path) -> list[str]:
    """The names of the arrays or tracks in a file that may hold both streams."""
    listers = {".npz": npz_arrays, ".mat": matlab_variables, ".mkv": track_titles}
    lister = (listers | dict.fromkeys(HDF5_SUFFIXES, hdf5_datasets)).get(file.suffix.lower())
    return lister(file) if lister else []


def check_source_exists(source: str | os.PathLike[str]) -> None:
    """Refuses anything but a folder, or an ordinary file with something in it."""
    if _folder(source):
        return
    if not os.path.isfile(source):  # noqa: PTH113
        raise DataError(f"{source or repr('')}: no such file or folder")
    if Path(source).stat().st_size == 0:
        raise DataError(f"{source}: is empty")


def _read(
    rgb: Source | None,
    depth: Source | None,
    features: tuple[Features, str] | None,
    fps: float | None,
    stretch: Stretch,
    corrections: Corrections,
) -> Clip:
    return reduce_streams(
        *open_streams(rgb, depth, corrections), fps, stretch, corrections, features
    )


def _folder(source: Source | None) -> Path | None:
    # Unlike `Path.is_dir`, this does not take "" for the current folder or raise on a long name.
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112
        return Path(source)
    return None


def _paired_folders(
    rgb_folder: Path, depth_folder: Path, corrections: Corrections
) -> tuple[Stream, Stream]:
    rgb = numbered_frames(rgb_folder, "rgb", corrections)
    depth = numbered_frames(depth_folder, "depth", corrections)
    if rgb_folder.samefile(depth_folder) and rgb.files[0].name == depth.files[0].name:
        raise DataError(
            f"{rgb_folder}: given as both colour and depth, but it holds one series of frames"
        )
    names = str(rgb_folder), str(depth_folder)
    return (
        files_stream(rgb.files, names[0], "rgb", corrections),
        files_stream(depth_in_step(rgb, depth, names).files, names[1], "depth", corrections),
    )
