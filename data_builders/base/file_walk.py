"""Walks folders. NTU has millions of frames, so paths stay strings and each costs one `stat`."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import is_stray

_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def walk(
    path: str,
    stop_at: Callable[[str], bool] = lambda _: False,
    parents: frozenset[str] = frozenset(),
) -> Iterator[tuple[str, os.stat_result | None]]:
    """A path and all below it but stray files, in a fixed order. Links are followed.

    Each comes with its status if it is a file.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        if error.errno not in _LEADS_NOWHERE:
            raise
        yield path, None  # A broken link may be a clip, which must be reported as unreadable.
        return
    yield path, status if stat.S_ISREG(status.st_mode) else None
    if not stat.S_ISDIR(status.st_mode) or stop_at(path):
        return
    if (real := os.path.realpath(path)) not in parents:
        with reading(path, "a folder"), os.scandir(path) as entries:
            children = sorted(entry.path for entry in entries if not is_stray(entry.name))
        parents |= {real}
        for child in children:
            yield from walk(child, stop_at, parents)


def file_stamps(paths: Iterable[Path]) -> Iterator[str]:
    """The name, size and modification time of every file at or below `paths`."""
    for top in paths:
        for path, status in walk(str(top.absolute())):
            if status:
                yield f"{path} {status.st_size} {status.st_mtime_ns}"
