"""The `paper` network's sizes and scores, against the paper's equations in float64."""

import math

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.model.enumerated.network import forward
from tests.helpers import reference
from tests.helpers.model_cases import ODD, PAPER, SMALL, param_shapes, random_params, random_videos


def test_the_papers_layers_have_the_papers_sizes():
    shapes = jax.tree.map(lambda leaf: leaf.shape, param_shapes(PAPER))
    assert shapes == {
        "params": {
            "subnetwork": {
                "conv1": {"kernel": (4, 1, 3, 7, 9, 2, 7), "bias": (4, 1, 7)},
                "conv2": {"kernel": (4, 7, 3, 7, 7, 1, 5), "bias": (4, 7, 5)},
                "conv3": {"kernel": (4, 35, 4, 6, 4), "bias": (4, 35, 4)},
            },
            "fully_connected": {"kernel": (4, 700, 64), "bias": (64,)},
            "classifier": {"kernel": (64, 10), "bias": (10,)},
        }
    }
    assert math.prod(shapes["params"]["fully_connected"]["kernel"]) == 179_200


def test_all_115_scores_agree_with_float64_at_the_papers_settings():
    params, videos = random_params(PAPER), random_videos(PAPER, 1)
    segmentations = reference.all_segmentations(29, 4, 5, 9)
    _, expected = reference.float64_forward(params, videos[0], segmentations, PAPER)

    scores = lcnn_jax.score_segmentations(params, videos, PAPER)

    assert scores.shape == (1, 115, 10)
    np.testing.assert_allclose(scores[0], expected, rtol=0, atol=1e-4)
    gaps = np.abs(expected[:, None] - expected).max(axis=-1) + np.eye(115)
    assert gaps.min() > 1e-3, "the tolerance must tell any two segmentations apart"


@pytest.mark.parametrize("config", ODD.values(), ids=ODD)
def test_scores_agree_with_float64_at_odd_settings(config):
    params, videos = random_params(config), random_videos(config, 3)
    segmentations = lcnn_jax.segmentations(config)
    expected = [reference.float64_forward(params, v, segmentations, config)[1] for v in videos]

    scores = lcnn_jax.score_segmentations(params, videos, config)

    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)
    assert scores.shape == np.shape(expected)


def test_each_clip_can_take_its_own_boundaries_even_outside_the_search():
    params, videos = random_params(SMALL), random_videos(SMALL, 3)
    boundaries = np.array([[0, 1, 2, 8], [0, 3, 6, 8], [0, 6, 7, 8]])

    features, scores, *_ = jax.jit(forward, static_argnums=2)(
        params, videos, SMALL, boundaries=boundaries
    )

    for clip, video in enumerate(videos):
        expected = reference.float64_forward(params, video, boundaries[clip, None], SMALL)
        np.testing.assert_allclose(features[clip], expected[0], rtol=0, atol=1e-4)
        np.testing.assert_allclose(scores[clip], expected[1], rtol=0, atol=1e-4)


def test_init_depends_on_its_key_and_gives_each_part_its_own_weights():
    first, again, other = (lcnn_jax.init(jax.random.key(seed), SMALL) for seed in (0, 0, 1))

    jax.tree.map(np.testing.assert_array_equal, first, again)
    for name, layer in first["params"]["subnetwork"].items():
        assert not np.allclose(layer["kernel"], other["params"]["subnetwork"][name]["kernel"])
        assert not np.allclose(layer["kernel"][0], layer["kernel"][1])
