"""The one rule for a path that a user gives for a result. It is checked before the work starts."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lcnn_jax.errors import SettingError, require_path
from lcnn_jax.support.run_files import run_owning


def claim_outputs(
    outputs: Iterable[str | os.PathLike[str] | None],
    inputs: Iterable[Path | None] = (),
    *,
    force: bool = False,
) -> None:
    """Refuses to replace an existing file without `force`, and an input or a run's file ever.

    Args:
        outputs: the files to be written; None for one that was not asked for.
        inputs: what the command reads, as in `Dataset.inputs`. Nothing may be put in its folders.
        force: whether to replace other files.
    """
    paths = [require_path("an output", each) for each in outputs if each is not None]
    _protect_inputs(paths, inputs)
    for index, path in enumerate(paths):
        if path.resolve() in (earlier.resolve() for earlier in paths[:index]):
            raise SettingError(f"{path} is given for two results: choose a name for each")
        if path.is_dir():
            raise SettingError(f"{path} is a folder: give the name of a file")
        if path.is_file() and not force:
            raise SettingError(f"{path} exists: choose another name, or replace it with --force")
        folder = next(each for each in path.resolve().parents if each.exists())
        is_device = path.exists() and not path.is_file()
        if not (is_device or (folder.is_dir() and os.access(folder, os.W_OK))):
            raise SettingError(f"{path} cannot be written: {folder} is not a writable folder")


def claim_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuses a folder for results that would lie among the inputs or a run's own files."""
    _protect_inputs([folder], inputs, are_folders=True)


def _protect_inputs(
    outputs: Sequence[Path], inputs: Iterable[Path | None], are_folders: bool = False
) -> None:
    if not outputs:
        return
    paths = [Path(each) for each in inputs if each is not None]
    read = set(map(_identity, paths)) - {None}
    above_classes = {_identity(path.parent) for path in paths if path.name == "*"}
    for path in outputs:
        if run := run_owning(path):
            raise SettingError(f"{path} belongs to the run {run}: choose another name")
        if _identity(path) in read:
            raise SettingError(f"{path} is an input, and is never replaced: choose another name")
        # A link may lead into a folder of clips, or lie in one.
        for folder in (
            *[path.resolve()] * are_folders,
            *path.resolve().parents,
            path.parent.resolve(),
        ):
            is_a_class = _identity(folder.parent) in above_classes and not folder.name.startswith(
                "."
            )
            if is_a_class or (folder.is_dir() and _identity(folder) in read):
                raise SettingError(
                    f"{path} is among the clips, which it would spoil: put it elsewhere"
                )


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every spelling of a path, and every link to it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def unused_name(path: Path) -> Path:
    """For a result that the user did not name: `path`, or else that with a number added."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))
