"""SYSU Office Activity. Its original layout is unknown, so it takes class folders or a manifest."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from data_builders.base.builder import ClipBuilder, configs
from data_builders.base.listed_stamps import listed_stamps
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.folds import subject_folds
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.errors import DataError

CLASSES = {
    "oa1": (
        *("answering-phones", "arranging-files", "eating", "moving-objects", "going-to-work"),
        *("finding-objects", "mopping", "sleeping", "taking-water", "wandering"),
    ),
    "oa2": (
        *("asking-and-away", "called-away", "carrying", "chatting", "delivering"),
        *("eating-and-chatting", "having-guest", "seeking-help", "shaking-hands", "showing"),
    ),
}
_FOLDS = 5


class Oa(ClipBuilder):
    """SYSU Office Activity, in five folds that share no subject."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Ask the authors of arXiv 1512.01642 for the Office Activity dataset. Arrange it as a "
        "folder for each class, named as in their Tables 6 and 7, with the subjects in each clip's "
        "name (eating/s03_take1, chatting/s03s07_take1); or list it in a CSV manifest with a "
        "subject column (s03, s03+s07)."
    )
    CITATION = """@article{lin2015deep,
      title={A Deep Structured Model with Radius-Margin Bound for {3D} Human Activity Recognition},
      author={Lin, Liang and Wang, Keze and Zuo, Wangmeng and Wang, Meng and Luo, Jiebo and
              Zhang, Lei},
      journal={arXiv:1512.01642}, year={2015}}"""
    BUILDER_CONFIGS = configs({"oa1": "Activities of one person.", "oa2": "Interactions of two."})

    def stamps(self) -> Iterator[str]:
        return listed_stamps(self.undivided())

    def listing(self, scratch: Path) -> Dataset:
        dataset = self.undivided()
        if dataset.folds:
            _check_folds(dataset)
            return dataset
        if unknown := [example.id for example in dataset if not example.subjects]:
            raise self.missing_source(
                f"{self.full_name} needs subjects for its folds, but {len(unknown)} clips, such "
                f"as {unknown[0]}, name none"
            )
        return subject_folds(dataset, _FOLDS)

    def undivided(self) -> Dataset:
        """This config's clips, with no folds but those that a manifest gives."""
        config, root = self.builder_config_name, self.sources[""]
        inside = [root / name for name in (f"{config}.csv", config, config.upper())]
        source = next((path for path in inside if path.exists()), root)
        examples = [_standardised(example) for example in open_dataset(source)]
        labels = {example.label for example in examples}
        if foreign := sorted(labels.difference(*CLASSES.values())):
            raise DataError(
                f"{source}: OA has no class {', '.join(foreign)}. "
                f"The classes of {config} are {', '.join(CLASSES[config])}"
            )
        classes = tuple(name for name in CLASSES[config] if name in labels)
        if not classes:
            raise self.missing_source(f"{source} holds no clip of {self.full_name}")
        return Dataset(self.full_name, classes, tuple(e for e in examples if e.label in classes))


def _standardised(example: Example) -> Example:
    if example.subjects:
        subjects = [name.strip() for name in example.subjects[0].split("+")]
    else:
        numbers = re.findall(r"(?i)(?<![a-z])s(\d+)", example.id)
        subjects = [f"s{int(number):02}" for number in numbers]
    label = re.sub(r"[_ ]", "-", example.label.lower())
    return replace(example, label=label, subjects=tuple(dict.fromkeys(subjects)), split=None)


def _check_folds(dataset: Dataset) -> None:
    folds: dict[str, int | None] = {}
    for example in dataset:
        for subject in example.subjects:
            if (other := folds.setdefault(subject, example.fold)) != example.fold:
                raise DataError(
                    f"{dataset.name}: subject {subject} is in folds {other} and {example.fold} "
                    f"({example.id}). To allow that, build the manifest as manifest/NAME"
                )
