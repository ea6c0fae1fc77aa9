from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import lcnn_jax
from experiments.synthetic.perturbations import clutter, shift
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.preprocessing.active_region import despeckle, find_motion, find_subject
from lcnn_jax.preprocessing.resample import Box, resample, trim
from lcnn_jax.preprocessing.timing import seconds_at, source_boundaries
from tests.helpers.recordings import person

WHOLE = lcnn_jax.ModelConfig.paper(2, channels=("depth",), standardise=False)
CROPPED = lcnn_jax.ModelConfig.lite(2, channels=("depth",))


def prepared(depth, config=CROPPED):
    return lcnn_jax.prepare(lcnn_jax.read_clip(depth=depth), config)


@pytest.mark.parametrize("preset", ["paper", "lite", "resnet18"])
def test_every_preset_gets_its_input_shape(preset):
    config = getattr(lcnn_jax.ModelConfig, preset)(2)
    video = lcnn_jax.prepare(generate_dataset().examples[0].read(), config)
    assert (video.shape, video.dtype) == (config.input_shape, np.float32)
    assert np.isfinite(video).all() and video.std(axis=0).max() > 0.1


def test_the_paper_gets_standardised_channels():
    video = lcnn_jax.prepare(generate_dataset().examples[0].read(), lcnn_jax.ModelConfig.paper(2))
    np.testing.assert_allclose(video.mean(axis=(0, 1, 2), dtype=float), 0, atol=0.02)
    np.testing.assert_allclose(video.std(axis=(0, 1, 2), dtype=float), 1, atol=0.02)


def test_missing_depth_is_never_averaged_into_real_depth():
    depth = np.full((4, 120, 160), 2000, np.uint16)
    depth[np.random.default_rng(0).random(depth.shape) < 0.4] = 0
    assert set(np.unique(prepared(depth, WHOLE).round(5))) == {0, 0.5}


@pytest.mark.parametrize("config", [WHOLE, CROPPED])
@pytest.mark.parametrize("unit", [0.001, 0.2, 8])
def test_the_unit_of_depth_does_not_matter(unit, config):
    np.testing.assert_allclose(
        prepared(person() * unit, config), prepared(person(), config), atol=1e-4
    )


def test_the_crop_follows_the_subject_across_the_frame_and_away_from_the_camera():
    clip = lcnn_jax.read_clip(depth=person())
    moved = lcnn_jax.prepare(shift(clip, right=0.2, down=-0.1), CROPPED)
    np.testing.assert_allclose(moved, prepared(person()), atol=1e-3)
    farther = prepared(person(scale=0.5, distance=5000))
    assert np.abs(farther - prepared(person())).mean() < 0.03
    assert farther.max() == pytest.approx(prepared(person()).max(), abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_subject_is_found_before_a_room_with_holes_and_noise(seed):
    clean = find_subject(person())
    found = find_subject(despeckle(clutter(lcnn_jax.read_clip(depth=person()), seed=seed).depth))
    np.testing.assert_allclose(found.focus, clean.focus, atol=6)
    assert found.distance == pytest.approx(2500, rel=0.02)


def test_stray_pixels_do_not_widen_the_crop():
    noisy = person()
    noisy[(noisy == 0) & (np.random.default_rng(0).random(noisy.shape) < 0.01)] = 900
    assert np.abs(prepared(noisy) - prepared(person())).mean() < 0.005


def test_colour_and_depth_are_cropped_apart():
    arm = np.roll((person() > 0) & (person() < 2500), -60, axis=2)
    rgb = np.repeat(arm[..., None], 3, axis=3) * np.uint8(200)
    np.testing.assert_allclose(find_motion(rgb), (24, 68, 25, 56), atol=2)
    both = lcnn_jax.prepare(lcnn_jax.read_clip(rgb, person()), lcnn_jax.ModelConfig.lite(2))
    np.testing.assert_array_equal(both[..., 3:], prepared(person()))
    assert both[..., 0].mean() > 0.05


@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_any_tiny_clip_gives_finite_input(frames, height, width, seed):
    random = np.random.default_rng(seed)
    depth = random.integers(0, 3, (frames, height, width + 4)).astype(np.uint16) * 700
    depth[:, 0, 0] = 500
    clip = lcnn_jax.Clip(
        random.integers(0, 255, (*depth.shape, 3), np.uint8), depth, np.arange(frames), frames
    )
    for preset in (lcnn_jax.ModelConfig.paper, lcnn_jax.ModelConfig.lite):
        assert np.isfinite(lcnn_jax.prepare(clip, preset(2))).all()


def test_despeckle_is_a_median_with_missing_as_farthest():
    depth = np.random.default_rng(0).integers(0, 4, (2, 9, 11)).astype(np.uint16)
    expected = ndimage.median_filter(np.where(depth, depth, 9), (1, 3, 3), mode="nearest") % 9
    np.testing.assert_array_equal(despeckle(depth), expected)


def test_shrinking_averages_areas_and_trimming_changes_nothing():
    frames = np.random.default_rng(0).random((2, 12, 18), np.float32)
    expected = frames.reshape(2, 4, 3, 6, 3).mean(axis=(2, 4))
    np.testing.assert_allclose(resample(frames, Box.whole(frames), (4, 6)), expected, atol=1e-6)
    box = Box(3.5, 8.2, -2, 9.9)
    np.testing.assert_allclose(
        resample(*trim(frames, box), (9, 5)), resample(frames, box, (9, 5)), atol=1e-6
    )


@given(st.integers(4, 300), st.sets(st.integers(1, 28), min_size=3, max_size=3))
def test_segments_tile_the_source_and_none_is_empty(frames, anchors):
    clip = lcnn_jax.read_clip(depth=np.ones((frames, 6, 6), np.uint16))
    fractions = np.array([0, *sorted(anchors), 29]) / 29
    cuts = source_boundaries(clip, fractions)
    assert (cuts[0], cuts[-1]) == (0, frames) and (np.diff(cuts) > 0).all()
    assert np.abs(cuts - fractions * frames).max() <= (0.51 if frames >= 29 else 3)


def test_a_varying_frame_rate_is_followed_in_time():
    steady = lcnn_jax.read_clip(depth=np.ones((10, 6, 6), np.uint16))
    times = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 12.0])
    clip = replace(steady, times=times, duration=16.0)
    cuts = source_boundaries(clip, np.array([0, 0.5, 1]))
    assert (cuts.tolist(), seconds_at(clip, cuts).tolist()) == ([0, 8, 10], [0, 8, 16])


def test_generated_clips_are_seeded_and_move_as_their_boundaries_say():
    example = generate_dataset().examples[0]
    assert example.label == "wave-flap-squat-kick"
    depth = example.read().depth
    np.testing.assert_array_equal(depth, generate_dataset().examples[0].read().depth)
    figure = (depth > 0) & (depth < np.median(depth) - 500)
    head_row = (figure.sum(axis=2) > 2).argmax(axis=1)
    crouching = np.flatnonzero(head_row > head_row[-1] + 1)
    assert (crouching[0], crouching[-1] + 1) == example.boundaries[1:]
