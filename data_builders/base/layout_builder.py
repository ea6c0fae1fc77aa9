"""The builder of a dataset that is distributed as files with known names."""

import abc
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from data_builders.base.builder import ClipBuilder
from data_builders.base.file_walk import file_stamps
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError


class LayoutBuilder(ClipBuilder):
    """Finds files by their names, in folders and archives; a subclass says what they mean.

    Attributes:
        PATTERNS: regular expressions for the path endings of the files and frame folders it reads.
        CLASSES: class names in order. Those without a clip are left out of the build.
    """

    PATTERNS: ClassVar[tuple[str, ...]]
    CLASSES: ClassVar[tuple[str, ...]]

    @abc.abstractmethod
    def examples(self, tree: SourceTree) -> Iterable[Example]:
        """The clips, unread."""

    def wants(self, path: str) -> bool:
        """Whether an archive or a found path belongs to this config."""
        return True

    def stamps(self) -> Iterable[str]:
        return file_stamps(self._find().paths())

    def listing(self, scratch: Path) -> Dataset:
        tree = self._find()
        tree.open_archives(scratch)
        examples = tuple(self.examples(tree))
        if not examples:
            raise self.missing_source(f"{self.sources['']} holds no clip of {self.full_name}")
        labels = {example.label for example in examples}
        return Dataset(self.full_name, tuple(c for c in self.CLASSES if c in labels), examples)

    def _find(self) -> SourceTree:
        return SourceTree(self.sources[""], self.PATTERNS, self.wants)


def numbered(choices: Sequence[str], number: str, entry: Entry, *, first: int = 1) -> str:
    """The class that a number in a file's name stands for."""
    if not 0 <= int(number) - first < len(choices):
        last = first + len(choices) - 1
        raise DataError(f"{entry.name}: class {number} is not between {first} and {last}")
    return choices[int(number) - first]


def paired(
    rgb: Iterable[Entry], depth: Iterable[Entry]
) -> list[tuple[Entry, Entry | None, Entry | None]]:
    """Pairs entries by their `id` group, as `(either, rgb, depth)`.

    A stream may be absent from the whole dataset, but not from some of its clips only.
    """
    colours, depths = _by_id(rgb), _by_id(depth)
    entries = colours | depths
    if colours and depths and (single := sorted(colours.keys() ^ depths.keys())):
        lines = (
            f"\n  {entries[id].name} has no {'depth' if id in colours else 'colour'}"
            for id in single
        )
        raise DataError(f"Colour and depth do not cover the same clips:{''.join(lines)}")
    return [(entries[id], colours.get(id), depths.get(id)) for id in sorted(entries)]


def _by_id(entries: Iterable[Entry]) -> dict[str, Entry]:
    return {entry["id"]: entry for entry in entries}
