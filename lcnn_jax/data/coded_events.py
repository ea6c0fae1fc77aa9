"""What BORIS and ELAN save, as the rows of a manifest."""

import logging
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree

from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import named_stream, natural_order
from lcnn_jax.reading.formats.tables import Table

_log = logging.getLogger(__name__)

BORIS_COLUMN = "observation id"

# What messages call each row, and its cells by column.
Cells = list[tuple[str, dict[str, str]]]


def is_from_boris(table: Table) -> bool:
    return BORIS_COLUMN in table.header and "label" not in table.header


def boris_rows(path: Path, table: Table) -> Cells:
    """From its aggregated events. Point events have no length to learn from."""
    if not {"behavior", "start (s)", "stop (s)"} <= set(table.header):
        raise DataError(f"{path}: in BORIS, export the observations as aggregated events")
    rows = []
    for line, cells in table.rows:
        event = dict.fromkeys(table.header, "") | dict(zip(table.header, cells, strict=False))
        where = f"{path}, line {line}"
        if event.get("behavior type", "").upper() == "POINT":
            continue
        # Its times run on from one file to the next, and start at the offset.
        first_player = event.get("source", event.get("media file", "")).split("|")[0]
        if ";" in first_player or event.get("time offset (s)", "").strip("0.,-"):
            raise DataError(
                f"{where}: its observation has several files in a row, or a time offset, so its "
                "times are not a file's own; list it in a manifest"
            )
        media = first_player.removeprefix("player #1:")
        subject = event.get("subject", "").replace("No focal subject", "")
        times = {"start": event["start (s)"], "end": event["stop (s)"]}
        rows.append(
            (where, _media(path, media) | times | {"label": event["behavior"], "subject": subject})
        )
    if points := len(table.rows) - len(rows):
        _log.warning("%s: %d point events are left out", path, points)
    return rows


def elan_files(path: Path) -> list[Path]:
    files = path.iterdir() if path.is_dir() else [path]
    found = (each for each in files if each.suffix.lower() == ".eaf" and each.name[0] != ".")
    return sorted(found, key=lambda each: natural_order(each.name))


def elan_rows(path: Path) -> Cells:
    """Independent tiers hold activities, and the timed tiers that depend on them their parts."""
    with reading(str(path), "an ELAN file"):
        return list(_elan_rows(path, ElementTree.parse(path).getroot()))


def _elan_rows(path: Path, document: ElementTree.Element) -> Iterator[tuple[str, dict[str, str]]]:
    linked = document.iter("MEDIA_DESCRIPTOR")
    media = next((each for each in linked if "audio" not in each.get("MIME_TYPE", "")), None)
    if media is None:
        raise DataError(f"{path}: has no video linked to it")
    places = (media.get(name, "") for name in ("RELATIVE_MEDIA_URL", "MEDIA_URL"))
    file = _media(path, *(unquote(each).removeprefix("file:") for each in places if each))
    seconds = {
        each.get("TIME_SLOT_ID"): (int(time) + int(media.get("TIME_ORIGIN", 0))) / 1000
        for each in document.iter("TIME_SLOT")
        if (time := each.get("TIME_VALUE"))
    }

    def timed(tier: ElementTree.Element) -> Iterator[tuple[str, str, float, float]]:
        for each in tier.iter("ALIGNABLE_ANNOTATION"):
            where = f"{path}, tier {tier.get('TIER_ID')}"
            start, end = (seconds.get(each.get(f"TIME_SLOT_REF{edge}")) for edge in (1, 2))
            text = each.findtext("ANNOTATION_VALUE", "").strip()
            if start is None or end is None:
                raise DataError(f"{where}: {text!r} is not aligned to a time")
            yield f"{where} at {start:g} s", text, start, end

    tiers = document.findall("TIER")
    for tier in (each for each in tiers if not each.get("PARENT_REF")):
        below = (each for each in tiers if each.get("PARENT_REF") == tier.get("TIER_ID"))
        parts = [part for each in below for part in timed(each) if part[1]]
        for where, label, start, end in timed(tier):
            cells = file | {"label": label, "subject": tier.get("PARTICIPANT", "")}
            yield where, cells | {"start": str(start), "end": str(end)}
            for own, name, first, last in parts:
                if start <= first < end:
                    yield own, cells | {"start": str(first), "end": str(last), "part": name}


def _media(beside: Path, *places: str) -> dict[str, str]:
    """These name their files as they lay on the annotator's machine, so look nearby too."""
    name = PureWindowsPath(places[0]).name
    found = (each for each in (*places, name) if (beside.parent / each).is_file())
    return {named_stream(name) or "rgb": next(found, places[0])}
