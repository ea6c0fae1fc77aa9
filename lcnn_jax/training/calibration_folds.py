"""Which training clips are held out together, and how much learning their folds may cost."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.folds import dealt_into_folds, linked_groups
from lcnn_jax.preprocessing.copies import Originals
from lcnn_jax.settings import TrainSettings
from lcnn_jax.support.threads import map_ahead
from lcnn_jax.training.lessons import Lesson
from lcnn_jax.training.prepared import ClipRecord

_log = logging.getLogger(__name__)

_MOST_FOLDS, _FEWEST_ANSWERS = 4, 10
_SHARE_OF_THE_STEPS, _FEWEST_STEPS = 0.5, 300  # of the run's own learning, for each fold
_MOST_WORK = 4e6  # steps of clips that all folds learn from: about 100 seconds on 2 cores


class FoldPlan(NamedTuple):
    """The examples come first among the lessons.

    Attributes:
        folds: for each lesson, counted from 0.
        groups: for each example.
        is_scored: for each example, whether its fold's model learns its class.
        by_subject: whether no group shares a subject with another.
        size: how many lessons each fold's model learns from, so that all share one program.
        settings: how it does so.
    """

    folds: np.ndarray
    groups: np.ndarray
    is_scored: np.ndarray
    by_subject: bool
    size: int
    settings: TrainSettings


def plan_folds(
    training: Dataset,
    lessons: Sequence[Lesson],
    records: Sequence[ClipRecord],
    settings: TrainSettings,
    training_steps: int,
    wanted: int | None,
) -> FoldPlan | None:
    """None, with the reason said, if too little can be held out."""
    groups, by_subject = _groups(training, records)
    assert settings.epochs
    own_steps = settings.epochs * settings.steps_per_epoch(len(lessons))
    steps = max(_SHARE_OF_THE_STEPS * own_steps, min(own_steps, _FEWEST_STEPS))
    possible = min(wanted or _MOST_FOLDS, groups.max() + 1)
    affordable = max(2, int(_MOST_WORK / (steps * settings.batch_size * training_steps)))
    count = possible if wanted else min(possible, affordable)

    labels = np.array([each.label for each in lessons[: len(training)]])
    # In the order of their classes, groups of one size spread each class over the folds.
    firsts = np.unique(groups, return_index=True)[1]
    folds = dealt_into_folds(labels[firsts].argsort(kind="stable").argsort()[groups], count)
    is_learnt = np.array([np.isin(labels, labels[folds != fold]) for fold in range(count)])
    is_scored = is_learnt[folds, np.arange(len(folds))]
    if is_scored.sum() < _FEWEST_ANSWERS:
        _log.warning(
            "Too few clips can be held out, so this run has no probabilities and cannot tell what "
            "is unknown. It needs %d, with each class in two or more recordings.",
            _FEWEST_ANSWERS,
        )
        return None
    if count < possible:
        said = "Folds of these clips are costly, so there are %d; --calibration-folds %d gives more"
        _log.info(said, count, possible)
    if lone := sorted({training.classes[each] for each in labels[~is_scored]}):
        said = "These classes lie in one fold, so the accuracy leaves them out: %s"
        _log.warning(said, ", ".join(lone))

    of_recordings = {
        each.timed.recording: fold for each, fold in zip(training, folds, strict=True) if each.timed
    }
    between = [of_recordings[each.recording] for each in lessons[len(training) :] if each.recording]
    folds = np.array([*folds, *between])
    size = int(len(folds) - np.bincount(folds).min())
    epochs = max(1, round(steps / settings.steps_per_epoch(size)))
    return FoldPlan(folds, groups, is_scored, by_subject, size, replace(settings, epochs=epochs))


def _groups(training: Dataset, records: Sequence[ClipRecord]) -> tuple[np.ndarray, bool]:
    """Recordings and copies stay together, and so do subjects if that leaves two groups."""
    ties: list[list[object]] = [
        [at, record.content_hash, *([example.timed.recording] if example.timed else [])]
        for at, (example, record) in enumerate(zip(training, records, strict=True))
    ]
    for stream in records[0].fingerprints:
        prints = [each.fingerprints[stream] for each in records]
        for own, originals in zip(
            ties, map_ahead(Originals(prints, stream).of, prints), strict=True
        ):
            own += originals
    groups = linked_groups(
        [[*own, *map(_Subject, e.subjects)] for own, e in zip(ties, training, strict=True)]
    )
    if groups.any():
        return groups, all(each.subjects for each in training)
    return linked_groups(ties), False


class _Subject(NamedTuple):
    name: str
