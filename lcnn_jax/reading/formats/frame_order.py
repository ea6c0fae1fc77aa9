"""Puts a clip's frame files in order, by the numbers or times in their names."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.limits import check_frame_count
from lcnn_jax.reading.versions import Correction, Corrections

_DATE = r"((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)"
_FRACTION = r"(?:\D?(?P<fraction>\d+))?\D*$"
_DATE_AND_TIME = re.compile(rf"(?<!\d){_DATE}\D{{0,4}}(\d\d)\D?(\d\d)\D?(\d\d){_FRACTION}")
_TIME_OF_DAY = re.compile(r"(?<!\d)(\d\d)[-_.:h](\d\d)[-_.:m](\d\d)\D(?P<fraction>\d+)\D*$")
_UNIX_TIME = re.compile(r"(?<!\d)(\d{10})\D(?P<fraction>\d+)\D*$")
# Frames named by time that lie this far apart, in seconds and in usual steps, are two recordings.
_GAP_SECONDS, _GAP_STEPS = 10, 100


class NumberedFrames(NamedTuple):
    """Frame files in order, and the rising numbers in their names."""

    files: list[Traversable]
    numbers: np.ndarray

    def where(self, kept: np.ndarray) -> "NumberedFrames":
        return NumberedFrames([self.files[at] for at in np.flatnonzero(kept)], self.numbers[kept])


def in_order(files: Sequence[Traversable], folder: str, corrections: Corrections) -> NumberedFrames:
    """`files` are named alike, but for their numbers."""
    check_frame_count(len(files), folder)
    stems = [PurePosixPath(file.name).stem for file in files]
    numbers = _first_varying_numbers(stems, corrections)
    if len(set(numbers)) < len(numbers):
        numbers = _times(stems, folder) or numbers
    by_number: dict[Decimal, Traversable] = {}
    for number, file in zip(numbers, files, strict=True):
        if by_number.setdefault(number, file) is not file:
            first, second = sorted([by_number[number].name, file.name])
            raise DataError(
                f"{folder}: cannot tell the order of {first} and {second}; "
                "a folder holds one clip, with one rising number or a time in each name"
            )
    order = sorted(by_number)
    return NumberedFrames([by_number[number] for number in order], np.array(order, np.float64))


def _first_varying_numbers(stems: list[str], corrections: Corrections) -> list[Decimal]:
    """They may be seconds with a fraction."""
    names = [re.split(r"(\d+)", stem) for stem in stems]
    first = names[0]
    if len(first) == 1:
        return [Decimal(0)] * len(stems)
    places = range(1, min(map(len, names)), 2)
    varying = [at for at in places if any(parts[at] != first[at] for parts in names)]
    at = varying[0] if varying else -2
    if at + 2 in varying and first[at + 1] == ".":
        wholes, fractions = [int(parts[at]) for parts in names], [parts[at + 2] for parts in names]
        is_count = _are_counts(wholes, fractions) and corrections.make(Correction.NANOSECONDS)
        return _with_fractions(wholes, fractions, is_count)
    return [Decimal(parts[at]) for parts in names]


def _times(stems: list[str], folder: str) -> list[Decimal] | None:
    """Seconds, if every name has a time."""
    for pattern in (_DATE_AND_TIME, _UNIX_TIME, _TIME_OF_DAY):
        matches = [match for stem in stems if (match := pattern.search(stem))]
        if len(matches) < len(stems):
            continue
        try:
            wholes = [_whole_seconds(*map(int, match.groups()[:-1])) for match in matches]
        except ValueError:  # Digits that are no date.
            continue
        fractions = [match["fraction"] or "0" for match in matches]
        seconds = _with_fractions(wholes, fractions, _are_counts(wholes, fractions))
        steps = _steps(seconds)
        if steps.max() > max(_GAP_SECONDS, _GAP_STEPS * np.median(steps)):
            raise DataError(
                f"{folder}: the times in its frames' names jump by {steps.max():,.0f} s; "
                "a folder holds one clip"
            )
        return seconds
    return None


def _whole_seconds(*fields: int) -> int:
    if len(fields) == 1:
        return fields[0]
    year, month, day, hour, minute, second = (1970, 1, 1, *fields)[-6:]
    return int((datetime(year, month, day, hour, minute, second) - datetime.min).total_seconds())


def _are_counts(wholes: list[int], fractions: list[str]) -> bool:
    """Whether `.5` is 5 nanoseconds, as ROS prints it, and not half a second."""
    if len(set(map(len, fractions))) == 1 or any(re.match(r"0\d", each) for each in fractions):
        return False
    as_counts, as_decimals = (
        _steps(_with_fractions(wholes, fractions, is_count)) for is_count in (True, False)
    )
    return bool(as_counts.std() < as_decimals.std())


def _with_fractions(wholes: list[int], fractions: list[str], is_count: bool) -> list[Decimal]:
    digits = max(map(len, fractions)) if is_count else 0
    pairs = zip(wholes, fractions, strict=True)
    return [Decimal(f"{whole}.{fraction.zfill(digits)}") for whole, fraction in pairs]


def _steps(seconds: Iterable[Decimal]) -> np.ndarray:
    return np.diff(np.array(sorted(seconds), np.float64))
