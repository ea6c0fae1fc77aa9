"""Replaces a build's folder all at once, whatever else is running or was killed."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_log = logging.getLogger(__name__)


def _work_folder(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.building")


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Holds the sole right to replace `folder`, and yields an empty work folder beside it."""
    work = _work_folder(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _log.warning("Waiting for another build of %s to finish", folder)
        lock.acquire()
    try:
        _clean_up(folder)  # After a build that was killed.
        work.mkdir()
        yield work
    finally:
        _clean_up(folder)
        lock.release()


def publish(staged: Path, folder: Path) -> None:
    """Puts a finished build in place of `folder`. Call it inside `locked(folder)`."""
    if folder.exists():
        folder.rename(_work_folder(folder) / "previous")
    staged.rename(folder)


def recover(folder: Path) -> None:
    """Puts back a build that was set aside by a process that died before replacing it."""
    if not folder.exists() and (_work_folder(folder) / "previous").exists():
        with locked(folder):
            pass


def _clean_up(folder: Path) -> None:
    work = _work_folder(folder)
    if (work / "previous").exists() and not folder.exists():
        (work / "previous").rename(folder)
    if work.exists():
        shutil.rmtree(work)
