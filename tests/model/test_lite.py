import itertools
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from scipy import signal, special

import lcnn_jax
from lcnn_jax.encoders.frame_convolution import FrameConvolution
from lcnn_jax.encoders.lite import LiteNetwork, _profiles
from lcnn_jax.errors import SettingError
from lcnn_jax.model.enumerated.alignment import Alignment, alignment_loss
from lcnn_jax.model.enumerated.augment import augment
from lcnn_jax.model.enumerated.network import forward
from lcnn_jax.training.transfer import transfer
from tests.helpers import toy_data

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
SMALL = {
    "subnetwork": LiteNetwork(size=24, dilations=(1,), widths=(12, 12), profile_widths=(4,)),
    "frame_size": (24, 24),
    "num_anchors": 7,
    "num_parts": 2,
    "feature_size": 32,
}
CONFIG = lcnn_jax.ModelConfig.lite(3, **SMALL)


@jax.default_matmul_precision("highest")
def test_the_frame_convolution_is_a_strided_correlation_with_repeated_edges():
    maps, layer = RANDOM.normal(size=(2, 9, 10, 3)).astype(np.float32), FrameConvolution(4, 6, 4)
    variables = layer.init(KEY, [maps], False)
    padded = np.pad(maps, ((0, 0), (1, 4), (1, 3), (0, 0)), mode="edge")
    expected = [
        signal.correlate(padded, np.asarray(kernel)[..., None], "valid")[0, ::4, ::4]
        for kernel in variables["params"]["kernel"]
    ]
    np.testing.assert_allclose(
        layer.apply(variables, [maps], False), np.maximum(expected, 0), atol=1e-4
    )


def test_a_point_appears_at_its_depth_from_the_side_and_from_above():
    closeness = np.zeros((8, 12, 1, 1), np.float32)
    closeness[2, 10] = 12 / 16
    views = {
        name: np.argwhere(view[..., 0, 0]).tolist() for name, view in _profiles(closeness).items()
    }
    assert views == {"side": [[1, 9]], "top": [[5, 9]]}


