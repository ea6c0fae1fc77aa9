"""The figures by which the field scores the timelines of whole recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

OVERLAPS = (10, 25, 50)  # percent


class Span(NamedTuple):
    """Frames, with the end excluded."""

    label: str
    start: int
    end: int


class RecordingOutcome(NamedTuple):
    """One recording's activities as they are and as they were found, both by their starts."""

    name: str
    frames: int
    seconds: float | None
    truth: tuple[Span, ...]
    found: tuple[Span, ...]

    def by_frame(self, spans: Sequence[Span]) -> np.ndarray:
        labels = np.full(self.frames, "", object)
        for label, start, end in spans:
            labels[start:end] = label
        return labels

    def edits(self) -> int:
        """The fewest activities to change, add or drop, in order: Levenshtein's distance."""
        truth = np.array([each.label for each in self.truth], object)
        costs = ramp = np.arange(len(truth) + 1)
        for each in self.found:
            best = np.append(
                costs[0] + 1, np.minimum(costs[:-1] + (truth != each.label), costs[1:] + 1)
            )
            costs = np.minimum.accumulate(best - ramp) + ramp
        return int(costs[-1])

    def matches(self, overlap: int) -> list[tuple[Span, Span]]:
        """The first found span to overlap a true one of its class enough, and most, claims it."""
        labels, starts, ends = (np.array(each) for each in zip(*self.truth, strict=True))
        claimed: dict[int, Span] = {}
        for each in self.found:
            common = np.minimum(ends, each.end) - np.maximum(starts, each.start)
            shares = common / (np.maximum(ends, each.end) - np.minimum(starts, each.start))
            shares *= labels == each.label
            if 100 * shares.max() >= overlap:
                claimed.setdefault(int(shares.argmax()), each)
        return [(self.truth[at], each) for at, each in claimed.items()]


@dataclass(frozen=True)
class RecordingScores:
    """Shares are between 0 and 1. Each repetition is an activity of its own."""

    outcomes: Sequence[RecordingOutcome]

    def to_dict(self) -> dict[str, Any]:
        truth, found = (
            np.concatenate([each.by_frame(getattr(each, side)) for each in self.outcomes])
            for side in ("truth", "found")
        )
        recalls = {
            name: float(np.mean(found[truth == name] == name)) for name in sorted(set(truth) - {""})
        }
        true, answered = np.array([(len(each.truth), len(each.found)) for each in self.outcomes]).T
        edits = np.array([each.edits() for each in self.outcomes])
        return {
            "recordings": len(self.outcomes),
            "activities": int(true.sum()),
            "frame_accuracy": float(np.mean(truth == found)),
            "mean_recall": float(np.mean([*recalls.values()])),
            "class_recall": recalls,
            "edit_score": float(np.mean(1 - edits / np.maximum(true, answered))),
            "wrong_missed_or_added": float(edits.sum() / true.sum()),
            "f1": {
                str(overlap): 2
                * sum(len(each.matches(overlap)) for each in self.outcomes)
                / int(true.sum() + answered.sum())
                for overlap in OVERLAPS
            },
            "count_error": sum(map(_miscounted, self.outcomes)) / int(true.sum()),
            **self._boundary_errors(),
        }

    def _boundary_errors(self) -> dict[str, float]:
        """The mean distance of the ends of the activities that were found at all."""
        errors = [
            (abs(ours - theirs), (each.seconds or np.nan) / each.frames)
            for each in self.outcomes
            for true, found in each.matches(OVERLAPS[0])
            for ours, theirs in ((found.start, true.start), (found.end, true.end))
        ]
        if not errors:
            return {}
        frames, seconds = np.array(errors).T
        means = {"boundary_frames": frames.mean(), "boundary_seconds": (frames * seconds).mean()}
        return {name: float(value) for name, value in means.items() if np.isfinite(value)}

    def lines(self) -> list[str]:
        figures = self.to_dict()
        f1 = ", ".join(f"{100 * value:.1f} at {name}%" for name, value in figures["f1"].items())
        ends = ""
        if "boundary_seconds" in figures:
            ends = "; starts and ends by {boundary_seconds:.2f} s"
        elif "boundary_frames" in figures:
            ends = "; starts and ends by {boundary_frames:.1f} frames"
        lines = [
            "In {recordings} whole recordings, {frame_accuracy:.1%} of the frames are right; mean "
            "recall of the classes {mean_recall:.1%}",
            f"F1 by overlap {f1}; edit score {100 * figures['edit_score']:.1f}",
            "Of {activities} activities, {wrong_missed_or_added:.1%} are wrong, missed or added",
            "Counts are off by {count_error:.1%}" + ends,
        ]
        return [each.format(**figures) for each in lines]


def _miscounted(outcome: RecordingOutcome) -> int:
    true, found = (
        Counter(each.label for each in spans) for spans in (outcome.truth, outcome.found)
    )
    return (true - found).total() + (found - true).total()
