"""A variant's figures over its seeds and folds."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from experiments.harness.record import UNCHANGED, Record
from lcnn_jax.metrics.evaluation import Evaluation
from lcnn_jax.metrics.pooling import Spread, pooled


@dataclass(frozen=True)
class Summary:
    """Finished runs, by seed and fold. A seed's figures are over the clips of all its folds."""

    records: Mapping[tuple[int, int | None], Record]

    def evaluations(self, probe: str = UNCHANGED) -> dict[int, Evaluation]:
        """By seed."""
        folds: dict[int, list[Evaluation]] = {}
        for (seed, _), record in self.records.items():
            folds.setdefault(seed, []).append(record.evaluations[probe])
        return {seed: pooled(evaluations) for seed, evaluations in folds.items()}

    def accuracy(self, probe: str = UNCHANGED) -> Spread:
        return Spread([evaluation.accuracy for evaluation in self.evaluations(probe).values()])

    @property
    def mean_class_accuracy(self) -> Spread:
        return Spread([e.mean_class_accuracy for e in self.evaluations().values()])

    @property
    def boundary_error(self) -> dict[str, Spread]:
        """Keyed as `Evaluation.boundary_error`; empty without annotated boundaries."""
        errors = [evaluation.boundary_error or {} for evaluation in self.evaluations().values()]
        return {name: Spread([error[name] for error in errors]) for name in errors[0]}

    @property
    def training_seconds(self) -> float:
        """Of one run, on average."""
        return statistics.fmean(record.training_seconds for record in self.records.values())

    @property
    def seconds_per_clip(self) -> float | None:
        timed = [r.seconds_per_clip for r in self.records.values() if r.seconds_per_clip]
        return statistics.fmean(timed) if timed else None

    @property
    def hardware(self) -> list[str]:
        return sorted({name for record in self.records.values() for name in record.hardware})

    @property
    def mean_history(self) -> list[dict[str, Any]]:
        """Each epoch's mean over the runs. A run that has stopped keeps its last figures."""
        histories = [record.history for record in self.records.values()]
        means = []
        for index in range(max(map(len, histories))):
            epochs = [history[min(index, len(history) - 1)] for history in histories]
            mean = {name: statistics.fmean(epoch[name] for epoch in epochs) for name in epochs[0]}
            means.append(mean | {"epoch": index + 1})
        return means

    def to_dict(self) -> dict[str, Any]:
        first = next(iter(self.evaluations().values()))
        return {
            "seeds": list(self.evaluations()),
            "count": first.count,
            "training_clips_left_out": first.training_clips_left_out,
            "accuracy": self.accuracy().to_dict(),
            "mean_class_accuracy": self.mean_class_accuracy.to_dict(),
            "boundary_error": {k: v.to_dict() for k, v in self.boundary_error.items()} or None,
            "training_seconds": self.training_seconds,
            "seconds_per_clip": self.seconds_per_clip,
            "hardware": self.hardware,
        }
