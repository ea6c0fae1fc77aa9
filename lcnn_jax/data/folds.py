"""Cross-validation folds that keep every person on one side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.errors import DataError, require_count

_MOST_FOLDS_BY_DEFAULT = 4


def subject_folds(dataset: Dataset, count: int | None = None) -> Dataset:
    """The same clips in `count` folds that share no subject, in place of any split or folds.

    People who act together, or in one recording, stay together. The group with most clips goes
    first, to the emptiest fold. Without `count`, there is one for each group, up to four.

    Raises:
        DataError: if a clip names no subject, or there are fewer groups of people than folds.
    """
    casts = _casts(dataset)
    groups = _linked(casts)
    if count is None:
        count = max(2, min(len(groups), _MOST_FOLDS_BY_DEFAULT))
    require_count("folds", count, least=2)
    if len(groups) < count:
        raise DataError(
            f"{dataset.name}: {count} folds that share no subject need {count} groups of people "
            f"who never act with another group, but there are {len(groups)}: "
            + "; ".join(" ".join(group) for group in groups)
            + ". Leave out clips that link groups, or give folds in a manifest's fold column"
        )
    clips = {group: sum(cast[0] in group for cast in casts) for group in groups}
    sizes = dict.fromkeys(range(1, count + 1), 0)
    folds: dict[str, int] = {}
    for group in sorted(groups, key=lambda group: -clips[group]):
        fold = min(sizes, key=sizes.__getitem__)
        sizes[fold] += clips[group]
        folds |= dict.fromkeys(group, fold)
    return dataset.subset(
        replace(e, split=None, fold=folds[cast[0]]) for e, cast in zip(dataset, casts, strict=True)
    )


def subject_groups(dataset: Dataset) -> list[tuple[str, ...]]:
    """Subjects joined by acting together, directly or through others."""
    return _linked(_casts(dataset))


def _casts(dataset: Dataset) -> list[tuple[str, ...]]:
    """For each example, everyone in it or in its recording, which stands in if none is named."""
    in_recordings: dict[object, set[str]] = defaultdict(set)
    for example in dataset:
        in_recordings[example.timed and example.timed.recording].update(example.subjects)
    casts = [
        tuple(sorted(in_recordings[each.timed.recording])) or (each.timed.recording.name,)
        if each.timed
        else each.subjects
        for each in dataset
    ]
    if unknown := [example.id for example, cast in zip(dataset, casts, strict=True) if not cast]:
        raise DataError(
            f"{dataset.name} needs subjects for its folds, but {len(unknown)} clips, such as "
            f"{unknown[0]}, name none"
        )
    return casts


def _linked(casts: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    groups: list[set[str]] = []
    for cast in map(set, casts):
        joined = cast.union(*(group for group in groups if group & cast))
        groups = [group for group in groups if not group & cast] + [joined]
    return sorted(tuple(sorted(group)) for group in groups)
