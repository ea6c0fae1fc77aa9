"""The file beside the records that lists a build's labels, so that none needs decoding."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data.dataset import Dataset, Example, Split
from lcnn_jax.data.store.example_format import FORMAT_VERSION
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip

INDEX_FILE = "clips.json"


def tfds_split(split: Split | None, fold: int | None) -> str:
    """The TFDS split that holds an example: its fold, or else its side."""
    return f"fold{fold}" if fold else split or "train"


def other_format(version: int, folder: Path) -> DataError:
    """The error for a build that another release of lcnn-jax wrote."""
    upgrade = "upgrade lcnn-jax, or " if version > FORMAT_VERSION else ""
    return DataError(
        f"{folder} is in format {version}, but this lcnn-jax reads format {FORMAT_VERSION}: "
        f"{upgrade}build the dataset again from its source"
    )


@dataclass(frozen=True)
class Index:
    """What a build holds.

    Attributes:
        name: the dataset's name, with its config.
        classes: class names in order.
        generated: whether the clips are computer-generated.
        fingerprint: identifies the source files and settings that it was built from.
        files: the record file of each TFDS split.
        examples: each example's labels. Those of one split are in the order of its records.
    """

    name: str
    classes: list[str]
    generated: bool
    fingerprint: str
    files: dict[str, str]
    examples: list[dict[str, Any]]

    @classmethod
    def of(cls, dataset: Dataset, fingerprint: str, files: dict[str, str]) -> "Index":
        labels = [field.name for field in fields(Example) if field.name != "read"]
        rows = [{label: getattr(example, label) for label in labels} for example in dataset]
        return cls(dataset.name, list(dataset.classes), dataset.generated, fingerprint, files, rows)

    @classmethod
    def load(cls, folder: Path) -> "Index":
        path = folder / INDEX_FILE
        try:
            content = json.loads(path.read_bytes())
            version = content.pop("format_version")
            if version == FORMAT_VERSION:
                return cls(**content)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DataError(f"{path} is damaged ({error}): build the dataset again") from error
        raise other_format(version, folder)

    def save(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **vars(self)}
        (folder / INDEX_FILE).write_text(json.dumps(content), encoding="utf-8")

    def dataset(self, read: Callable[[str, int], Clip]) -> Dataset:
        """The dataset, given a function that reads a split's record by position."""
        taken: Counter[str] = Counter()
        examples = []
        for row in self.examples:
            labels: dict[str, Any] = {
                key: tuple(v) if isinstance(v, list) else v for key, v in row.items()
            }
            split = tfds_split(labels["split"], labels["fold"])
            examples.append(Example(**labels, read=partial(read, split, taken[split])))
            taken[split] += 1
        return Dataset(self.name, tuple(self.classes), tuple(examples), self.generated)
