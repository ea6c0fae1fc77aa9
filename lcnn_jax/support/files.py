"""Writing results so that neither a crash nor a second command can spoil them."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from lcnn_jax.errors import RunError
from lcnn_jax.support.run_files import LOCK

_PARTIAL = ".partial"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. The system frees the lock if the process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / LOCK, blocking=False):
            yield
    except filelock.Timeout as error:
        raise RunError(f"another command is writing to {folder}") from error
    except OSError as error:
        raise RunError(
            f"cannot write to {folder}: {error}. What was saved is intact, and the same command "
            "resumes from it."
        ) from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file whole, or not at all, making its folder. Text is written as UTF-8."""
    write_together({path: content})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Replace no file until all are on the disk. An `OSError` names the file that failed."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and not path.is_file():  # renaming would replace a device or a pipe
                path.write_bytes(data)
                continue
            target = path.resolve()  # a link keeps pointing at the file
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(target.name + _PARTIAL)
            with partial.open("wb") as file:
                staged[target] = partial
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for path, partial in staged.items():
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)


def sync_tree(folder: Path) -> None:
    """Wait until a folder and all that it holds are on the disk."""
    for path in (*folder.rglob("*"), folder):
        # Windows can sync only what is open for writing, which a folder cannot be.
        if path.is_file() or os.name == "posix":
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # Some file systems cannot sync a folder.
                    raise
            finally:
                os.close(descriptor)


def is_vacant(folder: Path) -> bool:
    """Whether nothing is there but a lock, an unfinished write, or a file manager's litter."""
    if not folder.is_dir():
        return not folder.exists()
    return all(p.name in (LOCK, ".DS_Store") or p.suffix == _PARTIAL for p in folder.iterdir())
