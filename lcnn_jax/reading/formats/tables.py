"""The rows of a CSV file or an Excel workbook, from its header on."""

import csv
import io
import logging
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.limits import check_expansion

_log = logging.getLogger(__name__)

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_MAX_BYTES = 2**28

Row = tuple[int, list[str]]


class Table(NamedTuple):
    """Column names in lower case, and each row below them that is not blank, with its line."""

    header: list[str]
    rows: list[Row]
    delimiter: str | None


def read_table(path: Path, key_columns: Collection[str]) -> Table:
    """The header is the first line that has one of `key_columns`."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise DataError(f"{path}: this kind of workbook is not read; save it as .xlsx or CSV")
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path}: is over the limit of {_MAX_BYTES // 2**20} MiB for a manifest")
    read = _read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_text
    rows, delimiter = read(path, key_columns)
    if not rows:
        raise DataError(
            f"{path}: has no header with a column named rgb, depth or features; "
            "the first line should look like 'rgb,depth,label'"
        )
    header = [column.lower() for column in rows[0][1]]
    while not header[-1]:
        header.pop()
    return Table(header, rows[1:], delimiter)


def _is_header(cells: list[str], key_columns: Collection[str]) -> bool:
    return any(cell.strip().strip('"').strip().lower() in key_columns for cell in cells)


def text_lines(path: Path) -> list[str]:
    from bs4 import UnicodeDammit

    with reading(str(path), "a CSV file"):
        decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if not str(decoded.original_encoding or "utf").startswith("utf"):
        advice = "If its names look wrong, save it as 'CSV UTF-8'"
        _log.warning(
            "%s is not UTF-8, and is read as %s. %s", path, decoded.original_encoding, advice
        )
    return io.StringIO(decoded.unicode_markup, newline=None).readlines()


def _read_text(path: Path, key_columns: Collection[str]) -> tuple[list[Row], str | None]:
    lines = text_lines(path)
    for skipped, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            if _is_header(line.split(delimiter), key_columns):
                return list(_text_rows(lines, skipped, delimiter, path)), delimiter
    return [], None


def _text_rows(lines: list[str], skipped: int, delimiter: str, path: Path) -> Iterator[Row]:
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


def _read_workbook(path: Path, key_columns: Collection[str]) -> tuple[list[Row], None]:
    import openpyxl

    tables = {}
    with reading(str(path), "an Excel workbook"):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(unpacked, path.stat().st_size, str(path))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs state them wrongly.
                rows = enumerate(([_cell_text(each) for each in row] for row in sheet.values), 1)
                for line, cells in islice(rows, _MAX_TITLE_LINES):
                    if _is_header(cells, key_columns):
                        tables[sheet.title] = [(line, cells), *(row for row in rows if any(row[1]))]
                        break
    if len(tables) > 1:
        raise DataError(f"{path}: the sheets {', '.join(tables)} each list clips; keep one")
    return next(iter(tables.values()), []), None


def _cell_text(value: Any) -> str:
    """As it would be typed. A time of day prints as `h:mm:ss` by itself."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()
