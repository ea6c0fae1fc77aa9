"""From classified windows, which overlap, to activities, which do not."""

from collections.abc import Sequence
from typing import NamedTuple

from lcnn_jax.long_recordings.windows import Window


class Labelled(NamedTuple):
    """A span of ticks, with the end excluded, and its best class."""

    label: str
    score: float
    start: int
    end: int


def best_cover(windows: Sequence[Window], scores: Sequence[float]) -> list[int]:
    """Which windows hold every piece once, with the highest score for each tick of motion.

    A window's excess counts against it, or a clear activity would swallow a doubtful neighbour.
    One that falls short of its needed score stands for idleness, and is worth that score.
    The windows must be in the order of their last pieces, and each piece must have one to itself.
    """
    totals, last_window = {0: 0.0}, {}
    for index, (window, score) in enumerate(zip(windows, scores, strict=True)):
        worth = max(score, window.needed_score) - window.excess
        total = totals[window.pieces.start] + worth * window.moving
        if window.pieces.stop not in totals or total > totals[window.pieces.stop]:
            totals[window.pieces.stop], last_window[window.pieces.stop] = total, index
    chosen, covered = [], max(totals)
    while covered:
        chosen.append(last_window[covered])
        covered = windows[chosen[-1]].pieces.start
    return chosen[::-1]


def merge(spans: Sequence[Labelled]) -> list[Labelled]:
    """Sorted, disjoint spans. Two that meet join if their labels agree, or share the overlap.

    A joined span has the better of the two scores.
    """
    merged: list[Labelled] = []
    for span in sorted(spans, key=lambda each: (each.start, each.end)):
        last = merged[-1] if merged else None
        if last is None or span.start > last.end:
            merged.append(span)
        elif span.label == last.label:
            merged[-1] = last._replace(
                end=max(last.end, span.end), score=max(last.score, span.score)
            )
        elif span.end > last.end:
            border = (max(span.start, last.start) + last.end + 1) // 2
            merged[-1:] = [last._replace(end=border), span._replace(start=border)]
    return merged
