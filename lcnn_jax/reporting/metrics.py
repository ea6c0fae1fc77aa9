"""The figures that summarise a model's answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """One clip's answer beside its truth.

    Attributes:
        cuts: the source frame at which each found part starts, and then the clip's length.
        annotated: the true inner boundaries, where they are known.
    """

    id: str
    label: str
    predicted: str
    cuts: tuple[int, ...]
    annotated: tuple[int, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """A model's answers on a set of clips. Accuracies are between 0 and 1."""

    classes: tuple[str, ...]
    outcomes: tuple[Outcome, ...]
    generated: bool = False
    training_clips_left_out: int = 0
    training_clips_scored: int = 0

    @property
    def count(self) -> int:
        return len(self.outcomes)

    @property
    def confusion(self) -> np.ndarray:
        """Counts of clips, `[true class, predicted class]`."""
        index_of = {name: index for index, name in enumerate(self.classes)}
        counts = np.zeros((len(self.classes),) * 2, int)
        for outcome in self.outcomes:
            counts[index_of[outcome.label], index_of[outcome.predicted]] += 1
        return counts

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.count)

    @property
    def class_accuracy(self) -> dict[str, float]:
        """For each class that has clips."""
        rows = enumerate(zip(self.classes, self.confusion, strict=True))
        return {name: float(row[index] / row.sum()) for index, (name, row) in rows if row.any()}

    @property
    def mean_class_accuracy(self) -> float:
        """The paper's "average accuracy"."""
        return float(np.mean(list(self.class_accuracy.values())))

    @property
    def boundary_error(self) -> dict[str, float] | None:
        """Mean distances from annotated boundaries, as shares of a clip; None without any.

        `nearest` takes the closest annotated boundary. `paired` matches them in order, and is
        there only if every clip has as many as the model finds. Each has an `_equal_cuts` twin.
        """
        annotated = [o for o in self.outcomes if o.annotated and len(o.cuts) > 2]
        if not annotated:
            return None
        can_pair = all(len(o.annotated) == len(o.cuts) - 2 for o in annotated)
        errors: dict[str, list[float]] = {}
        for outcome in annotated:
            found = np.array(outcome.cuts) / outcome.cuts[-1]
            truth = np.array(outcome.annotated) / outcome.cuts[-1]
            for suffix, cuts in (("", found), ("_equal_cuts", np.linspace(0, 1, len(found)))):
                distances = np.abs(cuts[1:-1, None] - truth)
                errors.setdefault(f"nearest{suffix}", []).extend(distances.min(axis=1))
                if can_pair:
                    errors.setdefault(f"paired{suffix}", []).extend(distances.diagonal())
        return {name: float(np.mean(values)) for name, values in sorted(errors.items())}

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values."""
        return {
            "accuracy": self.accuracy,
            "mean_class_accuracy": self.mean_class_accuracy,
            "count": self.count,
            "generated": self.generated,
            "training_clips_left_out": self.training_clips_left_out,
            "training_clips_scored": self.training_clips_scored,
            "boundary_error": self.boundary_error,
            "class_accuracy": self.class_accuracy,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }

    def summary(self) -> str:
        """A few lines for a person."""
        kind = "generated clips" if self.generated else "clips"
        lines = [
            f"Accuracy {self.accuracy:.1%} on {self.count} {kind}; "
            f"mean over classes {self.mean_class_accuracy:.1%}"
        ]
        if error := self.boundary_error:
            measure = "paired" if "paired" in error else "nearest"
            lines.append(
                f"Boundaries are {error[measure]:.1%} of a clip from the "
                f"{'true' if measure == 'paired' else 'nearest true'} ones; "
                f"equal cuts are {error[f'{measure}_equal_cuts']:.1%}"
            )
        if self.training_clips_left_out:
            lines.append(f"Left out: {self.training_clips_left_out} clips used in training")
        if self.training_clips_scored:
            lines.append(f"Not a test: {self.training_clips_scored} of them were used in training")
        return "\n".join(lines)
