"""Divides clips for experiments that need more sides than a dataset comes with."""

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.folds import subject_folds, subject_groups

_MOST_FOLDS = 4


def with_test_side(dataset: Dataset) -> Dataset:
    """The dataset itself if it has folds or test clips, and otherwise in folds by subject."""
    return dataset if dataset.folds or dataset.side("test") else _by_subject(dataset)


def training_folds(dataset: Dataset, *, held_out: int | None) -> Dataset:
    """The training side alone, in folds by subject.

    Where the subjects are unknown or all act together, as in SBU, its own other folds serve.
    """
    training = dataset.side("train", held_out)
    separable = all(e.subjects for e in training) and len(subject_groups(training)) > 1
    return training if len(training.folds) > 1 and not separable else _by_subject(training)


def _by_subject(dataset: Dataset) -> Dataset:
    return subject_folds(dataset, max(2, min(len(subject_groups(dataset)), _MOST_FOLDS)))
