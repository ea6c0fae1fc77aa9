"""Writing results so that neither a crash nor a second command can spoil them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from lcnn_jax.errors import RunError

_LOCK = ".lock"
_PARTIAL = ".partial"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. The system frees the lock if the process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / _LOCK, blocking=False):
            yield
    except filelock.Timeout as error:
        raise RunError(f"another command is writing to {folder}") from error
    except OSError as error:
        raise RunError(
            f"cannot write to {folder}: {error}. What was saved is intact, and the same command "
            "resumes from it."
        ) from error


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(path.name + _PARTIAL)
    with partial.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def is_vacant(folder: Path) -> bool:
    """Whether nothing is there but a lock, an unfinished write, or a file manager's litter."""
    if not folder.is_dir():
        return not folder.exists()
    return all(p.name in (_LOCK, ".DS_Store") or p.suffix == _PARTIAL for p in folder.iterdir())
