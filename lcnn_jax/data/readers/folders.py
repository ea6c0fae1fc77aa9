"""Finds one stream's frames in a folder, and their order."""

import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lcnn_jax.data.clip import StreamName
from lcnn_jax.data.limits import check_frame_count
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.images import IMAGE_SUFFIXES, is_stray
from lcnn_jax.data.readers.names import choose_by_name, named_stream
from lcnn_jax.errors import DataError

_SAME_FORMAT = {".jpeg": ".jpg", ".tiff": ".tif"}


class NumberedFrames(NamedTuple):
    """Frame files in order, and the rising numbers in their names."""

    files: list[Path]
    numbers: np.ndarray


def visible_entries(folder: Path) -> list[Path]:
    with reading(str(folder), "a folder"):
        return [entry for entry in folder.iterdir() if not is_stray(entry.name)]


def frame_series(folder: Path) -> dict[str, list[Path]]:
    """The folder's images, grouped by the pattern of their names, such as `rgb_#.png`."""
    series = defaultdict(list)
    for file in visible_entries(folder):
        suffix = file.suffix.lower()
        if suffix in IMAGE_SUFFIXES:
            pattern = re.sub(r"\d+", "#", file.stem.lower()) + _SAME_FORMAT.get(suffix, suffix)
            series[pattern].append(file)
    return series


def numbered_frames(folder: Path, kind: StreamName) -> NumberedFrames:
    """The frames of one stream, in a folder that may also hold the other's."""
    series = frame_series(folder)
    if not series:
        inner = [entry for entry in visible_entries(folder) if named_stream(entry.name) == kind]
        hint = f"; did you mean {inner[0]}?" if len(inner) == 1 else ""
        raise DataError(f"{folder}: has no frames (PNG, JPEG or TIFF files){hint}")
    files = series[choose_by_name(series, kind, str(folder), "series of frames")]
    check_frame_count(len(files), str(folder))
    by_number: dict[Decimal, Path] = {}
    for number, file in zip(_numbers(files), files, strict=True):
        if by_number.setdefault(number, file) != file:
            first, second = sorted([by_number[number].name, file.name])
            raise DataError(
                f"{folder}: cannot tell the order of {first} and {second}; "
                "a folder holds one clip, with one rising number in each name"
            )
    order = sorted(by_number)
    return NumberedFrames([by_number[number] for number in order], np.array(order, np.float64))


def _numbers(files: list[Path]) -> list[Decimal]:
    """The first number that varies between the names, which may be seconds with a fraction."""
    names = [re.split(r"(\d+)", file.stem) for file in files]
    first = names[0]
    varying = [
        at for at in range(1, len(first), 2) if any(parts[at] != first[at] for parts in names)
    ]
    if len(first) == 1:
        return [Decimal(0)] * len(files)
    at = varying[0] if varying else -2
    if at + 2 in varying and first[at + 1] == ".":
        return [Decimal(f"{parts[at]}.{parts[at + 2]}") for parts in names]
    return [Decimal(parts[at]) for parts in names]
