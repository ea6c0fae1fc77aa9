"""Features as text, with a row for each frame: plain CSV, and DeepLabCut's and SLEAP's."""

import csv
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.feature_values import Features, names_for_tracks, where_confident
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.tables import text_lines
from lcnn_jax.reading.limits import check_frame_count, check_loadable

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


def table_features(path: Path) -> Features:
    """Columns in the file's order. They are points if all are named like `nose_x` and `nose_y`."""
    rows, delimiter = _rows(path)
    header, rows = _split_header(rows)
    if not rows:
        raise DataError(f"{path}: has no frames")
    check_frame_count(len(rows), str(path))
    for line, cells in rows:
        if len(cells) != len(header):
            raise DataError(f"{path}, line {line}: has {len(cells)} cells, and not {len(header)}")

    def column(index: int) -> np.ndarray:
        return np.array([_number(cells[index], delimiter, path, line) for line, cells in rows])

    frame = next((at for at, name in enumerate(header) if _FRAME.fullmatch(name)), None)
    columns = [
        (name, column(at))
        for at, name in enumerate(header)
        if at != frame and not _NOT_A_FEATURE.fullmatch(name)
    ]
    if not columns:
        raise DataError(f"{path}: has no column of features")
    # SLEAP has left out the points that it doubts, and its scores are no probabilities.
    values, names = _as_points(columns, "instance.score" not in header) or _as_plain(columns)
    if frame is None:
        return Features(values, names)
    tracks = [cells[header.index("track")] if "track" in header else "" for _, cells in rows]
    spread = _by_frame(values, column(frame), tracks, path)
    return Features(spread, names_for_tracks(list(names), len(set(tracks))))


def _rows(path: Path) -> tuple[Rows, str]:
    lines = [line.strip(" \n") for line in text_lines(path)]
    while lines and not lines[-1].strip(",;\t"):
        lines.pop()
    # A comma may be a decimal sign, so any other separator comes first.
    delimiter = next((each for each in ";\t," if lines and each in lines[0] + lines[-1]), " ")
    if all(line.endswith(delimiter) for line in lines):
        lines = [line[:-1] for line in lines]
    with reading(str(path), "a CSV file"):
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row] or [""]) for row in reader]
    # In a single column, an empty line is a missing value.
    return [row for row in rows if row[1] != [""] or len(rows[-1][1]) == 1], delimiter


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """Each column's name, or else its number, and the rows below the names."""
    if not rows:
        return [], []
    first = [_plain_name(cell) for cell in rows[0][1]]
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


def _plain_name(cell: str) -> str:
    """In lower case, with `noseX`, `x_nose` and `x0` as `nose_x` and `point 0_x`."""
    name = re.sub(r"(?<=\w[a-z\d])([XYZ])$", r"_\1", cell.removeprefix("#").strip()).lower()
    name = re.sub(r"^([xyz])[._ -]?(\d+)$", r"point \2_\1", name)
    return re.sub(r"^([xyz])[._ -](.+)$", r"\2_\1", name)


def _number(text: str, delimiter: str, path: Path, line: int) -> float:
    try:
        return float(text if delimiter == "," else text.replace(",", "."))
    except ValueError:
        if text.lower() in _MISSING:
            return np.nan
        raise DataError(f"{path}, line {line}: '{text}' is not a number") from None


def _as_plain(columns: list[tuple[str, np.ndarray]]) -> Features:
    names, values = zip(*columns, strict=True)
    are_names = len(set(names)) == len(names) and not any(name.isdigit() for name in names)
    return Features(np.stack(values, axis=1), names if are_names else ())


def _as_points(columns: list[tuple[str, np.ndarray]], use_confidence: bool) -> Features | None:
    points: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, values in columns:
        if not (match := _COORDINATE.fullmatch(name)) or _NOT_A_PLACE.search(name):
            return None
        points[match[1]][match[2] if match[2] in "xyz" else "confidence"] = values
    axes = {"".join(sorted(point.keys() - {"confidence"})) for point in points.values()}
    if axes not in ({"xy"}, {"xyz"}) or sum(map(len, points.values())) < len(columns):
        return None

    def place(point: dict[str, np.ndarray]) -> np.ndarray:
        places = np.stack([point[axis] for axis in min(axes)], axis=1)
        is_rated = use_confidence and "confidence" in point
        return where_confident(places, point["confidence"]) if is_rated else places

    return Features(np.stack([place(point) for point in points.values()], axis=1), tuple(points))


def _by_frame(values: np.ndarray, frames: np.ndarray, tracks: list[str], path: Path) -> np.ndarray:
    """Frames without a row are missing. Several tracks lie side by side, in order of name."""
    names, track = np.unique(tracks, return_inverse=True)
    if not (np.isfinite(frames).all() and (frames == frames.round()).all() and frames.min() >= 0):
        raise DataError(f"{path}: its frame column must hold whole numbers from 0")
    # A tracker's table has no rows before it finds something. Others start anywhere.
    frames = frames - (0 if any(tracks) else frames.min())
    check_frame_count(int(frames.max()) + 1, str(path))
    frames = frames.astype(np.int64)
    if len(np.unique(frames * len(names) + track)) < len(frames):
        raise DataError(f"{path}: has several rows for one frame, and no track to tell them apart")
    shape = (frames.max() + 1, len(names), *values.shape[1:])
    check_loadable(shape, 8, str(path))
    spread = np.full(shape, np.nan)
    spread[frames, track] = values
    return spread.reshape(shape[0], -1, *shape[3:])
