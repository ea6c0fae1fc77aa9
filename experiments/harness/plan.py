"""What an experiment trains, as values that can be sent to another process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.sampling import sample_clips
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.model.inference import Config
from lcnn_jax.reading.clip import Clip
from lcnn_jax.settings import Preset, TrainSettings
from lcnn_jax.training.presets import resolve_preset


@dataclass(frozen=True)
class Recipe:
    """How to get a dataset. An open one holds files, so each process opens its own.

    Attributes:
        opener: opens the original clips.
        steps: derive another dataset from them, in order.
    """

    opener: Callable[[], Dataset]
    steps: tuple[Callable[[Dataset], Dataset], ...] = ()

    @classmethod
    def of(cls, data: str, data_dir: Path | None) -> "Recipe":
        """For a built dataset's name, a folder of class folders, or a manifest."""
        return cls(partial(open_dataset, data, data_dir=data_dir))

    @classmethod
    def built(cls, name: str, sources: list[str], data_dir: Path | None, **how: Any) -> "Recipe":
        """For a named dataset, which is built now if it needs to be."""
        dataset = build_dataset(name, sources, data_dir=data_dir, **how)
        return cls.of(f"tfds:{dataset.name}", data_dir)

    def then(self, step: Callable[..., Dataset], **keywords: Any) -> "Recipe":
        return replace(self, steps=(*self.steps, partial(step, **keywords)))

    def open(self) -> Dataset:
        dataset = self.opener()
        for step in self.steps:
            dataset = step(dataset)
        return dataset


@dataclass(frozen=True)
class Variant:
    """One way to train and test, to be repeated for each seed and fold.

    Attributes:
        name: unique in its experiment, and the start of its run folders' names.
        data: the clips, with a test side or with folds.
        preset: as for `train`, like `init`.
        settings: changes to the preset.
        folds: the folds to test on; by default all.
        curves: score the validation side, or else the test side, after each epoch.
        timed: measure how long a prediction takes.
        probes: changes to the test clips, under each of which the model is scored again.
    """

    name: str
    data: Recipe
    preset: Preset
    settings: Mapping[str, Any] = field(default_factory=dict)
    init: Path | None = None
    folds: tuple[int | None, ...] = ()
    curves: bool = False
    timed: bool = False
    probes: Mapping[str, Callable[[Clip], Clip]] = field(default_factory=dict)

    def varied(self, name: str, **settings: Any) -> "Variant":
        return replace(self, name=name, settings={**self.settings, **settings})

    def resolved(self, dataset: Dataset) -> tuple[Config, TrainSettings]:
        """Every setting, with the preset's filled in. Impossible ones are refused."""
        return resolve_preset(
            self.preset, len(dataset.classes), sample_clips(dataset), self.settings
        )


@dataclass(frozen=True)
class Trial:
    """One run of a variant."""

    variant: Variant
    seed: int
    fold: int | None

    @property
    def name(self) -> str:
        fold = "" if self.fold is None else f"-fold{self.fold}"
        return f"{self.variant.name}-seed{self.seed}{fold}"
