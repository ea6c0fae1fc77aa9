"""A table that lists clips and their labels, as a spreadsheet or a script saves it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data import coded_events
from lcnn_jax.data.annotations import AnnotatedRecording, Row, TimedActivity
from lcnn_jax.data.coded_events import Cells
from lcnn_jax.data.dataset import Example
from lcnn_jax.data.listing import Files, Listing, make_listing
from lcnn_jax.data.manifest_columns import TIME_COLUMNS, cell_parsers, header_faults
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import STREAM_NAMES
from lcnn_jax.reading.formats.tables import read_table
from lcnn_jax.reading.read import CLIP_SUFFIXES, read_clip
from lcnn_jax.reading.stretch import Stretch

_OVERFLOW = "\n"  # in place of a column's name, for cells beyond the header


def list_manifest(path: Path, *, labelled: bool = True) -> Listing:
    """Lists a manifest's clips in its order, and its problems with their lines.

    Args:
        path: a CSV file or an Excel workbook, which may hold BORIS's aggregated events; or an ELAN
            file, or a folder of those. Paths in it are absolute or relative to it.
        labelled: whether every row must have a label; False for prediction.

    Raises:
        DataError: if the file cannot be read as a table of clips at all.
    """
    path = Path(path)
    if path.suffix.lower() in CLIP_SUFFIXES:
        raise DataError(
            f"{path}: is a clip, not a list of clips; give one as rgb, depth or features"
        )
    header: list[str] = []
    delimiter, folder = None, (path if path.is_dir() else path.parent).absolute()
    if sources := coded_events.elan_files(path):
        cells = [row for file in sources for row in coded_events.elan_rows(file)]
    elif coded_events.is_from_boris(
        table := read_table(path, (*STREAM_NAMES, coded_events.BORIS_COLUMN))
    ):
        cells = coded_events.boris_rows(path, table)
    else:
        header, rows, delimiter = table
        cells = [(f"{path}, line {line}", _by_column(header, row)) for line, row in rows]
    header = header or list(dict.fromkeys(name for _, named in cells for name in named))
    filled = {name: [named[name] for _, named in cells if named.get(name)] for name in header}
    faults = [f"{path}: {fault}" for fault in header_faults(header, filled, labelled)]
    parsed, problems, refused = _parse(
        cells, cell_parsers(folder, delimiter), _required_columns(filled, labelled)
    )
    if faults:
        parsed, refused = [], refused + [_files(values) for values in parsed]
    problems += _join_in_recordings(parsed)
    listings: Counter[str] = Counter()
    clips = [(_example(each, listings), _files(each)) for each in parsed if not each["row"].part]
    return make_listing(str(path), clips, faults + problems, refused, sources or [path])


def _by_column(header: Sequence[str], row: Sequence[str]) -> dict[str, str]:
    named = dict.fromkeys(header, "") | dict(zip(header, row, strict=False))
    return named | {_OVERFLOW: "".join(row[len(header) :])}


def _parse(
    cells: Cells, parsers: Mapping[str, Callable[[str], Any]], required: set[str]
) -> tuple[list[dict[str, Any]], list[str], list[Files]]:
    """The values of the good rows, the problems of the others, and their files."""
    wholes = {_activity(named) for _, named in cells if not _times_a_part(named)}
    parsed, problems, refused = [], [], []
    spellings: dict[str, str] = {}
    for where, named in cells:
        values, faults = _parse_row(where, named, parsers, required)
        if named.get(_OVERFLOW):
            faults = ["has more cells than the header; put quotes round a value with a separator"]
        label = values.get("label", "")
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            faults.append(f"label '{label}' differs only in case from '{other}' above")
        if _times_a_part(named) and _activity(named) not in wholes:
            faults.append("times a part, but no row without a part has the same file and label")
        problems += [f"{where}: {fault}" for fault in faults]
        if faults:
            refused.append(_files(values))
        else:
            parsed.append(values)
    return parsed, problems, refused


def _required_columns(filled: Mapping[str, list[str]], labelled: bool) -> set[str]:
    divisions = {column for column in ("split", "fold") if filled.get(column)}
    required = divisions if len(divisions) == 1 else set()
    if labelled:
        required |= {"label"} & filled.keys() | {name for name in STREAM_NAMES if filled.get(name)}
    return required


def _times_a_part(cells: dict[str, str]) -> bool:
    return bool(cells.get("part")) and any(cells.get(column) for column in TIME_COLUMNS)


def _activity(cells: dict[str, str]) -> tuple[str | None, ...]:
    return tuple(cells.get(column) for column in (*STREAM_NAMES, "label"))


def _parse_row(
    where: str,
    cells: dict[str, str],
    parsers: Mapping[str, Callable[[str], Any]],
    required: set[str],
) -> tuple[dict[str, Any], list[str]]:
    """The values of the row's filled cells, with its `row` and `name`, and what is wrong."""
    values, faults, is_part = {}, [], _times_a_part(cells)
    if not any(cells.get(stream) or stream in required for stream in STREAM_NAMES):
        faults.append("has no rgb, depth or features")
    for column, parse in parsers.items():
        if text := cells.get(column):
            try:
                values[column] = parse(text)
            except DataError as error:
                faults.append(f"{column} {error}")
        elif column in required and not (is_part and column in ("split", "fold")):
            faults.append(f"{column} is empty")
    for edges in zip(TIME_COLUMNS[::2], TIME_COLUMNS[1::2], strict=True):
        # More likely forgotten than meant as the file's own start or end.
        if any(cells.get(edge) for edge in edges):
            faults += [f"{edge} is empty" for edge in edges if cells.get(edge) == ""]
    try:
        times = [values.get(column) for column in TIME_COLUMNS]
        stretch, seconds = Stretch(*times[:4]), Stretch(*times[4:])
        values["row"] = Row(
            where,
            values.get("label", ""),
            stretch or seconds,
            seconds if stretch else Stretch(),
            values.get("part", "") if is_part else "",
        )
    except DataError as error:
        faults.append(str(error))
    values["name"] = next(filter(None, map(cells.get, STREAM_NAMES)), "").replace("\\", "/")
    return values, faults