@jax.default_matmul_precision("highest")
def test_alignment_is_the_mean_log_probability_of_each_intervals_phase():
    intervals = RANDOM.normal(size=(1, 18, 5)).astype(np.float32)
    boundaries = np.array([[0, 6, 18], [0, 12, 18]])
    segments = [boundaries[None, :, :2], boundaries[None, :, 1:]]
    kernel = RANDOM.normal(size=(5, 12 * 3)).astype(np.float32)
    variables = {"params": {"Dense_0": {"kernel": kernel, "bias": np.zeros(36, np.float32)}}}
    found = Alignment(3).apply(variables, intervals, segments, np.array([[0, 0], [1, 1]]))

    logs = special.log_softmax((intervals[0] @ kernel).reshape(18, 12, 3), axis=1)
    states = [np.repeat(range(12), np.repeat(np.diff(row) // 6, 6)) for row in boundaries]
    np.testing.assert_allclose(
        found[0], [logs[range(18), s].mean(axis=0) for s in states], atol=1e-5
    )


def test_the_alignment_loss_weighs_segmentations_by_their_posterior():
    boundaries, alignment = np.array([[0, 5, 10], [0, 2, 10]]), np.array([[-2.0, -1.0]])
    gradient = jax.grad(lambda values: alignment_loss(values, boundaries).sum())(alignment)
    weights = np.array([25.0, 16.0]) ** 4 * np.exp(0.3 * 10 * alignment[0])
    np.testing.assert_allclose(-gradient[0], weights / weights.sum(), rtol=1e-5)


def test_the_search_agrees_with_each_segmentation_alone():
    params = lcnn_jax.init(KEY, CONFIG)
    params["params"]["alignment"] = jax.tree.map(
        lambda zeros: RANDOM.normal(size=zeros.shape), params["params"]["alignment"]
    )
    boundaries = lcnn_jax.segmentations(CONFIG)
    video = RANDOM.random((1, *CONFIG.input_shape), np.float32)
    alone = jax.jit(partial(forward, config=CONFIG))(
        params, video.repeat(len(boundaries), axis=0), boundaries=boundaries
    )
    misfit = alone.alignment.max(axis=0) - alone.alignment
    assert misfit.max() > 0.01
    expected = (alone.scores - CONFIG.alignment_weight * misfit)[:, 0]
    np.testing.assert_allclose(
        lcnn_jax.score_segmentations(params, video, CONFIG)[0], expected, atol=1e-4
    )


def test_every_cut_can_be_searched():
    every = lcnn_jax.segmentations(lcnn_jax.ModelConfig.lite(2, segment_lengths=(1, 29)))
    assert every[:, 1:-1].tolist() == [list(c) for c in itertools.combinations(range(1, 29), 3)]


@pytest.mark.parametrize("preset", ["lite", "paper"])
def test_any_number_of_parts_works_or_is_told_what_would(preset):
    make, refused = getattr(lcnn_jax.ModelConfig, preset), []
    for parts in range(1, 30):
        try:
            make(2, num_parts=parts)
        except SettingError as error:
            assert "num_anchors a little above a multiple of num_parts" in str(error)
            assert make(2, num_parts=parts, num_anchors=2 * parts + 2).num_parts == parts
            refused.append(parts)
    assert refused == [18, 19, 20, 21, 22, 23]
    assert make(3, num_anchors=129, num_parts=8).num_parts == 8


def test_segments_must_divide_into_thirds():
    with pytest.raises(SettingError, match="multiple of 3"):
        lcnn_jax.ModelConfig.lite(2, frames_per_part=8)


def test_augmentation_is_seeded_and_keeps_left_right_and_the_order_of_time():
    videos = np.zeros((32, *CONFIG.input_shape), np.float32)
    videos[:, :6, 8:16, 3:9] = videos[:, 6:, 8:16, 15:21] = 0.7
    change = jax.jit(partial(augment, spec=CONFIG.input))
    changed = np.asarray(change(KEY, videos))
    np.testing.assert_array_equal(changed, change(KEY, videos))
    assert not np.allclose(changed, change(jax.random.key(1), videos))
    assert not np.allclose(changed[0], changed[1])
    left, right = (half.sum(axis=(2, 3)) for half in np.split(changed, 2, axis=3))
    assert (left[:, 0] > 3 * right[:, 0]).all() and (right[:, -1] > 3 * left[:, -1]).all()


def test_depth_starts_from_a_grey_runs_encoder():
    old, new = replace(CONFIG, channels=("grey",)), replace(CONFIG, channels=("depth",))
    trained, fresh = (jax.eval_shape(partial(lcnn_jax.init, KEY, config)) for config in (old, new))
    started = transfer(trained, old, fresh, new)
    for collection in ("params", "batch_stats"):
        layers = started[collection]["subnetwork"]
        assert layers["depth_conv0"] is trained[collection]["subnetwork"]["grey_conv0"]
        assert layers["time0_norm"] is trained[collection]["subnetwork"]["time0_norm"]
        assert layers["side_conv0"] is fresh[collection]["subnetwork"]["side_conv0"]


def test_a_generated_task_that_needs_colour_and_depth_is_learnt(tmp_path):
    """Colour shows only the hue and depth only the direction, in pictures that do not align."""

    def clip(hue, direction, seed):
        shape = toy_data.sliding_block("right", seed)[:, ::-1, :30] < 2500
        rgb = np.where(shape[..., None], (200, 40, 40) if hue == "red" else (40, 40, 200), 128)
        return lcnn_jax.read_clip(rgb.astype(np.uint8), toy_data.sliding_block(direction, seed))

    examples = tuple(
        lcnn_jax.Example(
            f"{hue}{direction}{seed}",
            f"{hue} {direction}",
            partial(clip, hue, direction, seed),
            split="train" if seed < 4 else "test",
        )
        for hue, direction, seed in itertools.product(("red", "blue"), ("down", "right"), range(8))
    )
    data = lcnn_jax.Dataset("fusion", tuple(sorted({e.label for e in examples})), examples, True)
    model = lcnn_jax.train(data, tmp_path, epochs=80, network_rate=0.01, **SMALL)
    held_out = [each for each in examples if each.split == "test"]
    answers = model.predict([each.read() for each in held_out])
    right = [answer.label == each.label for answer, each in zip(answers, held_out, strict=True)]
    assert np.mean(right) > 0.9  # either stream alone allows 0.5
