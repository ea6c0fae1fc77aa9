"""Dropout in both places, seen through layers that pass their inputs on unchanged."""

import jax
import numpy as np
import pytest

import lcnn_jax
from tests.helpers.model_cases import MeanFrame, own_config, random_params, random_videos

SIZE = 64
RATE = 0.6


def dropped_values(place, rate=RATE, **mode):
    """What dropout leaves at `place`, as `[clips, segmentations, values]`."""
    config = own_config(SIZE, subnetwork=MeanFrame(SIZE // 2), dropout=rate, dropout_place=place)
    identity = {"kernel": np.eye(SIZE, dtype=np.float32), "bias": np.zeros(SIZE, np.float32)}
    weights = random_params(config)["params"] | {
        "fully_connected": identity | {"kernel": identity["kernel"].reshape(2, -1, SIZE)},
        "classifier": identity,
    }
    videos = random_videos(config, 32) / 4
    scores = np.asarray(lcnn_jax.score_segmentations({"params": weights}, videos, config, **mode))
    return np.arctanh(scores) if place == "inputs" else scores


@pytest.mark.parametrize("place", ["inputs", "outputs"])
class TestEachPlace:
    def test_drops_its_share_and_scales_up_the_rest(self, place):
        clean = dropped_values(place)
        noisy = dropped_values(place, train=True, key=jax.random.key(0))

        kept = noisy != 0
        assert (clean != 0).all()
        assert kept.mean() == pytest.approx(1 - RATE, abs=0.04)
        np.testing.assert_allclose(noisy[kept], clean[kept] / (1 - RATE), atol=1e-4)

    def test_a_clip_has_one_mask_for_all_its_segmentations(self, place):
        kept = dropped_values(place, train=True, key=jax.random.key(0)) != 0

        assert kept.shape[1] > 1
        assert (kept == kept[:, :1]).all()
        assert len(np.unique(kept[:, 0], axis=0)) == len(kept)
        first_part, second_part = np.split(kept, 2, axis=-1)
        assert (first_part != second_part).any()

    def test_the_key_alone_decides_the_mask(self, place):
        first, again, other = (
            dropped_values(place, train=True, key=jax.random.key(seed)) for seed in (0, 0, 1)
        )
        np.testing.assert_array_equal(first, again)
        assert ((first == 0) != (other == 0)).any()


def test_a_rate_of_zero_makes_training_mode_the_same_as_inference():
    training = dropped_values("outputs", rate=0.0, train=True, key=jax.random.key(0))
    np.testing.assert_allclose(training, dropped_values("outputs"), atol=1e-6)


def test_training_mode_needs_a_key():
    with pytest.raises(ValueError, match="needs a random key"):
        dropped_values("outputs", train=True)
