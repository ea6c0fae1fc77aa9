"""Divides clips for experiments that need more sides than a dataset comes with."""

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.folds import subject_folds, subject_groups


def with_test_side(dataset: Dataset) -> Dataset:
    """The dataset itself if it has folds or test clips, and otherwise in folds by subject."""
    return dataset if dataset.folds or dataset.side("test") else subject_folds(dataset)


def training_folds(dataset: Dataset, *, held_out: int | None) -> Dataset:
    """The training side alone, in folds by subject.

    Where the subjects are unknown or all act together, as in SBU, its own other folds serve.
    """
    training = dataset.side("train", held_out)
    separable = all(e.subjects for e in training) and len(subject_groups(training)) > 1
    return training if len(training.folds) > 1 and not separable else subject_folds(training)
