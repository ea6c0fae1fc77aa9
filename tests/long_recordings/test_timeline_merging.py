"""Whatever the motion and the scores, activities are sorted, disjoint and within the recording."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcnn_jax.long_recordings.merging import Labelled, best_cover, merge
from lcnn_jax.long_recordings.motion import Motion
from lcnn_jax.long_recordings.tape import Tape
from lcnn_jax.long_recordings.ticks import Lengths
from lcnn_jax.long_recordings.windows import Span, Window, memory_needed, propose_windows

spans = st.builds(
    lambda label, start, length: Labelled(label, 0.0, start, start + length),
    st.sampled_from("abc"),
    st.integers(0, 60),
    st.integers(1, 20),
)
stretches = st.lists(
    st.tuples(
        st.sampled_from([0, 0.0003, 0.001, 0.05]),
        st.sampled_from([0, 0.01, 0.1]),
        st.integers(1, 90),
    ),
    min_size=1,
    max_size=25,
)
lengths = st.builds(
    lambda typical, short, long: Lengths(typical * short, typical, typical * long),
    st.floats(4, 116),
    st.floats(0.1, 1),
    st.floats(1, 3),
)


def ticks_of(each):
    return {tick for span in each for tick in range(span.start, span.end)}


@settings(max_examples=200)
@given(st.lists(spans, max_size=10))
def test_merged_spans_are_sorted_disjoint_and_cover_the_same_ticks(given_spans):
    merged = merge(given_spans)
    assert all(span.start < span.end for span in merged)
    for first, second in itertools.pairwise(merged):
        assert first.end <= second.start
        assert first.end < second.start or first.label != second.label
    assert ticks_of(merged) == ticks_of(given_spans)
    assert merge(merged) == merged


def test_an_overlap_is_shared_or_joined():
    first = Labelled("a", 1, 0, 10)
    assert merge([first, Labelled("b", 2, 6, 20)]) == [("a", 1, 0, 8), ("b", 2, 8, 20)]
    assert merge([first, Labelled("a", 2, 10, 20)]) == [("a", 2, 0, 20)]


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_best_cover_is_that_of_an_exhaustive_search(pieces, seed):
    runs = [range(start, end) for end in range(1, pieces + 1) for start in range(end)]
    windows = [Window(run, 1, Span(run.start, run.stop)) for run in runs]
    gains = np.random.default_rng(seed).normal(size=len(runs))
    covers = [
        [runs.index(range(*ends)) for ends in itertools.pairwise((0, *cuts, pieces))]
        for count in range(pieces)
        for cuts in itertools.combinations(range(1, pieces), count)
    ]
    assert best_cover(windows, gains) == max(covers, key=lambda cover: gains[cover].sum())


@settings(max_examples=100)
@given(stretches, lengths, st.integers(0, 99))
def test_windows_stay_within_the_recording_and_the_remembered_frames(stretches, lengths, seed):
    random = np.random.default_rng(seed)
    motions = [
        Motion(share * random.uniform(0.5, 1.5), share * random.random(), cut * (tick == 0))
        for share, cut, length in stretches
        for tick in range(length)
    ]
    unread = iter(motions)
    windows = []
    for window, shown in propose_windows(Tape(unread, len(motions), len(motions)), lengths):
        read = len(motions) - unread.__length_hint__()
        assert 0 <= window.extent.start <= shown[0] <= shown[-1] < window.extent.end <= read
        assert read - shown[0] <= memory_needed(lengths)
        assert (np.diff(shown) >= 0).all()
        windows.append(window)
    chosen = best_cover(windows, random.normal(size=len(windows)))
    held = [piece for index in chosen for piece in windows[index].pieces]
    assert held == sorted({piece for window in windows for piece in window.pieces})


def test_a_tape_forgets():
    tape = Tape(range(10), 10, memory=3)
    assert [tape[5], tape[3], tape[9]] == [5, 3, 9]
    with pytest.raises(IndexError):
        tape[6]
