"""Merged_50 and Merged_4: five datasets under one set of classes."""

import csv
import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from data_builders.base.builder import ClipBuilder, configs
from data_builders.cad120 import Cad120
from data_builders.hudaact import Hudaact
from data_builders.oa import Oa
from data_builders.sbu import Sbu
from data_builders.utkinect import Utkinect
from lcnn_jax.data.dataset import Dataset, Example, Split
from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading

# Model-labelled from the class names: the paper's own map is unpublished.
CLASS_MAP = Path(__file__).with_name("merged_classes.csv")

_log = logging.getLogger(__name__)
_PARTS = ((Cad120, None), (Hudaact, None), (Oa, "oa1"), (Oa, "oa2"), (Sbu, None), (Utkinect, None))
_SEED = 0


class Merged(ClipBuilder):
    """CAD-120, RGBD-HuDaAct, OA, SBU and UTKinect, split 70/10/20 at random."""

    SOURCE_NAMES = tuple(dict.fromkeys(builder.name for builder, _ in _PARTS))
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"It joins {', '.join(SOURCE_NAMES)}: give each as --source NAME=DIR, or put them in one "
        "folder under those names."
    )
    CITATION = "\n".join(dict.fromkeys(builder.CITATION for builder, _ in _PARTS))
    BUILDER_CONFIGS = configs({"50": "Similar classes joined.", "4": "Four kinds of activity."})
    TAKES_CLASS_MAP = True

    def stamps(self) -> Iterator[str]:
        yield repr((_SEED, self._read_class_map()))
        for part in self._parts():
            yield part.full_name
            yield from part.stamps()

    def listing(self, scratch: Path) -> Dataset:
        class_map = self._read_class_map()
        examples = []
        for part in self._parts():
            # A part's own folds are not used, and OA's could not be made without its subjects.
            clips = part.undivided() if isinstance(part, Oa) else part.listing(scratch / part.name)
            part.report_count(len(clips))
            if unmapped := [name for name in clips.classes if (part.name, name) not in class_map]:
                raise DataError(
                    f"{self.class_map or CLASS_MAP} has no row for these classes of {part.name}: "
                    + ", ".join(unmapped)
                )
            examples += [
                replace(
                    clip,
                    id=f"{part.full_name}/{clip.id}",
                    label=class_map[part.name, clip.label],
                    subjects=tuple(f"{part.name}/{subject}" for subject in clip.subjects),
                    fold=None,
                )
                for clip in clips
            ]
        classes = tuple(sorted({example.label for example in examples}))
        return Dataset(self.full_name, classes, _split_at_random(examples))

    def _folders(self) -> dict[str, Path]:
        """The folder of each source that is there."""
        parent = self.sources.get("")
        inside = {name: parent / name for name in self.SOURCE_NAMES} if parent else {}
        named = {name: folder for name, folder in self.sources.items() if name}
        return {name: folder for name, folder in inside.items() if folder.exists()} | named

    def _check_missing(self, missing: Sequence[str]) -> None:
        instructions = {builder.name: builder.MANUAL_DOWNLOAD_INSTRUCTIONS for builder, _ in _PARTS}
        raise DataError(
            f"{self.full_name} lacks {', '.join(missing)}. Give each as --source NAME=DIR, or add "
            "--partial to build merged_partial from the rest."
            + "".join(f"\n  {name}: {instructions[name]}" for name in missing)
        )

    def _parts(self) -> list[ClipBuilder]:
        folders = self._folders()
        if not folders:
            raise self.missing_source(f"{self.sources['']} holds no source of {self.full_name}")
        if missing := [name for name in self.SOURCE_NAMES if name not in folders]:
            self._check_missing(missing)
        return [
            builder(sources={"": folders[builder.name]}, config=config, data_dir=self.data_dir_root)
            for builder, config in _PARTS
            if builder.name in folders
        ]

    def _read_class_map(self) -> dict[tuple[str, str], str]:
        """The merged class of each source and class."""
        path = self.class_map or CLASS_MAP
        columns = ("source", "class", self.builder_config_name)
        with reading(str(path), "a CSV file"):
            rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        class_map: dict[tuple[str, str], str] = {}
        for row in rows:
            source, name, merged = ((row.get(column) or "").strip() for column in columns)
            place = f"{path}, line {rows.line_num}"
            if not (source and name and merged):
                raise DataError(f"{place}: the columns {', '.join(columns)} must all be filled in")
            if class_map.setdefault((source, name), merged) != merged:
                raise DataError(f"{place}: {source}'s {name} already has another class")
        return class_map


class MergedPartial(Merged):
    """Some of the merged sets' sources. Its results cannot be compared with the paper's."""

    def listing(self, scratch: Path) -> Dataset:
        if missing := [name for name in self.SOURCE_NAMES if name not in self._folders()]:
            _log.warning("%s leaves out %s", self.full_name, ", ".join(missing))
        return super().listing(scratch)

    def _check_missing(self, missing: Sequence[str]) -> None:
        """Any source may be missing."""


def _split_at_random(examples: Sequence[Example]) -> tuple[Example, ...]:
    """Ranks by a hash of the id, so the split depends on neither the classes nor NumPy."""
    ranked = sorted(examples, key=lambda e: hashlib.sha256(f"{_SEED}/{e.id}".encode()).digest())
    share = {example.id: rank / len(ranked) for rank, example in enumerate(ranked)}

    def side(example: Example) -> Split:
        if share[example.id] < 0.7:
            return "train"
        return "validation" if share[example.id] < 0.8 else "test"

    return tuple(replace(example, split=side(example)) for example in examples)
