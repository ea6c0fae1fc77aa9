"""A table that lists clips and their labels, as a spreadsheet or a script saves it."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data.dataset import Example
from lcnn_jax.data.listing import Files, Listing, make_listing
from lcnn_jax.data.manifest_columns import TIME_COLUMNS, cell_parsers, header_faults
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import STREAM_NAMES
from lcnn_jax.reading.formats.tables import read_table
from lcnn_jax.reading.read import CLIP_SUFFIXES, read_clip
from lcnn_jax.reading.stretch import Stretch

_log = logging.getLogger(__name__)


def list_manifest(path: Path, *, labelled: bool = True) -> Listing:
    """Lists a manifest's clips in its order, and its problems with their lines.

    Args:
        path: a CSV file or an Excel workbook. Paths in it are absolute or relative to it.
        labelled: whether every row must have a label; False for prediction.

    Raises:
        DataError: if the file cannot be read as a table of clips at all.
    """
    path = Path(path)
    if path.suffix.lower() in CLIP_SUFFIXES:
        raise DataError(
            f"{path}: is a clip, not a list of clips; give one as rgb, depth or features"
        )
    header, rows, delimiter = read_table(path, STREAM_NAMES)
    cells = [
        (line, dict.fromkeys(header, "") | dict(zip(header, row, strict=False)), row)
        for line, row in rows
    ]
    filled = {name: [named[name] for _, named, _ in cells if named.get(name)] for name in header}
    column_faults = list(header_faults(header, filled, labelled))
    parsers = cell_parsers(path.absolute().parent, delimiter)
    required = _required_columns(filled, labelled)
    wholes = {_activity(named) for _, named, _ in cells if not _times_a_part(named)}

    problems = [f"{path}: {fault}" for fault in column_faults]
    clips: list[tuple[Example, Files]] = []
    refused: list[Files] = []
    spellings: dict[str, str] = {}
    listings: Counter[str] = Counter()
    for line, named, row in cells:
        values, faults = _parse_row(named, parsers, required)
        if any(row[len(header) :]):
            faults = ["has more cells than the header; put quotes round a value with a separator"]
        label = values.get("label", "")
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            faults.append(f"label '{label}' differs only in case from '{other}' above")
        if _times_a_part(named) and _activity(named) not in wholes:
            faults.append("times a part, but no row without a part has the same file and label")
        problems += [f"{path}, line {line}: {fault}" for fault in faults]
        files = {stream: values[stream] for stream in STREAM_NAMES if stream in values}
        if faults or column_faults:
            refused.append(files)
        elif not _times_a_part(named):
            clips.append((_example(_unique_id(named, values["stretch"], listings), values), files))
    if parts := sum(_times_a_part(named) for _, named, _ in cells):
        _log.warning("%s: %d rows time parts, which the models do not learn from", path, parts)
    return make_listing(str(path), clips, problems, refused, [path])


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
    cells: dict[str, str], parsers: Mapping[str, Callable[[str], Any]], required: set[str]
) -> tuple[dict[str, Any], list[str]]:
    """The values of the row's filled cells, and what is wrong with the others."""
    values, faults = {}, []
    if not any(cells.get(stream) or stream in required for stream in STREAM_NAMES):
        faults.append("has no rgb, depth or features")
    for column, parse in parsers.items():
        if text := cells.get(column):
            try:
                values[column] = parse(text)
            except DataError as error:
                faults.append(f"{column} {error}")
        elif column in required:
            faults.append(f"{column} is empty")
    for edges in (TIME_COLUMNS[:2], TIME_COLUMNS[2:]):
        # More likely forgotten than meant as the file's own start or end.
        if any(cells.get(edge) for edge in edges):
            faults += [f"{edge} is empty" for edge in edges if cells.get(edge) == ""]
    try:
        values["stretch"] = Stretch(**{column: values.get(column) for column in TIME_COLUMNS})
    except DataError as error:
        faults.append(str(error))
    return values, faults


def _example(name: str, values: dict[str, Any]) -> Example:
    sources = {stream: values.get(stream) for stream in STREAM_NAMES}
    return Example(
        id=name,
        label=values.get("label", ""),
        read=partial(read_clip, **sources, fps=values.get("fps"), **asdict(values["stretch"])),
        subjects=(values["subject"],) if "subject" in values else (),
        split=values.get("split"),
        fold=values.get("fold"),
    )


def _unique_id(cells: dict[str, str], stretch: Stretch, listings: Counter[str]) -> str:
    name = next(filter(None, map(cells.get, STREAM_NAMES))).replace("\\", "/")
    name += f" ({stretch})" if stretch else ""
    listings[name] += 1
    return name if listings[name] == 1 else f"{name} (listing {listings[name]})"
