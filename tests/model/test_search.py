"""The latent search: Eq. 16 and Eq. 12, under JAX's transformations, on any sub-network."""

from itertools import pairwise

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.errors import DataError
from lcnn_jax.model.enumerated.network import forward
from tests.helpers import reference
from tests.helpers.model_cases import SMALL, own_config, random_params, random_videos

OWN = own_config(num_classes=5, num_parts=3)
LITE = lcnn_jax.ModelConfig.lite(3, frame_size=(16, 16), num_parts=2, num_anchors=9)


def own_network_by_hand(params, videos):
    """`MeanFrame`'s features and scores, one segmentation at a time."""
    encoder = params["params"]["subnetwork"]["encoder"]
    frames = np.float64(videos).reshape(*videos.shape[:2], -1) @ encoder["kernel"] + encoder["bias"]
    joined = [
        np.hstack([frames[:, reference.frames_between(*ends, 9)].mean(1) for ends in pairwise(row)])
        for row in lcnn_jax.segmentations(OWN)
    ]
    return reference.head(params["params"], np.stack(joined, axis=1), np.tanh)


@pytest.fixture(scope="module")
def own():
    params, videos = random_params(OWN), random_videos(OWN, 24)
    return params, videos, *own_network_by_hand(params, videos)


@pytest.fixture(scope="module")
def small():
    return random_params(SMALL), random_videos(SMALL, 3)


def test_a_users_subnetwork_is_scored_on_every_segmentation(own):
    params, videos, _, scores = own
    np.testing.assert_allclose(lcnn_jax.score_segmentations(params, videos, OWN), scores, atol=1e-5)


def test_a_users_subnetwork_is_scored_on_chosen_segmentations(own):
    params, videos, _, scores = own
    clips = np.arange(len(videos))
    picks = clips % scores.shape[1]
    chosen = jax.jit(forward, static_argnums=2)(
        params, videos, OWN, boundaries=lcnn_jax.segmentations(OWN)[picks]
    )
    np.testing.assert_allclose(chosen.scores[:, 0], scores[clips, picks], atol=1e-5)


def test_infer_finds_the_joint_best_label_and_segmentation(own):
    params, videos, features, scores = own
    best, labels = np.unravel_index(scores.reshape(len(videos), -1).argmax(1), scores.shape[1:])
    assert len(set(best)) > 1
    assert (labels != scores.mean(axis=1).argmax(axis=1)).any(), "averaging must not also pass"

    found = lcnn_jax.infer(params, videos, OWN)

    np.testing.assert_array_equal(found.labels, labels)
    np.testing.assert_array_equal(found.boundaries, lcnn_jax.segmentations(OWN)[best])
    np.testing.assert_allclose(found.scores, scores.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(found.features, features[np.arange(len(videos)), best], atol=1e-5)


def test_with_known_labels_infer_finds_each_labels_best_segmentation(own):
    params, videos, features, scores = own
    clips = np.arange(len(videos))
    labels = clips % OWN.num_classes
    best = scores[clips, :, labels].argmax(axis=1)

    found = lcnn_jax.infer(params, videos, OWN, labels=labels)

    np.testing.assert_array_equal(found.labels, labels)
    np.testing.assert_array_equal(found.boundaries, lcnn_jax.segmentations(OWN)[best])
    np.testing.assert_allclose(found.features, features[clips, best], atol=1e-5)


@pytest.mark.parametrize("config", [SMALL, LITE], ids=["paper", "lite"])
def test_a_clips_scores_do_not_depend_on_its_neighbours_or_its_place(config):
    params, videos = random_params(config), random_videos(config, 3)
    among_others = np.stack([np.full_like(videos[0], np.nan), 100 * videos[1], videos[0]])

    scores = lcnn_jax.score_segmentations(params, videos, config)
    moved = lcnn_jax.score_segmentations(params, among_others, config)

    np.testing.assert_allclose(moved[2], scores[0], atol=1e-5, equal_nan=False)
    assert not np.allclose(scores[1], scores[0], atol=1e-5)


def test_the_search_maps_over_models_and_clips_inside_a_callers_jit(small):
    params, videos = small
    models = [params, jax.tree.map(np.negative, params)]
    batches = np.stack([videos, videos[::-1]])

    def scores_of(params, videos):
        return lcnn_jax.score_segmentations(params, videos, SMALL)

    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
    mapped = jax.jit(jax.vmap(scores_of))(stacked, batches)

    np.testing.assert_allclose(mapped, list(map(scores_of, models, batches)), atol=1e-5)


def test_the_accelerators_way_through_a_large_batch_gives_the_same_scores(small, monkeypatch):
    params, videos = small
    expected = lcnn_jax.score_segmentations(params, videos, SMALL)
    order = np.random.default_rng(0).integers(len(videos), size=131)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, default, **_: default(*args))

    scores = jax.jit(lambda videos: forward(params, videos, SMALL).scores)(videos[order])

    np.testing.assert_allclose(scores, np.asarray(expected)[order], atol=1e-5)


def test_the_gradient_of_infer_is_that_of_the_winning_segmentation(own):
    params, videos, features, scores = own

    def first_class(params):
        return lcnn_jax.infer(params, videos, OWN).scores[:, 0].sum()

    gradient = jax.jit(jax.grad(first_class))(params)["params"]["classifier"]["kernel"]

    winners = features[np.arange(len(videos)), scores[:, :, 0].argmax(axis=1)]
    np.testing.assert_allclose(gradient[:, 0], winners.sum(axis=0), atol=1e-4)
    np.testing.assert_array_equal(gradient[:, 1:], 0)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda videos: videos[0], r"shape \(batch, 16, 17, 20, 2\)"),
        (lambda videos: videos[:, 1:], r"not \(3, 15, 17, 20, 2\)"),
        (lambda videos: videos.swapaxes(2, 3), "must have the shape"),
        (lambda videos: videos[..., :1], "must have the shape"),
        (lambda videos: (videos > 0).astype(np.uint8), "must be floats"),
    ],
)
def test_videos_that_were_not_prepared_are_refused(small, spoil, reason):
    params, videos = small
    with pytest.raises(DataError, match=reason):
        lcnn_jax.infer(params, spoil(videos), SMALL)
