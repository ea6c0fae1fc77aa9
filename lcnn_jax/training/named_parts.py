"""The parts that the training side's annotations name: their order, and their usual lengths."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lcnn_jax.data.annotations import TimedActivity
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.errors import DataError

_FILLING = 0.9


class NamedParts(NamedTuple):
    """Of one class. `lengths` are medians, as shares of a row."""

    names: tuple[str, ...]
    lengths: tuple[float, ...]

    @property
    def fill_their_rows(self) -> bool:
        return sum(self.lengths) > _FILLING


def named_parts(training: Dataset) -> dict[str, NamedParts]:
    by_class = defaultdict(list)
    for example in training:
        if example.timed and example.timed.parts:
            by_class[example.label].append(example.timed)
    return {label: _of_a_class(label, own) for label, own in by_class.items()}


def _of_a_class(label: str, activities: list[TimedActivity]) -> NamedParts:
    starts, lengths = defaultdict(list), defaultdict(list)
    order: TopologicalSorter[str] = TopologicalSorter()
    for each in activities:
        for name, frames in each.parts:
            starts[name].append((frames.start - each.frames.start) / len(each.frames))
            lengths[name].append(len(frames) / len(each.frames))
        for (before, _), (after, _) in pairwise(each.parts):
            order.add(after, before)
    for name in starts:
        order.add(name)
    try:
        order.prepare()
    except CycleError as error:
        raise DataError(
            f"{activities[0].row.where}: the parts of {label!r} must come once each, in one order, "
            f"but these follow each other: {', '.join(map(repr, error.args[1]))}"
        ) from None
    names: list[str] = []
    ready: list[str] = []
    while ready := sorted([*ready, *order.get_ready()], key=lambda name: np.median(starts[name])):
        names.append(ready.pop(0))
        order.done(names[-1])
    return NamedParts(tuple(names), tuple(float(f"{np.median(lengths[n]):.3g}") for n in names))
