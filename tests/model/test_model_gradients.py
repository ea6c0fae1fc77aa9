"""Gradients of the shared computation, against `lax.conv` on each segmentation."""

from functools import cache

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.model.enumerated.network import forward
from tests.helpers import reference
from tests.helpers.float64 import in_float64
from tests.helpers.model_cases import ODD, PAPER, random_params, random_videos

CLIPS = 2
NAMES = ["one part, one channel", "three parts that repeat frames", "pools wider than the kernels"]


@cache
def gradient_functions(config, rows, argnums=(0, 1)):
    """Gradients of a weighted sum of the scores under these segmentations, in three forms.

    Each takes the weights, the videos and the weighting; the third also takes the boundaries.
    """
    segmentations = lcnn_jax.segmentations(config)[list(rows)]

    def gradient_of(scores_of):
        def total(params, videos, weighting, *boundaries):
            return (weighting * scores_of(params, videos, *boundaries)).sum()

        return jax.jit(jax.grad(total, argnums))

    return (
        gradient_of(lambda p, v: reference.plain_scores(p, v, segmentations, config)),
        gradient_of(lambda p, v: lcnn_jax.score_segmentations(p, v, config)[:, list(rows)]),
        gradient_of(lambda p, v, chosen: forward(p, v, config, boundaries=chosen).scores),
    )


def ours_and_plain(path, config, videos):
    params, segmentations = random_params(config), lcnn_jax.segmentations(config)
    count = len(segmentations)
    plain, search, chosen = gradient_functions(config, range(count))
    weighting = np.random.default_rng(1).normal(size=(CLIPS, count, config.num_classes))
    if path == "search":
        return search(params, videos, weighting), plain(params, videos, weighting)
    picks = [0, count - 1]
    weighting *= np.eye(count)[picks, :, None]
    ours = chosen(params, videos, weighting.sum(axis=1, keepdims=True), segmentations[picks])
    return ours, plain(params, videos, weighting)


def with_flat_background(videos):
    """Most pooling blocks then hold equal values, as they do where depth is missing."""
    _, frames, height, width, _ = videos.shape
    figure = np.zeros((frames, height, width, 1), bool)
    for frame in range(frames):
        left = frame % (width // 2)
        figure[frame, : height // 4, left : left + width // 4] = True
    return np.where(figure, videos, np.float32([0, 0.5]).reshape(CLIPS, 1, 1, 1, 1))


def assert_close(ours, expected, tolerance):
    def compare(path, found, wanted):
        error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
        assert error < tolerance, jax.tree_util.keystr(path)

    jax.tree.map_with_path(compare, *jax.device_get((ours, expected)))


@pytest.mark.parametrize("path", ["search", "chosen"])
@pytest.mark.parametrize("config", [ODD[name] for name in NAMES], ids=NAMES)
class TestOddSettings:
    def test_gradients_of_weights_and_pixels(self, config, path):
        assert_close(*ours_and_plain(path, config, random_videos(config, CLIPS)), tolerance=1e-4)

    def test_a_tie_is_counted_once(self, config, path):
        videos = with_flat_background(random_videos(config, CLIPS))
        # Any of the tied pixels may take the gradient, so only the weights' is unique.
        (ours, _), (expected, _) = ours_and_plain(path, config, videos)
        assert_close(ours, expected, tolerance=1e-4)


def test_gradients_at_the_papers_settings():
    # In float64: among so many pooling blocks, float32 rounding would change some block's winner.
    params, videos = jax.tree.map(np.float64, (random_params(PAPER), random_videos(PAPER, CLIPS)))
    video = with_flat_background(videos)[:1]
    rows = (17, 18)  # they share two segments, and most frames of the others
    weighting = np.random.default_rng(1).normal(size=(1, len(rows), PAPER.num_classes))
    boundaries = lcnn_jax.segmentations(PAPER)[list(rows)]
    plain, search, chosen = gradient_functions(PAPER, rows, argnums=0)

    with in_float64():
        expected = plain(params, video, weighting)
        assert_close(search(params, video, weighting), expected, tolerance=1e-9)
        twice = video.repeat(len(rows), axis=0)
        assert_close(chosen(params, twice, weighting.swapaxes(0, 1), boundaries), expected, 1e-9)
