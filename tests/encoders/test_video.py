"""The `video` encoder: its tower against transformers', its flow, its box and its weights."""

import logging
import pickle

import huggingface_hub
import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax import DataError, RunError
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.encoders.video import encoder, motion, weights
from lcnn_jax.encoders.video.encoder import VideoEncoder
from lcnn_jax.encoders.video.tower import Tower
from lcnn_jax.reading.clip import key_positions
from tests.helpers import small_tower
from tests.helpers.small_tower import clip, sliding_patch, texture


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return small_tower.write_weights(tmp_path_factory.mktemp("tower"))


@pytest.fixture(scope="module")
def small(folder):
    return VideoEncoder(weights.take_in(folder))


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("LCNN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(weights, "_loaded", {})
    return tmp_path / "cache"


def test_the_tower_is_that_of_transformers():
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from experiments.benchmark.colour import peer_input, peer_tower

    try:
        file = weights.XCLIP.file(None)
    except DataError:
        pytest.skip("the Hugging Face hub cannot be reached")
    pictures, peer = (
        sliding_patch("down", 0, pan=3, size=(224, 224))[::2],
        peer_tower(torch.float32),
    )
    with torch.inference_mode():
        found = peer.vision_model(peer_input(pictures), output_hidden_states=True)
        theirs = peer.visual_projection(found.pooler_output), found.hidden_states[9][:, 1:]
    exact = jax.jit(Tower().apply)(weights.read_tower(file, np.float32), pictures)
    quick = jax.jit(Tower().apply)(weights.tower_weights(weights.HUB_HASH), pictures)
    for in_float32, in_bfloat16, expected in zip(
        exact, quick, map(np.asarray, theirs), strict=True
    ):
        np.testing.assert_allclose(in_float32, expected, atol=2e-3)
        assert np.linalg.norm(in_bfloat16 - expected) < 0.04 * np.linalg.norm(expected)


def test_a_pan_a_zoom_and_a_roll_are_taken_off():
    y, x = np.mgrid[:60, :80]
    own = np.zeros((60, 80, 2))
    own[10:40, 20:45] = (2, -1)
    camera = np.stack([3 + 0.02 * x - 0.03 * y, -1 + 0.03 * x + 0.02 * y], axis=-1)
    np.testing.assert_allclose(motion.without_the_camera(own + camera), own, atol=0.02)


def test_motion_tells_direction_whatever_the_place_the_scene_and_the_camera():
    def described(*what, **how):
        greys = motion.small_greys(sliding_patch(*what, **how))
        return motion.describe(greys, np.ones(15))[0].mean(axis=0, dtype=float)

    labels = ("down", "left", "right")
    known = np.stack([described(label, 0) for label in labels])
    for index, label in enumerate(labels):
        assert np.linalg.norm(known - described(label, 1, pan=-4), axis=1).argmin() == index


def test_the_box_closes_in_on_small_motion_only(small):
    def box(frames):
        corners = small.outlines(lcnn_jax.read_clip(frames), 8)[0, :, 0]
        return corners.min(axis=0), corners.max(axis=0)

    low, high = box(sliding_patch("right", 0, size=(240, 280)))
    assert (low < 0.1).all() and (high > 0.45).all() and (high < 0.9).all()
    np.testing.assert_allclose(box(sliding_patch("right", 0)[[0] * 9]), [(0, 0), (1, 1)])


@pytest.mark.parametrize("shape", [(1, 120, 160), (2, 2, 3), (5, 300, 9), (300, 24, 32)])
def test_any_clip_has_values_at_every_step(small, shape):
    frames = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for steps in (8, 50):
        blocks = small.encode(lcnn_jax.read_clip(frames), steps)
        assert [each.shape for each in blocks] == [(steps, *each.shape) for each in small.blocks]
        assert all(np.isfinite(each).all() for each in blocks)


def test_a_clip_is_encoded_once_whatever_its_steps(small, new_machine, folder, monkeypatch):
    weights.take_in(folder)
    first = small.encode(clip("down", 0), 16)
    monkeypatch.setattr(encoder, "_through_the_tower", None)
    monkeypatch.setattr(motion, "describe", None)
    jax.tree.map(np.testing.assert_array_equal, small.encode(clip("down", 0), 16), first)
    assert len(small.encode(clip("down", 0), 40)[0]) == 40
    with pytest.raises(TypeError):
        small.encode(clip("down", 1), 16)


@pytest.mark.parametrize("count", [20, 250])
def test_key_frames_stay_sharp_in_a_file_an_array_a_pickle_and_a_build(small, count, tmp_path):
    frames = np.stack([texture(0)[at // 4 :][:180, :240] for at in range(count)])
    np.save(tmp_path / "a.npy", frames)
    np.save(tmp_path / "b.npy", frames[:9])
    (tmp_path / "clips.csv").write_text("rgb,label\na.npy,a\nb.npy,b")
    built = build_dataset("manifest/sharp", [str(tmp_path / "clips.csv")], data_dir=tmp_path / "d")
    from_file = lcnn_jax.read_clip(tmp_path / "a.npy")
    others = (
        lcnn_jax.read_clip(frames),
        pickle.loads(pickle.dumps(from_file)),
        built.examples[0].read(),
    )
    for each in (from_file, *others):
        np.testing.assert_array_equal(list(each.key_frames()), frames[key_positions(count, None)])
        jax.tree.map(
            np.testing.assert_array_equal, small.encode(each, 9), small.encode(from_file, 9)
        )


def test_without_a_network_the_error_gives_the_choices_once(new_machine, monkeypatch, caplog):
    def refuse(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    choices = r"^microsoft/xclip.*no route.*--pretrained.*--channels depth.*--encoder pixels"
    with caplog.at_level(logging.INFO), pytest.raises(RunError, match=choices):
        lcnn_jax.train(small_tower.dataset(), new_machine.with_name("run"))
    assert "786 MB" in caplog.text


def test_weights_are_known_by_their_hash(small, folder, new_machine, tmp_path):
    with pytest.raises(RunError, match="not on this machine: give that folder as --pretrained"):
        weights.tower_weights(small.weights)
    with pytest.raises(DataError, match="holds other weights"):
        weights.take_in(small_tower.write_weights(tmp_path / "other", seed=1), small.weights)
    weights.take_in(folder, small.weights)
    given = weights._loaded.pop(small.weights)
    jax.tree.map(np.testing.assert_array_equal, weights.tower_weights(small.weights), given)

    weights._loaded.clear()
    (kept,) = (new_machine / "weights").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1] + b"?")
    with pytest.raises(RunError, match="give that folder"):
        weights.tower_weights(small.weights)
