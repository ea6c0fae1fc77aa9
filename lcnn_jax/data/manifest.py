"""A CSV file that lists clips and their labels, as a spreadsheet or a script saves it."""

import csv
import difflib
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data.clip import STREAM_NAMES
from lcnn_jax.data.dataset import SPLITS, Example
from lcnn_jax.data.listing import SPLIT_SPELLINGS, Files, Listing, clean_name, make_listing
from lcnn_jax.data.read import check_source_exists, read_clip
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.names import named_stream
from lcnn_jax.errors import DataError

COLUMNS = ("rgb", "depth", "label", "subject", "fps", "split", "fold")

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20


def list_manifest(path: Path, *, labelled: bool = True) -> Listing:
    """Lists a manifest's clips in its order, and its problems with their lines.

    Args:
        path: a UTF-8 CSV file with some of `COLUMNS`. Paths in it are absolute or relative to it.
        labelled: whether every row must have a label; False for prediction.

    Raises:
        DataError: if the file cannot be read as a table of clips at all.
    """
    path = Path(path)
    header, rows = _read_table(path)
    cells = [(line, dict(zip(header, row, strict=False)), row) for line, row in rows]
    used = {column for column in COLUMNS if any(named.get(column) for _, named, _ in cells)}
    header_faults = _header_faults(header, labelled)
    required = used & {"split", "fold"}
    if len(required) == 2:
        header_faults.append("has both split and fold; keep one of the two columns")
        required = set()
    if labelled:
        required |= {"label"}.intersection(header) | used.intersection(STREAM_NAMES)

    problems = [f"{path}: {fault}" for fault in header_faults]
    clips: list[tuple[Example, Files]] = []
    refused: list[Files] = []
    spellings: dict[str, str] = {}
    listings: Counter[str] = Counter()
    for line, named, row in cells:
        values, faults = _parse_row(named, required, path.absolute().parent)
        if any(row[len(header) :]):
            faults = ["has more cells than the header; put quotes round a value with a separator"]
        label = values.get("label", "")
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            faults.append(f"label '{label}' differs only in case from '{other}' above")
        problems += [f"{path}, line {line}: {fault}" for fault in faults]
        files = {stream: values[stream] for stream in STREAM_NAMES if stream in values}
        if faults or header_faults:
            refused.append(files)
        else:
            clips.append((_example(_unique_id(named, listings), values), files))
    return make_listing(str(path), clips, problems, refused)


def _read_table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The column names, and each row below them that is not blank, with its line."""
    with reading(str(path), "a CSV file"):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise DataError(f"{path}: is not UTF-8 text; save it as 'CSV UTF-8'") from None
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            names = {cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)}
            if names & set(STREAM_NAMES):
                (_, header), *rows = _rows(lines, skipped, delimiter, path)
                header = [column.lower() for column in header]
                while header and not header[-1]:
                    header.pop()
                return header, rows
    raise DataError(
        f"{path}: has no header with a column named rgb or depth; "
        "the first line should look like 'rgb,depth,label'"
    )


def _rows(
    lines: list[str], skipped: int, delimiter: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    # Strictness keeps an unclosed quote from swallowing the rows below it.
    trimmed = (line.rstrip(" \n") + "\n" for line in lines[skipped:])
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: check this row's quotes ({error})") from None


def _header_faults(header: list[str], labelled: bool) -> list[str]:
    """Other columns are ignored, so one that is nearly ours must not pass unnoticed."""
    faults = [f"column {column} appears twice" for column in COLUMNS if header.count(column) > 1]
    absent = [column for column in COLUMNS if column not in header]
    for column in header:
        meant = difflib.get_close_matches(column, absent, n=1, cutoff=0.81)
        meant += [stream for stream in absent if stream == named_stream(column)]
        if column not in COLUMNS and meant:
            faults.append(f"column '{column}' is not read; name it {meant[0]}, or remove it")
    if labelled and "label" in absent:
        faults.append(f"has no column named label, only {', '.join(header)}")
    return faults


def _parse_row(
    cells: dict[str, str], required: set[str], folder: Path
) -> tuple[dict[str, Any], list[str]]:
    """The values of the row's filled cells, and what is wrong with the others."""
    parsers: dict[str, Callable[[str], Any]] = {
        "rgb": partial(_parse_path, folder),
        "depth": partial(_parse_path, folder),
        "label": _parse_name,
        "subject": _parse_name,
        "fps": _parse_fps,
        "split": _parse_split,
        "fold": _parse_fold,
    }
    values, faults = {}, []
    if not any(cells.get(stream) or stream in required for stream in STREAM_NAMES):
        faults.append("has neither rgb nor depth")
    for column, parse in parsers.items():
        if text := cells.get(column):
            try:
                values[column] = parse(text)
            except DataError as error:
                faults.append(f"{column} {error}")
        elif column in required:
            faults.append(f"{column} is empty")
    return values, faults


def _parse_path(folder: Path, text: str) -> Path:
    path = folder / text.replace("\\", "/")
    check_source_exists(path)
    return path


def _parse_name(text: str) -> str:
    name = clean_name(text)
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


def _parse_split(text: str) -> str:
    split = SPLIT_SPELLINGS.get(text.lower(), text.lower())
    if split not in SPLITS:
        raise DataError(f"is '{text}', but must be one of {', '.join(SPLITS)}")
    return split


def _parse_fold(text: str) -> int:
    whole = re.fullmatch(r"0*([1-9][0-9]{0,8})([.,]0{1,2})?", text)
    if not whole:
        raise DataError(f"is '{text}', but must be a whole number from 1")
    return int(whole[1])


def _example(name: str, values: dict[str, Any]) -> Example:
    return Example(
        id=name,
        label=values.get("label", ""),
        read=partial(read_clip, values.get("rgb"), values.get("depth"), fps=values.get("fps")),
        subjects=(values["subject"],) if "subject" in values else (),
        split=values.get("split"),
        fold=values.get("fold"),
    )


def _unique_id(cells: dict[str, str], listings: Counter[str]) -> str:
    name = (cells.get("rgb") or cells["depth"]).replace("\\", "/")
    listings[name] += 1
    return name if listings[name] == 1 else f"{name} (listing {listings[name]})"
