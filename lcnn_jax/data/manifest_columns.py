"""A manifest's columns: what each cell means, and which unread columns must not pass unnoticed."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data.dataset import SPLITS
from lcnn_jax.data.listing import clean_name, split_named
from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.names import named_stream
from lcnn_jax.reading.read import check_source_exists

TIME_COLUMNS = ("start", "end", "start_frame", "end_frame", "start_seconds", "end_seconds")
COLUMNS = (
    "rgb",
    "depth",
    "features",
    "label",
    "subject",
    "fps",
    "split",
    "fold",
    *TIME_COLUMNS,
    "part",
)

_AN_EDGE = re.compile(
    r"start|begin|onset|offset|stop|finish|(?<![a-z])(frame|time|t|f)?end(?!e|i|o)"
    r"|^(from|to|until|in|out|t0|t1|t2)(?![a-z])|(first|last).?frame|(time|frame).?(in|out|from|to)$"
)
_A_SPAN = re.compile(r"time|frames|segment|interval|range|span")
_A_TIME = r"[\d:.,]+ ?(s|ms|sec)?"
_A_DIVISION = re.compile(
    r"(?<![a-z])(k|cv)?(split|fold|partition)(?!e)"
    r"|^(is.?)?(train|test|val)(ing|id|idation)?$"
)


def cell_parsers(folder: Path, delimiter: str | None) -> dict[str, Callable[[str], Any]]:
    """For each column, what turns a cell into its value, or raises `DataError`."""
    return {
        "rgb": partial(_parse_path, folder),
        "depth": partial(_parse_path, folder),
        "features": partial(_parse_path, folder),
        "label": _parse_name,
        "subject": _parse_name,
        "fps": _parse_fps,
        "split": _parse_split,
        "fold": partial(_parse_whole, 1),
        "start": partial(_parse_seconds, delimiter),
        "end": partial(_parse_seconds, delimiter),
        "start_frame": partial(_parse_whole, 0),
        "end_frame": partial(_parse_whole, 0),
        "start_seconds": partial(_parse_seconds, delimiter),
        "end_seconds": partial(_parse_seconds, delimiter),
        "part": _parse_name,
    }


def header_faults(
    header: Sequence[str], filled: Mapping[str, Sequence[str]], labelled: bool
) -> Iterator[str]:
    """`filled` has the cells of each column that are not empty."""
    yield from (f"column {name} appears twice" for name in COLUMNS if header.count(name) > 1)
    absent = [column for column in COLUMNS if column not in header]
    for column in header:
        if column not in COLUMNS and (advice := _meant(column, filled, absent, labelled)):
            yield f"column '{column}' is not read; {advice}, or remove it"
    if labelled and _holds_splits("", filled.get("part", ())) and not _is_divided(filled):
        yield "column 'part' names sub-activities; name it split"
    if labelled and "label" in absent:
        yield f"has no column named label, only {', '.join(header)}"
    if filled.get("split") and filled.get("fold"):
        yield "has both split and fold; keep one of the two columns"


def _meant(
    column: str, filled: Mapping[str, Sequence[str]], absent: list[str], labelled: bool
) -> str | None:
    """What to do about a column that is ignored, if it was plainly meant to count."""
    has_times = [any(filled.get(name) for name in TIME_COLUMNS[edge::2]) for edge in (0, 1)]
    if not all(has_times) and _holds_times(column, filled[column]):
        return "give times as start and end in seconds, or as start_frame and end_frame"
    spellable = [name for name in absent if name not in (*TIME_COLUMNS, "part")]
    meant = difflib.get_close_matches(column, spellable, n=1, cutoff=0.81)
    meant += [stream for stream in absent if stream == named_stream(column)]
    if meant:
        return f"name it {meant[0]}"
    if labelled and not _is_divided(filled) and _holds_splits(column, filled[column]):
        return "give train, validation or test as split, or a number from 1 as fold"
    return None


def _is_divided(filled: Mapping[str, Sequence[str]]) -> bool:
    return bool(filled.get("split") or filled.get("fold"))


def _holds_times(column: str, cells: Sequence[str]) -> bool:
    def are_mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells)

    return bool(_AN_EDGE.search(column) and are_mostly(_A_TIME)) or bool(
        _A_SPAN.search(column) and are_mostly(rf"{_A_TIME} ?(-|\u2013|to) ?{_A_TIME}")
    )


def _holds_splits(column: str, cells: Sequence[str]) -> bool:
    splits = {split_named(cell) for cell in cells}
    is_named = _A_DIVISION.search(column) and len(set(cells)) > 1
    return bool(is_named or splits - {None} > {"train"} or splits == {"validation", "test"})


def _parse_path(folder: Path, text: str) -> Path:
    path = folder / text.replace("\\", "/")
    check_source_exists(path)
    return path


def _parse_name(text: str) -> str:
    name = clean_name(
        re.sub(r"^'(?=[-=+@])", "", text)
    )  # A quote keeps a cell from being a formula.
    if re.search(r"[\x00-\x1f\x7f]", name):
        raise DataError(f"{name!r} has a control character")
    return name


def _parse_fps(text: str) -> float:
    """Takes 29.97, 29,97 and 30000/1001. No camera's rate needs a thousands separator."""
    try:
        fps = float(Fraction(text) if "/" in text else text.replace(",", "."))
    except (ValueError, ZeroDivisionError, OverflowError):
        fps = 0
    if not 0 < fps < float("inf"):
        raise DataError(f"is '{text}', but must be a positive number")
    return fps


def _parse_seconds(delimiter: str | None, text: str) -> float:
    """Takes 75.5, 75,5, 1:15.5 and 0:01:15.5."""
    if delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise DataError(f"is '{text}', which may be thousands or a fraction; leave out the comma")
    number = r"((?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d\d?)?)"
    time = re.fullmatch(rf"(?:(?:(\d{{1,6}}):)?(\d{{1,6}}):(?=[0-5]?\d(?!\d)))?{number} ?s?", text)
    if not time:
        raise DataError(f"is '{text}', but must be seconds, such as 75.5, or mm:ss.s")
    hours, minutes, seconds = (float(each.replace(",", ".")) for each in time.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _parse_split(text: str) -> str:
    if not (split := split_named(text)):
        raise DataError(f"is '{text}', but must be one of {', '.join(SPLITS)}")
    return split


def _parse_whole(least: int, text: str) -> int:
    whole = re.fullmatch(r"0*([0-9]{1,9})([.,]0{1,2})?", text)
    if not whole or int(whole[1]) < least:
        raise DataError(f"is '{text}', but must be a whole number from {least}")
    return int(whole[1])
