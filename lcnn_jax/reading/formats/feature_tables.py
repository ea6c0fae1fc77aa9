"""Features as text, with a row for each frame: plain CSV, and DeepLabCut's and SLEAP's."""

import csv
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.limits import check_frame_count, check_loadable
from lcnn_jax.reading.tables import text_lines

LEAST_CONFIDENCE = 0.5

_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
_FRAME = re.compile(r"frames?([_ ]?(idx|index|id|no|number))?")
# Times and labels would teach a model the answer.
_NOT_A_FEATURE = re.compile(
    r"|unnamed: 0|index|t|(time|timestamp|seconds|ms)([_ (].*)?|label|class|activity|subject"
    r"|track|instance\.score"
)
_COORDINATE = re.compile(r"(.+)[._ -](x|y|z|likelihood|score|conf|confidence|visibility)")
_NOT_A_PLACE = re.compile(r"acc|gyr|mag|grav|force|torque|vel|rot|euler|orient")

Rows = list[tuple[int, list[str]]]


def table_features(path: Path) -> np.ndarray:
    """Columns in the file's order. They are points if all are named like `nose_x` and `nose_y`."""
    rows, delimiter = _rows(path)
    names, rows = _split_header(rows)
    check_frame_count(len(rows), str(path))
    for line, cells in rows:
        if len(cells) != len(names):
            raise DataError(f"{path}, line {line}: has {len(cells)} cells, and not {len(names)}")

    def column(index: int) -> np.ndarray:
        return np.array([_number(cells[index], delimiter, path, line) for line, cells in rows])

    frame = next((at for at, name in enumerate(names) if _FRAME.fullmatch(name)), None)
    used = [
        at for at, name in enumerate(names) if at != frame and not _NOT_A_FEATURE.fullmatch(name)
    ]
    values = _as_points([(names[at], column(at)) for at in used], path)
    if frame is None:
        return values
    tracks = [cells[names.index("track")] if "track" in names else "" for _, cells in rows]
    return _by_frame(values, column(frame), tracks, path)


def _rows(path: Path) -> tuple[Rows, str]:
    lines = text_lines(path)
    while lines and not lines[-1].strip():
        lines.pop()
    # A comma may be a decimal sign, so any other separator comes first.
    delimiter = next((each for each in ";\t," if lines and each in lines[-1]), " ")
    with reading(str(path), "a CSV file"):
        reader = csv.reader(
            (line.strip(" \n") for line in lines), delimiter=delimiter, skipinitialspace=True
        )
        return [
            (reader.line_num, [cell.strip() for cell in row]) for row in reader if row
        ], delimiter


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """Each column's name in lower case, and the rows below them."""
    if not rows:
        return [], []
    first = [cell.lower() for cell in rows[0][1]]
    if first[0] == "scorer":
        levels = [cells for _, cells in takewhile(lambda row: not row[1][0].isdigit(), rows[1:])]
        joined = ["_".join(names).lower() for names in zip(*levels, strict=False)]
        return ["frame", *joined[1:]], rows[1 + len(levels) :]
    numbered = [str(number) for number in range(len(first))]
    is_text = any(re.match(r"[^\W\d]", cell) and cell not in _MISSING | {"inf"} for cell in first)
    # pandas numbers the columns of a table that has no names.
    if is_text or (len(first) > 2 and first in (numbered, ["", *numbered[:-1]])):
        return first, rows[1:]
    counts = len(rows) > 2 and [cells[0] for _, cells in rows] in (
        [str(start + at) for at in range(len(rows))] for start in (0, 1)
    )
    return ["frame" if counts and len(first) > 1 else "0", *numbered[1:]], rows


def _number(text: str, delimiter: str, path: Path, line: int) -> float:
    try:
        return float(text if delimiter == "," else text.replace(",", "."))
    except ValueError:
        if text.lower() in _MISSING:
            return np.nan
        raise DataError(f"{path}, line {line}: '{text}' is not a number") from None


def _as_points(columns: list[tuple[str, np.ndarray]], path: Path) -> np.ndarray:
    if not columns:
        raise DataError(f"{path}: has no column of features")
    plain = np.stack([values for _, values in columns], axis=1)
    points: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, values in columns:
        if not (match := _COORDINATE.fullmatch(name)) or _NOT_A_PLACE.search(name):
            return plain
        points[match[1]][match[2] if match[2] in "xyz" else "confidence"] = values
    axes = {"".join(sorted(point.keys() - {"confidence"})) for point in points.values()}
    if axes not in ({"xy"}, {"xyz"}):
        return plain
    places = np.array([[point[axis] for axis in min(axes)] for point in points.values()])
    for place, point in zip(places, points.values(), strict=True):
        # SLEAP has left out the points that it doubts, and its scores are no probabilities.
        if "confidence" in point and not columns[-1][0].endswith((".score", ".x", ".y")):
            place[:, point["confidence"] < LEAST_CONFIDENCE] = np.nan
    return places.transpose(2, 0, 1)


def _by_frame(values: np.ndarray, frames: np.ndarray, tracks: list[str], path: Path) -> np.ndarray:
    """Frames without a row are missing. Several tracks lie side by side, in order of name."""
    names, track = np.unique(tracks, return_inverse=True)
    if not (np.isfinite(frames).all() and (frames == frames.round()).all() and frames.min() >= 0):
        raise DataError(f"{path}: its frame column must hold whole numbers from 0")
    # A tracker's table has no rows before it finds something. Others start anywhere.
    frames = (frames - (0 if any(tracks) else frames.min())).astype(np.int64)
    check_frame_count(frames.max() + 1, str(path))
    if len(np.unique(frames * len(names) + track)) < len(frames):
        raise DataError(f"{path}: has several rows for one frame, and no track to tell them apart")
    shape = (frames.max() + 1, len(names), *values.shape[1:])
    check_loadable(shape, 8, str(path))
    spread = np.full(shape, np.nan)
    spread[frames, track] = values
    return spread.reshape(shape[0], -1, *shape[3:])
