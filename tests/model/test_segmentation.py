"""The latent variable's domain, against known answers and brute force."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lcnn_jax
from lcnn_jax.encoders.subnetwork import distinct_rows
from lcnn_jax.errors import SettingError
from lcnn_jax.model.enumerated.counting import count_segmentations
from lcnn_jax.model.enumerated.segmentation import (
    segment_frames,
)
from tests.helpers import reference
from tests.helpers.model_cases import PAPER, own_config


@st.composite
def intervals_and_parts(draw, most_intervals):
    intervals = draw(st.integers(1, most_intervals))
    return intervals, draw(st.integers(1, min(intervals, 6)))


def test_the_paper_has_115_segmentations_made_of_79_segments():
    rows = lcnn_jax.segmentations(PAPER)

    assert rows.shape == (115, 5)
    assert rows.tolist() == reference.all_segmentations(29, 4, 5, 9)
    assert rows.min(axis=0).tolist() == [0, 5, 10, 15, 29]
    assert rows.max(axis=0).tolist() == [0, 9, 18, 24, 29]
    assert sum(len({(row[k], row[k + 1]) for row in rows}) for k in range(4)) == 79


@settings(max_examples=300)
@given(intervals_and_parts(14), st.integers(1, 5), st.integers(0, 12))
def test_enumeration_agrees_with_trying_every_cut(sizes, shortest, slack):
    intervals, parts = sizes
    limits = (shortest, shortest + slack)
    expected = reference.all_segmentations(intervals, parts, *limits)
    changes = {"num_anchors": intervals + 1, "num_parts": parts, "segment_lengths": limits}

    assert count_segmentations(intervals, parts, *limits) == len(expected)
    if expected:
        assert lcnn_jax.segmentations(own_config(**changes)).tolist() == expected
    else:
        with pytest.raises(SettingError, match="no way to cut"):
            own_config(**changes)


@settings(max_examples=200)
@given(intervals_and_parts(40))
def test_equal_segments_are_nearest_to_equal_and_among_the_default_segmentations(sizes):
    intervals, parts = sizes
    changes = {"num_anchors": intervals + 1, "num_parts": parts}

    (equal,) = lcnn_jax.segmentations(own_config(**changes, equal_segments=True))

    assert np.abs(equal - np.linspace(0, intervals, parts + 1)).max() <= 0.5 + 1e-9
    assert equal.tolist() in lcnn_jax.segmentations(own_config(**changes)).tolist()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({"equal_segments": True}, [[0, 7, 15, 22, 29]]), ({"num_parts": 1}, [[0, 29]])],
)
def test_settings_with_a_single_segmentation(changes, expected):
    assert lcnn_jax.segmentations(lcnn_jax.ModelConfig.paper(2, **changes)).tolist() == expected


def test_changing_the_result_does_not_change_later_results():
    lcnn_jax.segmentations(PAPER)[:] = 0
    assert lcnn_jax.segmentations(PAPER)[0].tolist() == [0, 5, 10, 15, 29]


@pytest.mark.parametrize("library", [np, jnp])
def test_a_part_takes_nine_evenly_spaced_frames_and_repeats_them_if_it_is_short(library):
    frames = segment_frames(library.array([0, 5, 28]), library.array([5, 14, 29]), PAPER)
    assert frames.tolist() == [
        [0, 1, 2, 3, 5, 6, 7, 8, 9],
        [11, 13, 15, 17, 19, 21, 23, 25, 27],
        [56, 56, 56, 56, 57, 57, 57, 57, 57],
    ]


@given(st.integers(0, 100), st.integers(1, 100), st.integers(1, 30))
def test_a_parts_frames_lie_within_it(start, length, count):
    end = start + length
    frames = segment_frames(np.array(start), np.array(end), own_config(frames_per_part=count))

    assert frames.tolist() == reference.frames_between(start, end, count)
    assert 2 * start <= frames.min() <= frames.max() < 2 * end


def test_distinct_rows_rebuild_the_table():
    table = np.array([[[2, 1], [0, 3], [2, 1]], [[1, 2], [0, 3], [0, 3]]])
    rows, places = distinct_rows(table)

    assert len(rows) == 3
    np.testing.assert_array_equal(rows[places], table)
