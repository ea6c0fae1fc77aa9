from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcnn_jax.metrics.recordings import RecordingOutcome, RecordingScores, Span


@given(st.text("abc", min_size=1, max_size=8), st.text("abc", max_size=8))
def test_edits_follow_their_definition(truth, found):
    @cache
    def distance(a, b):
        if not (a and b):
            return len(a + b)
        return min(
            distance(a[1:], b[1:]) + (a[0] != b[0]), distance(a[1:], b) + 1, distance(a, b[1:]) + 1
        )

    spans = ([Span(label, at, at + 1) for at, label in enumerate(each)] for each in (truth, found))
    assert RecordingOutcome("", 8, None, *spans).edits() == distance(truth, found)


def test_a_worked_example():
    truth = Span("a", 0, 20), Span("a", 20, 40), Span("b", 60, 100)
    found = (
        Span("a", 0, 6),
        Span("a", 6, 38),
        Span("b", 60, 66),
        Span("b", 66, 72),
        Span("a", 80, 90),
    )
    scores = RecordingScores([RecordingOutcome("day", 100, 10, truth, found)])
    figures = scores.to_dict()
    assert figures["frame_accuracy"] == pytest.approx((38 + 20 + 12) / 100)
    assert figures["class_recall"] == pytest.approx({"a": 38 / 40, "b": 12 / 40})
    # The overlaps are 6/20, 18/34, and twice 6/40 with the same activity.
    assert figures["f1"] == pytest.approx({"10": 6 / 8, "25": 4 / 8, "50": 2 / 8})
    assert figures["edit_score"] == pytest.approx(1 - 2 / 5)
    assert figures["wrong_missed_or_added"] == figures["count_error"] == pytest.approx(2 / 3)
    assert figures["boundary_frames"] == pytest.approx((0 + 14 + 14 + 2 + 0 + 34) / 6)
    assert scores.lines()[-1].endswith("starts and ends by 1.07 s")


def test_nothing_found():
    scores = RecordingScores([RecordingOutcome("day", 10, None, (Span("a", 0, 4),), ())])
    assert scores.to_dict()["f1"]["10"] == scores.to_dict()["edit_score"] == 0
    assert scores.lines()[-1] == "Counts are off by 100.0%"
