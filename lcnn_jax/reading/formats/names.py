"""What the names of files and variables say about their contents."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName

_STRAY_NAMES = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r"}
# What tools save beside a clip's frames.
_COMPANIONS = re.compile(r"(?<![a-z])(flow|mask|conf|confidence)s?(?![a-z])", re.IGNORECASE)


def is_stray(name: str) -> bool:
    """Whether a name, or any part of a path in an archive, is hidden or a file manager's."""
    return any(
        part.startswith(".") or part.lower() in _STRAY_NAMES for part in PurePosixPath(name).parts
    )


def without_companions(names: Collection[str]) -> list[str]:
    """Leaves out optical flow, masks and confidences, unless there is nothing else."""
    return [name for name in names if not _COMPANIONS.search(name)] or list(names)


def named_stream(name: str) -> StreamName | None:
    """The stream that a name such as `RGB_1.png` or `d_depth` announces, if any."""
    if "depth" in name.lower():
        return "depth"
    return "rgb" if re.search(r"rgb(?![-_]?d(?![a-z]))|colou?r", name.lower()) else None


def choose_by_name(names: Collection[str], kind: StreamName | None, where: str, what: str) -> str:
    """The one of `names` that can hold the stream `kind`; refuses to guess among several."""
    fitting = list(names)
    if kind is not None:
        fitting = [name for name in names if named_stream(name) == kind]
        fitting = fitting or [name for name in names if named_stream(name) is None]
    if len(fitting := without_companions(fitting)) == 1:
        return fitting[0]
    if not fitting:
        raise DataError(f"{where}: has no {kind} {what}, only {_first_few(names)}")
    raise DataError(
        f"{where}: cannot tell which {what} to read, of {_first_few(fitting)}; "
        f"keep one, or put '{kind or 'depth'}' in the name of just one"
    )


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `a2` before `A10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _first_few(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (", ..." if len(names) > 5 else "")
