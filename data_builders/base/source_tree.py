"""Finds a dataset's files under a folder, whether unpacked or still in their archives."""

import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from data_builders.base.file_walk import walk
from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import is_stray
from lcnn_jax.reading.limits import check_expansion

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A file, or a folder of frames. `entry["group"]` gives a group of the pattern that it fits.

    Attributes:
        name: what messages call it.
        groups: what the pattern's named groups matched.
        path: where it is; or the zip archive that holds it.
        member: its path inside that archive.
    """

    name: str
    groups: Mapping[str, str] = field(compare=False)
    path: Path
    member: str | None = None

    def __getitem__(self, group: str) -> str:
        return self.groups[group]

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
        self._above_root = str(self._root.parent)
        self._patterns = {text: re.compile(f"(?<=/)(?:{text})$") for text in patterns}
        self._wants = wants
        self._archives: list[Path] = []
        self._entries: dict[str, dict[str, Entry]] = {text: {} for text in patterns}
        for text, file_status in walk(str(self._root), stop_at=self._fits):
            if file_status and _ARCHIVE.search(text):
                self._archives += [Path(text)] if self._is_wanted(text) else []
            elif self._fits(text):
                self._add(text, Path(text))
        self._unpacked = {
            ending: entry.path
            for entries in self._entries.values()
            for ending, entry in entries.items()
        }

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

    def _fits(self, text: str) -> bool:
        return any(compiled.search(text) for compiled in self._patterns.values())

    def _is_wanted(self, path: str) -> bool:
        return self._wants(path.removeprefix(self._above_root).lstrip("/"))

    def _add(
        self, text: str, path: Path, member: str | None = None, archived_as: Path | None = None
    ) -> None:
        name = str(archived_as or path)
        for pattern, compiled in self._patterns.items():
            match = compiled.search(text)
            if not match or (archived_as and match[0] in self._unpacked):
                continue
            if self._is_wanted(name):
                entry = Entry(name, match.groupdict(), path, member)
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

        stored, unpacked = archive.stat().st_size, 0
        with tarfile.open(archive) as tar:
            for info in tqdm(tar, f"Unpacking {archive.name}", unit="file", disable=None):
                member = PurePosixPath(info.name)
                if member.is_absolute() or ".." in member.parts:
                    raise DataError(f"{archive} holds a path that leads outside it: {member}")
                # Even to pass over a member, it must be inflated.
                check_expansion(info.offset_data + info.size, stored, str(archive))
                if is_stray(info.name) or not is_needed(member) or info.isdir():
                    continue
                content = tar.extractfile(info) if info.isfile() or info.islnk() else None
                if content is None:
                    raise DataError(f"{archive}: {member} is not a plain file; unpack it yourself")
                # A link or a sparse file takes no room in the archive.
                size = tar.getmember(info.linkname).size if info.islnk() else info.size
                check_expansion(unpacked := unpacked + size, stored, str(archive))
                (target / member).parent.mkdir(parents=True, exist_ok=True)
                if size > shutil.disk_usage(target).free > 0:
                    raise DataError(f"{archive}: there is no room to unpack it in {target}")
                with (target / member).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        for path in (Path(text) for text, _ in walk(str(target))) if target.exists() else ():
            inner = path.relative_to(target).as_posix()
            self._add(_inside(archive, inner), path, archived_as=archive / inner)


def _inside(archive: Path, member: str) -> str:
    return PurePosixPath(_ARCHIVE.sub("", archive.as_posix()), member).as_posix()


def _zip(path: Path) -> tuple[zipfile.ZipFile, dict[str, list[str]]]:
    """An open archive, and the files in each of its folders."""
    status = path.stat()
    return _open_zip(path, (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)  # A table of contents can take 100 MB, and a dataset can have dozens.
def _open_zip(path: Path, stamp: tuple[int, int]) -> tuple[zipfile.ZipFile, dict[str, list[str]]]:
    archive = zipfile.ZipFile(path)
    check_expansion(sum(member.file_size for member in archive.infolist()), stamp[0], str(path))
    folders = defaultdict(list)
    for name in archive.namelist():
        if not name.endswith("/") and not is_stray(name):
            folders[name.rpartition("/")[0]].append(name)
    return archive, dict(folders)
