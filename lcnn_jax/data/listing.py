"""What a manifest or class folders list, and what is wrong with it."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lcnn_jax.data.dataset import SPLITS, Dataset, Example, Split
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.names import natural_order

Files = Mapping[StreamName, Path]

_SPLIT_SPELLINGS: dict[str, Split] = {split: split for split in SPLITS}
_SPLIT_SPELLINGS |= {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "testing": "test",
}
_MAX_SHOWN_PROBLEMS = 100


@dataclass(frozen=True)
class Listing:
    """A dataset as far as it could be listed, without decoding anything.

    Attributes:
        dataset: the clips that are listed rightly.
        problems: what is wrong with the rest.
        files: by clip id, the files or frame folders whose stream is known before reading them.
        refused_files: the same for clips that are not in `dataset`.
    """

    dataset: Dataset
    problems: Sequence[str] = ()
    files: Mapping[str, Files] = field(default_factory=dict)
    refused_files: Sequence[Files] = ()

    def complete(self) -> Dataset:
        """The dataset, or one error that lists its problems."""
        raise_problems(self.dataset.name, self.problems)
        return self.dataset


def clean_name(text: str) -> str:
    """One spelling for names that look alike: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def split_named(text: str) -> Split | None:
    return _SPLIT_SPELLINGS.get(text.lower())


def raise_problems(name: str, problems: Sequence[str]) -> None:
    """Raises one error that lists every problem, if there are any."""
    if len(problems) == 1:
        raise DataError(problems[0])
    if problems:
        shown = list(problems[:_MAX_SHOWN_PROBLEMS])
        if len(problems) > len(shown):
            shown.append(f"and {len(problems) - len(shown)} more")
        raise DataError("\n  ".join([f"{name} has {len(problems)} problems:", *shown]))


def make_listing(
    name: str,
    clips: Sequence[tuple[Example, Files]],
    problems: Sequence[str],
    refused_files: Sequence[Files],
    other_inputs: Iterable[Path],
) -> Listing:
    if not clips and not problems:
        problems = [f"{name}: lists no clips"]
    examples = tuple(example for example, _ in clips)
    classes = sorted({example.label for example in examples} - {""}, key=natural_order)
    files = {example.id: sources for example, sources in clips}
    listed = (path for each in (*files.values(), *refused_files) for path in each.values())
    inputs = tuple(path.absolute() for path in (*other_inputs, *listed))
    dataset = Dataset(name, tuple(classes), examples, inputs=inputs)
    return Listing(dataset, problems, files, refused_files)


def require_two_classes(training: Dataset) -> None:
    """Refuses a training side that leaves nothing to tell apart."""
    count = len({example.label for example in training})
    if count < 2:
        raise DataError(
            f"{training.name}: training needs at least two classes, but the training side has "
            f"{len(training)} clips of {count}"
        )
