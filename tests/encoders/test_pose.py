"""The shipped weights, against drawn people's true joints and against Kinect's."""

import numpy as np
import pytest

from experiments.joint_errors import offsets
from experiments.pose_training.plain_room import CAMERA, frame, standing
from lcnn_jax import ChainConfig, prepare, read_clip
from lcnn_jax.encoders.pose.detection import detect
from lcnn_jax.encoders.pose.encoder import PoseEncoder, RecentDetections
from lcnn_jax.encoders.pose.weights import SHIPPED, load_weights
from lcnn_jax.preprocessing.inputs import warnings_for
from tests.helpers.drawn_people import clip


def joints(depth):
    return PoseEncoder().encode(read_clip(depth=depth), len(depth))[0]


def test_the_weights_are_small():
    assert SHIPPED.stat().st_size < 5e6


def test_joints_lie_near_the_true_ones_anywhere_in_the_frame():
    places = np.linspace(-1.1, 1.1, len(standing()))
    found = detect(load_weights(), np.stack([*map(frame, standing(), places)]))
    sure = found.confidences > 0.6
    assert set(found.frames[sure]) == set(range(len(places)))
    true = CAMERA.project(
        np.array([each.joints for each in standing()]) + places[:, None, None] * (1, 0, 0)
    )
    ours, true = found.places[sure], true[found.frames[sure]]
    assert np.linalg.norm(ours[..., :2] - true[..., :2], axis=-1).mean() < 3  # pixels
    assert np.abs(np.exp(ours[..., 2]) / 1000 - true[..., 2]).mean() < 0.05  # metres


@pytest.mark.parametrize("count", [1, 9, 70])
def test_each_frame_gets_its_own_joints_however_many_there_are(count):
    frames = np.stack([frame(standing()[at], 0.3 * at - 1) for at in range(7)])
    alone = np.concatenate([detect(load_weights(), each[None]).places for each in frames])
    found = detect(load_weights(), frames[np.arange(count) % 7])
    assert len(found.frames) >= count
    np.testing.assert_allclose(found.places, np.resize(alone, found.places.shape), atol=1e-3)


def test_the_unit_and_the_frame_size_make_no_difference():
    depth = clip("left", 0).depth
    np.testing.assert_allclose(joints(depth / np.float32(1000)), joints(depth), atol=1e-3)
    assert np.abs(joints(depth[:, 1::2, 1::2]) - joints(depth)).mean() < 0.02


def test_travel_through_the_room_is_kept():
    walk = joints(np.stack([frame(standing()[2], x) for x in np.linspace(-1, 1, 12)]))
    assert (walk[-1] - walk[0]).mean(axis=0) * 3.2 == pytest.approx((2, 0, 0), abs=0.1)


def test_a_second_person_lies_beside_the_first_or_is_missing():
    left, right = frame(standing()[2], -0.6), frame(standing()[3], 0.5)
    both, alone = (
        PoseEncoder(people=2)
        .encode(read_clip(depth=np.stack([each] * 4)), 4)[0]
        .reshape(4, 2, -1, 3)
        for each in (np.minimum(left, right), left)
    )
    assert both[..., 0].mean(axis=(0, 2)) * 3.2 == pytest.approx((-0.6, 0.5), abs=0.15)
    assert np.isfinite(alone[:, 0]).all() and np.isnan(alone[:, 1]).all()


def test_an_empty_room_says_so():
    config = ChainConfig(num_classes=2, encoder="pose")
    empty = read_clip(depth=np.stack([frame(standing()[0], 50)] * 10))
    for each, count in ((empty, 1), (clip("left", 0), 0)):
        warnings = warnings_for(each, config.input, prepare(each, config))
        assert sum("nobody was found" in text for text in warnings) == count


@pytest.mark.parametrize("name", ["a1_s1_t1", "a7_s3_t1", "a17_s5_t1", "a27_s7_t1"])
def test_real_joints_lie_near_kinects(name, real_data):
    depth = read_clip(depth=real_data / f"utd-mhad/Depth/{name}_depth.mat")
    apart = offsets(depth, np.load(real_data / "utd-mhad/skeletons.npz")[name])
    assert np.linalg.norm(apart, axis=-1).mean() < 0.15


def test_a_sliding_window_finds_what_each_window_alone_would():
    frames = np.stack([frame(standing()[0], x) for x in (0, 0.2, 50, 0.4, 0.4, 0.6)])
    recent = RecentDetections()
    for window in (frames[:3], frames[1:5], frames[2:]):
        for ours, alone in zip(recent(window), detect(load_weights(), window), strict=True):
            np.testing.assert_allclose(ours, alone, atol=1e-4)
