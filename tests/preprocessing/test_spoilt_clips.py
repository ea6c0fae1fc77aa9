"""Lossy depth and bad exposure are mended; what cannot be is named."""

import json

import numpy as np
import pytest
import scipy.io

import lcnn_jax
from lcnn_jax import ModelConfig, read_clip
from lcnn_jax.command.main import main
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.preprocessing.doubts import doubts
from tests.helpers import toy_data
from tests.helpers.recordings import person, write_frames, write_video
from tests.stored.scenes import room


def distance(clip, clean, channel, version=2):
    config = ModelConfig.lite(2, channels=(channel,), preprocessing_version=version)
    return np.abs(lcnn_jax.prepare(clip, config) - lcnn_jax.prepare(clean, config)).mean()


def in_eight_bits(depth):
    return np.rint(depth * (255 / 4500)).astype(np.uint8)


def lossy_files(depth, folder):
    yield write_video(folder / "depth.mp4", in_eight_bits(depth), "libx264")
    yield write_frames(folder / "frames", in_eight_bits(depth), "{}.jpg")


def assert_mended(depth, folder):
    clean = read_clip(depth=depth)
    for clip in (read_clip(depth=path) for path in lossy_files(depth, folder)):
        assert distance(clip, clean, "depth") < 0.02 < distance(clip, clean, "depth", 1) / 2
        assert not doubts(clip, ["depth"])


def test_lossy_depth_is_prepared_like_its_clean_twin(tmp_path):
    assert_mended(np.roll(person(), (3, 3), (1, 2)), tmp_path)


def test_a_lossy_long_recording_moves_only_when_its_clean_twin_does(toy_run, tmp_path):
    depth = np.pad(np.roll(person(), (3, 3), (1, 2)), ((40, 40), (0, 0), (0, 0)), "edge")
    depth = depth * np.random.default_rng(0).uniform(0.995, 1.005, depth.shape)
    (clean,) = lcnn_jax.timeline(toy_run, depth=depth, window=24)
    for path in lossy_files(depth, tmp_path):
        found = lcnn_jax.timeline(toy_run, depth=path, window=24)
        assert not found.motion[:30].any() and not found.motion[70:].any()
        assert [each.label for each in found] == [clean.label]


@pytest.fixture
def real_depth(real_data):
    return np.moveaxis(
        scipy.io.loadmat(real_data / "utd-mhad/Depth/a1_s1_t1_depth.mat")["d_depth"], 2, 0
    )


def test_real_lossy_depth_is_prepared_like_its_clean_twin(real_depth, tmp_path):
    assert_mended(real_depth, tmp_path)


def test_clean_clips_are_prepared_as_by_version_1_even_with_something_very_near():
    rgb, depth = room(20, 60, 80)
    depth[:, 40:50, 10:20] = np.arange(300, 310)
    config = ModelConfig.lite(2)
    first = ModelConfig.lite(2, preprocessing_version=1)
    for clip in (
        read_clip(rgb[:, 8:], depth[:, 8:]),
        read_clip(rgb[:, 8:], in_eight_bits(depth[:, 8:])),
    ):
        np.testing.assert_array_equal(lcnn_jax.prepare(clip, config), lcnn_jax.prepare(clip, first))


def small_figure():
    """In the middle of a wider scene, so that a spoilt crop shows."""
    rgb = generate_dataset().examples[0].read().rgb
    scene = np.pad(rgb[0], ((24, 24), (32, 32), (0, 0)), "symmetric")[None].repeat(len(rgb), 0)
    scene[:, 24:-24, 32:-32] = rgb
    return scene


@pytest.mark.parametrize("gains", [{0: 0}, {0: 0.03, 1: 0.25, 2: 0.8}, {-1: 0, 21: 0}])
def test_badly_exposed_frames_do_not_spoil_the_crop(gains):
    spoilt = small_figure()
    for frame, gain in gains.items():
        spoilt[frame] = (spoilt[frame] * float(gain)).clip(0, 255)
    clip, clean = read_clip(spoilt), read_clip(small_figure())
    assert distance(clip, clean, "colour") < 0.02 < distance(clip, clean, "colour", 1) / 2


def test_a_burnt_in_clock_does_not_widen_the_crop():
    stamped = small_figure()
    stamped[:, 2:8, 4:24] = 255 * np.random.default_rng(0).integers(0, 2, (len(stamped), 6, 20, 1))
    clip, clean = read_clip(stamped), read_clip(small_figure())
    assert distance(clip, clean, "colour") < 0.01 < distance(clip, clean, "colour", 1) / 2


def test_a_long_darkness_is_kept_since_it_may_be_the_point():
    rgb = small_figure()
    rgb[: len(rgb) // 3] //= 8
    video = lcnn_jax.prepare(read_clip(rgb), ModelConfig.lite(2, channels=("colour",)))
    assert video[0].mean() < video[-1].mean() / 4


BLOCK = toy_data.sliding_block("down", 40)
DOUBTFUL = {
    "inverted": 5000 - np.concatenate([BLOCK, np.full_like(BLOCK, 3000)]),
    "saturated": np.where(BLOCK < 2500, BLOCK, 0).clip(0, 255).astype(np.uint8),
    "wrong order": BLOCK[..., ::5],
}


@pytest.mark.parametrize(("cause", "depth"), DOUBTFUL.items())
def test_check_and_predict_name_what_cannot_be_put_right(cause, depth, toy_run, tmp_path, capsys):
    manifest = toy_data.write_manifest(tmp_path)
    np.save(tmp_path / "down7.npy", depth)
    (problem,) = lcnn_jax.check(manifest).problems
    assert problem.kind == "doubtful" and cause in problem.message
    assert main(["predict", str(toy_run), str(manifest), "--json"]) == 0
    out, err = capsys.readouterr()
    assert {each["id"]: each["warnings"] for each in json.loads(out) if "warnings" in each} == {
        "down7.npy": [problem.message]
    }
    assert problem.message in err and "down7.npy" in problem.message


def test_real_depth_is_doubted_only_when_spoilt(real_data, real_depth, tmp_path):
    def causes(depth):
        return " ".join(doubts(read_clip(depth=depth), ["depth"]))

    assert not causes(real_depth)
    assert "inverted" in causes(np.where(real_depth, 255 - in_eight_bits(real_depth), 0))
    assert "too few levels" in causes(write_video(tmp_path / "a.mp4", real_depth, "libx264"))
    room_depth = read_clip(depth=real_data / "ur-fall/fall-01-depth.mp4").depth
    assert not causes(room_depth)
    assert "inverted" in causes(np.where(room_depth > 30, 270 - room_depth, 0))
