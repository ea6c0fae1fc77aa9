"""A user's function of frames under the preset `auto`, and the frames that it is given."""

import pickle

import numpy as np
import pytest

import lcnn_jax
from lcnn_jax import ChainConfig, RunError, SettingError, StepEncoder
from lcnn_jax.data.store.building import build_dataset
from tests.helpers import toy_data

WEIGHTS = {"projection": np.random.default_rng(0).normal(size=(36 * 40, 12)).astype(np.float32)}


def project(weights, frames):
    return (frames == 2000).reshape(len(frames), -1) @ weights["projection"]


def test_it_learns_and_is_loaded_only_with_the_same_weights(tmp_path):
    encoder, run = StepEncoder(project, "depth", WEIGHTS), tmp_path / "run"
    small = {"epochs": 50, "num_parts": 2, "feature_size": 32}
    trained = lcnn_jax.train(toy_data.dataset(), run, encoder=encoder, **small)
    assert trained.config.value_shape == (12,)
    assert lcnn_jax.evaluate(lcnn_jax.load(run, encoder=encoder), toy_data.dataset()).accuracy == 1

    other = StepEncoder(project, "depth", {"projection": -WEIGHTS["projection"]})
    for wrong in (None, other):
        with pytest.raises(RunError, match=r"encoder=StepEncoder\(.*project"):
            lcnn_jax.load(run, encoder=wrong)
    with pytest.raises(RunError, match="different command"):
        lcnn_jax.train(toy_data.dataset(), run, encoder=other, **small)


def frames_seen(clip):
    """Each frame of `counting` holds its own number."""
    encoder = StepEncoder(lambda frames: frames[:, 0, :1] - 1000.0, "depth")
    config = ChainConfig(num_classes=2, value_shape=(1,), encoder=encoder, frames_per_step=2)
    prepared = lcnn_jax.prepare(clip, config)
    return prepared[prepared[:, 0] > 0, 1]


def test_a_long_recording_has_a_frame_for_every_step(tmp_path):
    counting = np.arange(1000, 2500, dtype=np.uint16)[:, None, None] + np.zeros((8, 8), np.uint16)
    for label in "ab":
        np.save(tmp_path / f"{label}.npy", counting)
    (tmp_path / "clips.csv").write_text("depth,label,fps\na.npy,a,30\nb.npy,b,30")
    built = build_dataset("manifest/long", [str(tmp_path / "clips.csv")], data_dir=tmp_path)
    from_a_file = lcnn_jax.read_clip(depth=tmp_path / "a.npy", fps=30)
    middles = np.arange(1, 1500, 2)
    np.testing.assert_allclose(frames_seen(from_a_file), middles, atol=1)
    stretch = lcnn_jax.read_clip(depth=tmp_path / "a.npy", start_frame=600)
    np.testing.assert_allclose(frames_seen(stretch), middles[300:], atol=1)

    sent = pickle.dumps(from_a_file)
    for label in "ab":
        (tmp_path / f"{label}.npy").unlink()
    from_an_array = lcnn_jax.read_clip(depth=counting, fps=30)
    for clip in (from_an_array, built.examples[0].read(), pickle.loads(sent)):
        np.testing.assert_allclose(frames_seen(clip), middles, atol=2)


def test_a_wrong_number_of_rows_is_named(tmp_path):
    encoder = StepEncoder(lambda frames: np.ones((3, 5)), "depth")
    with pytest.raises(SettingError, match="a row for each of"):
        lcnn_jax.train(toy_data.dataset(), tmp_path / "run", encoder=encoder)
