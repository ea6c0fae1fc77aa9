"""Finds one stream's frames in a folder, and decodes them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.arrays import npy_frame
from lcnn_jax.reading.formats.exr import exr_frame
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.frame_order import NumberedFrames, in_order
from lcnn_jax.reading.formats.images import IMAGE_SUFFIXES, image_frame
from lcnn_jax.reading.formats.names import choose_by_name, is_stray, named_stream
from lcnn_jax.reading.limits import check_frame_count
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections

FRAME_FORMATS = "PNG, JPEG, TIFF, EXR or .npy files"

_SAME_FORMAT = {".jpeg": ".jpg", ".tiff": ".tif"}
_ARRAY_SUFFIXES = (".npy", ".exr")


def visible_entries(folder: Path) -> list[Path]:
    with reading(str(folder), "a folder"):
        return [entry for entry in folder.iterdir() if not is_stray(entry.name)]


def frame_series(folder: Path) -> dict[str, list[Path]]:
    """The folder's frames, grouped by the pattern of their names, such as `rgb_#.png`."""
    series = defaultdict(list)
    for file in visible_entries(folder):
        suffix = file.suffix.lower()
        if suffix in IMAGE_SUFFIXES or suffix in _ARRAY_SUFFIXES:
            pattern = re.sub(r"\d+", "#", file.stem.lower()) + _SAME_FORMAT.get(suffix, suffix)
            series[pattern].append(file)
    # What lies beside images may be their poses, or the values that they are a picture of.
    pictured = {named_stream(name) for name in series if not name.endswith(_ARRAY_SUFFIXES)}
    pictured |= {None} if pictured else set()
    return {
        name: files
        for name, files in series.items()
        if not name.endswith(_ARRAY_SUFFIXES)
        or (named_stream(name) not in pictured and (len(files) > 1 or name.endswith(".exr")))
    }


def numbered_frames(folder: Path, kind: StreamName, corrections: Corrections) -> NumberedFrames:
    """The frames of one stream, in a folder that may also hold the other's."""
    series = frame_series(folder)
    if not series:
        inner = [entry for entry in visible_entries(folder) if named_stream(entry.name) == kind]
        hint = f"; did you mean {inner[0]}?" if len(inner) == 1 else ""
        raise DataError(f"{folder}: has no frames ({FRAME_FORMATS}){hint}")
    files = series[choose_by_name(series, kind, str(folder), "series of frames")]
    return in_order(files, str(folder), corrections)


def files_stream(
    files: Sequence[Traversable], name: str, kind: StreamName, corrections: Corrections
) -> Stream:
    """A stream over frame files that are already in order, on disk or in an archive."""
    check_frame_count(len(files), name)

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        for file in (files[position] for position in positions):
            suffix, place = PurePosixPath(file.name).suffix.lower(), f"{name}: {file.name}"
            if suffix == ".npy":
                yield npy_frame(file, place)
            elif suffix == ".exr":
                yield exr_frame(file, place, kind)
            else:
                yield image_frame(file, place, kind, corrections)

    return Stream(name, len(files), read)
