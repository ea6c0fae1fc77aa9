"""Finds a dataset's files under a folder, whether unpacked or still in their archives."""

import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.readers.images import is_stray
from lcnn_jax.errors import DataError

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A file, or a folder of frames. `entry["group"]` gives a group of the pattern that it fits.

    Attributes:
        name: what messages call it.
        match: the end of its path, as the pattern matched it.
        path: where it is; or the zip archive that holds it.
        member: its path inside that archive.
    """

    name: str
    match: re.Match[str]
    path: Path
    member: str | None = None

    def __getitem__(self, group: str) -> str:
        return self.match[group]

    def file(self) -> Traversable:
        return self.path if self.member is None else zipfile.Path(_zip(self.path)[0], self.member)

    def files(self) -> list[Traversable]:
        """What a folder holds, in no order."""
        if self.member is None:
            return [path for path in self.path.iterdir() if not is_stray(path.name)]
        archive, folders = _zip(self.path)
        return [zipfile.Path(archive, member) for member in folders.get(self.member, [])]

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each line that is not blank, stripped, after the place that a message should name."""
        with reading(self.name, "a text file"):
            text = self.file().read_text(encoding="utf-8-sig")
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip():
                yield f"{self.name}, line {number}", line.strip()

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A real path to a file, for readers that need one."""
        if self.member is None:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.file().name)
            with reading(self.name, "a file in an archive"):
                copy.write_bytes(self.file().read_bytes())
            yield copy


class SourceTree:
    """The files and folders under `root` whose paths end in one of `patterns`.

    An archive counts as a folder of the same name. Where a file is both unpacked and archived,
    the unpacked one is used.
    """

    def __init__(self, root: Path, patterns: Sequence[str], wants: Callable[[str], bool]) -> None:
        """`wants` is asked about each archive and entry, by its path from `root`'s own name on."""
        self._root = Path(os.path.abspath(root))  # noqa: PTH100 (a link keeps its own name)
        self._patterns = {text: re.compile(f"(?<=/)(?:{text})$") for text in patterns}
        self._wants = wants
        self._archives: list[Path] = []
        self._entries: dict[str, dict[str, Entry]] = {text: {} for text in patterns}
        for path in walk(self._root, stop_at=lambda path: self._fits(path.as_posix())):
            if _ARCHIVE.search(path.name) and path.is_file():
                self._archives += [path] if self._is_wanted(path) else []
            else:
                self._add(path.as_posix(), path)
        self._unpacked = {entry.match[0]: entry.path for entry in self._all_entries()}

    def paths(self) -> list[Path]:
        """Everything on disk that a build would read."""
        return [*self._unpacked.values(), *self._archives]

    def open_archives(self, scratch: Path) -> None:
        """Adds what the archives hold. A tar has no random access, so it is unpacked."""
        for number, archive in enumerate(self._archives):
            with reading(str(archive), "an archive"):
                if archive.suffix.lower() == ".zip":
                    for folder, members in _zip(archive)[1].items():
                        for member in [folder] if self._fits(_inside(archive, folder)) else members:
                            self._add(_inside(archive, member), archive, member, archive / member)
                else:
                    self._unpack(archive, scratch / str(number))

    def find(self, pattern: str) -> list[Entry]:
        return [entry for _, entry in sorted(self._entries[pattern].items())]

    def _all_entries(self) -> Iterator[Entry]:
        return (entry for entries in self._entries.values() for entry in entries.values())

    def _fits(self, text: str) -> bool:
        return any(compiled.search(text) for compiled in self._patterns.values())

    def _is_wanted(self, path: Path) -> bool:
        return self._wants(path.relative_to(self._root.parent).as_posix())

    def _add(
        self, text: str, path: Path, member: str | None = None, archived_as: Path | None = None
    ) -> None:
        name = archived_as or path
        for pattern, compiled in self._patterns.items():
            match = compiled.search(text)
            if not match or (archived_as and match[0] in self._unpacked):
                continue
            if self._is_wanted(name):
                entry = Entry(str(name), match, path, member)
                first = self._entries[pattern].setdefault(match[0], entry)
                if first is not entry:
                    raise DataError(f"{first.name} and {name} are two copies of one file: keep one")

    def _unpack(self, archive: Path, target: Path) -> None:
        def is_needed(member: PurePosixPath) -> bool:
            matches = (
                compiled.search(_inside(archive, str(path)))
                for path in (member, member.parent)
                for compiled in self._patterns.values()
            )
            return any(match and match[0] not in self._unpacked for match in matches)

        with tarfile.open(archive) as tar:
            for info in tqdm(tar, f"Unpacking {archive.name}", unit="file", disable=None):
                member = PurePosixPath(info.name)
                if member.is_absolute() or ".." in member.parts:
                    raise DataError(f"{archive} holds a path that leads outside it: {member}")
                if is_stray(info.name) or not is_needed(member) or info.isdir():
                    continue
                content = tar.extractfile(info) if info.isfile() or info.islnk() else None
                if content is None:
                    raise DataError(f"{archive}: {member} is not a plain file; unpack it yourself")
                (target / member).parent.mkdir(parents=True, exist_ok=True)
                with (target / member).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        for path in walk(target) if target.exists() else ():
            inner = path.relative_to(target).as_posix()
            self._add(_inside(archive, inner), path, archived_as=archive / inner)


def walk(
    path: Path,
    stop_at: Callable[[Path], bool] = lambda _: False,
    parents: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """A path and all below it but stray files, in a fixed order. Links are followed."""
    yield path
    if path.is_dir() and not stop_at(path) and (real := path.resolve()) not in parents:
        with reading(str(path), "a folder"):
            children = sorted(path.iterdir(), key=str)
        for child in children:
            if not is_stray(child.name):
                yield from walk(child, stop_at, parents | {real})


def file_stamps(paths: Iterable[Path]) -> Iterator[str]:
    """The name, size and modification time of every file at or below `paths`."""
    for top in paths:
        for path in walk(top):
            if path.is_file():
                status = path.stat()
                yield f"{path.absolute()} {status.st_size} {status.st_mtime_ns}"


def _inside(archive: Path, member: str) -> str:
    return PurePosixPath(_ARCHIVE.sub("", archive.as_posix()), member).as_posix()


def _zip(path: Path) -> tuple[zipfile.ZipFile, dict[str, list[str]]]:
    """An open archive, and the files in each of its folders."""
    status = path.stat()
    return _open_zip(path, (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)  # A table of contents can take 100 MB, and a dataset can have dozens.
def _open_zip(path: Path, _stamp: tuple[int, int]) -> tuple[zipfile.ZipFile, dict[str, list[str]]]:
    archive = zipfile.ZipFile(path)
    folders = defaultdict(list)
    for name in archive.namelist():
        if not name.endswith("/") and not is_stray(name):
            folders[name.rpartition("/")[0]].append(name)
    return archive, dict(folders)