def _files(values: dict[str, Any]) -> Files:
    return {stream: values[stream] for stream in STREAM_NAMES if stream in values}


def _join_in_recordings(parsed: list[dict[str, Any]]) -> list[str]:
    """Gives rows with times, and others of the same files, a `read`. Returns any problems."""
    by_files = defaultdict(list)
    for values in parsed:
        by_files[tuple(os.path.normpath(path) for path in _files(values).values())].append(values)
    problems = []
    for own in (own for own in by_files.values() if any(v["row"].stretch for v in own)):
        activities, parts = ([v for v in own if bool(v["row"].part) == kind] for kind in (0, 1))
        rows = (tuple(values["row"] for values in each) for each in (activities, parts))
        fps, *others = sorted({values["fps"] for values in own if "fps" in values}) or [None]
        if others:
            problems.append(
                f"{own[0]['row'].where}: its file has rows with fps {fps:g} and {others[0]:g}"
            )
        recording = AnnotatedRecording(dict(_files(own[0]).items()), fps, *rows)
        for index, values in enumerate(activities):
            values["read"] = TimedActivity(recording, index)
    return problems


def _example(values: dict[str, Any], listings: Counter[str]) -> Example:
    name = values["name"] + (f" ({stretch})" if (stretch := values["row"].stretch) else "")
    listings[name] += 1
    files: Mapping[Any, Any] = _files(values)
    return Example(
        id=name if listings[name] == 1 else f"{name} (listing {listings[name]})",
        label=values.get("label", ""),
        read=values.get("read") or partial(read_clip, **files, fps=values.get("fps")),
        subjects=(values["subject"],) if "subject" in values else (),
        split=values.get("split"),
        fold=values.get("fold"),
    )
