"""The one way in for a recording, in training and in prediction alike."""

import os
from pathlib import Path

import numpy as np

from lcnn_jax.data.clip import Clip, StreamName
from lcnn_jax.data.readers.arrays import array_stream, npy_stream, npz_stream
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.folders import numbered_frames
from lcnn_jax.data.readers.images import IMAGE_SUFFIXES, image_stream
from lcnn_jax.data.readers.matlab import matlab_stream
from lcnn_jax.data.readers.video import video_stream
from lcnn_jax.data.reduce import check_frame_counts_agree, nearest, reduce_streams
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

Source = str | os.PathLike[str] | np.ndarray

_NUMBERING_TOLERANCE = 0.15


def read_clip(
    rgb: Source | None = None, depth: Source | None = None, *, fps: float | None = None
) -> Clip:
    """Reads one recording and reduces it to a few small frames.

    Args:
        rgb: colour: the path of a video, a folder of frames, or a `.npy`, `.npz` or `.mat` file;
            or an array `[frames, height, width, 3]`.
        depth: depth in any unit: such a path, or an array `[frames, height, width]`.
        fps: frames a second, for sources other than video.

    Raises:
        DataError: naming the file and what is wrong with it.
    """
    return reduce_streams(*open_streams(rgb, depth), fps)


def open_streams(rgb: Source | None, depth: Source | None) -> tuple[Stream | None, Stream | None]:
    """Opens both streams of a recording. Two folders of frames are paired by frame number."""
    rgb_folder, depth_folder = _folder(rgb), _folder(depth)
    if rgb_folder and depth_folder:
        return _paired_folders(rgb_folder, depth_folder)
    return (
        None if rgb is None else open_stream(rgb, "rgb"),
        None if depth is None else open_stream(depth, "depth"),
    )


def open_stream(source: Source, kind: StreamName) -> Stream:
    """Opens a path or an array. `kind` chooses where a folder or file holds both streams."""
    if not isinstance(source, str | os.PathLike):
        with reading(f"the {kind} array", "a sequence of equal frames"):
            return array_stream(np.asarray(source), f"the {kind} array")
    if folder := _folder(source):
        return image_stream(numbered_frames(folder, kind).files, str(folder))
    check_source_exists(source)
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        raise DataError(f"{path}: is one image; give the folder that holds the clip's frames")
    if suffix == ".npy":
        return npy_stream(path)
    if suffix == ".npz":
        return npz_stream(path, kind)
    if suffix == ".mat":
        return matlab_stream(path, kind)
    return video_stream(path)


def check_source_exists(source: str | os.PathLike[str]) -> None:
    """Refuses anything but a folder, or an ordinary file with something in it."""
    if _folder(source):
        return
    if not os.path.isfile(source):  # noqa: PTH113
        raise DataError(f"{source or repr('')}: no such file or folder")
    if Path(source).stat().st_size == 0:
        raise DataError(f"{source}: is empty")


def _folder(source: Source | None) -> Path | None:
    # Unlike `Path.is_dir`, this does not take "" for the current folder or raise on a long name.
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112
        return Path(source)
    return None


def _paired_folders(rgb_folder: Path, depth_folder: Path) -> tuple[Stream, Stream]:
    """Keeps colour and depth in step where either camera dropped frames."""
    rgb_files, rgb_numbers = numbered_frames(rgb_folder, "rgb")
    depth_files, depth_numbers = numbered_frames(depth_folder, "depth")
    if rgb_folder.samefile(depth_folder) and rgb_files[0].name == depth_files[0].name:
        raise DataError(
            f"{rgb_folder}: given as both colour and depth, but it holds one series of frames"
        )
    rgb = image_stream(rgb_files, str(rgb_folder))
    depth = image_stream(depth_files, str(depth_folder))
    check_frame_counts_agree(rgb, depth)
    rgb_steps, depth_steps = np.diff(rgb_numbers), np.diff(depth_numbers)
    has_gaps = (rgb_steps != 1).any() or (depth_steps != 1).any()
    ends_apart = np.abs(rgb_numbers[[0, -1]] - depth_numbers[[0, -1]]).max()
    share_numbering = ends_apart <= _NUMBERING_TOLERANCE * np.ptp(rgb_numbers)
    if has_gaps and share_numbering and not np.array_equal(rgb_steps, depth_steps):
        partners = [depth_files[at] for at in nearest(depth_numbers, rgb_numbers)]
        depth = image_stream(partners, str(depth_folder))
    return rgb, depth
