"""Labelled clips, whatever their source. Only the labels are held in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Literal, get_args

from lcnn_jax.data.annotations import TimedActivity
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.reading.clip import Clip

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Example:
    """One clip's labels, and the means to read it.

    Attributes:
        id: unique within its dataset.
        label: the class name; empty for a clip that is only to be predicted.
        read: reads the clip, anew on each call.
        subjects: who performs, where known.
        split: its side, if the dataset has a fixed split.
        fold: the fold that tests on it, counted from 1, if the dataset has folds.
        boundaries: source positions at which an annotated sub-activity starts, without the first.
    """

    id: str
    label: str
    read: Callable[[], Clip] = field(compare=False, repr=False)
    subjects: tuple[str, ...] = ()
    split: Split | None = None
    fold: int | None = None
    boundaries: tuple[int, ...] = ()

    @property
    def timed(self) -> TimedActivity | None:
        """Its place in an annotated recording, if it has one."""
        return self.read if isinstance(self.read, TimedActivity) else None


@dataclass(frozen=True)
class Dataset:
    """Examples in a fixed order.

    Attributes:
        name: what messages and runs call this dataset.
        classes: class names, in the order of the model's scores.
        examples: either all, or none, have a split; likewise a fold; never both.
        generated: whether the clips are computer-generated, which every result must say.
        inputs: the files and folders that it is read from, which no result may be written over.
            `FOLDER/*` stands for any subfolder, since a new one would pass for a class.
    """

    name: str
    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    generated: bool = False
    inputs: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @property
    def folds(self) -> tuple[int, ...]:
        return tuple(sorted({example.fold for example in self if example.fold is not None}))

    def subset(self, examples: Iterable[Example]) -> "Dataset":
        return replace(self, examples=tuple(examples))

    def as_clips(self) -> "Dataset":
        """The same examples, which know nothing of the recordings that they are cut from."""
        return self.subset(replace(each, read=partial(each.read)) for each in self)

    def with_classes(self, classes: tuple[str, ...]) -> "Dataset":
        """The same clips under a model's classes, which must include all their labels."""
        if unknown := sorted({example.label for example in self} - set(classes)):
            raise DataError(
                f"{self.name} has labels that the model never saw in training: "
                f"{', '.join(map(repr, unknown))}. It knows {', '.join(map(repr, classes))}."
            )
        return replace(self, classes=classes)

    def side(self, split: Split, fold: int | None = None) -> "Dataset":
        """One side of the split or of a fold. Without either, every clip is `train`."""
        if not isinstance(fold, Integral | None):
            raise SettingError(f"fold must be a whole number, not {fold!r}")
        if fold is not None and not self.folds:
            raise DataError(f"{self.name} has no folds, so fold {fold} cannot be chosen")
        if fold is not None and fold not in self.folds:
            choices = ", ".join(map(str, self.folds))
            raise DataError(f"{self.name} has folds {choices}, but no fold {fold}")

        def side_of(example: Example) -> Split:
            if fold is not None and example.fold == fold:
                return "test"
            return example.split or "train"

        return self.subset(example for example in self if side_of(example) == split)
