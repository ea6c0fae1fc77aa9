"""Checks that `test_scale_out` runs in a process with four CPU devices."""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import lcnn_jax
from lcnn_jax.model.inference import infer_and_summarise
from lcnn_jax.runs.trained import Model
from lcnn_jax.support.sharding import Sharding
from lcnn_jax.training.prepared import prepared_clips
from lcnn_jax.training.presets import resolve_preset
from lcnn_jax.training.step import Batch, initial_state, train_step
from tests.helpers import toy_data
from tests.helpers.model_cases import MeanFrame, param_shapes

RANDOM = np.random.default_rng(0)
# Adam would magnify the rounding of gradients that are nearly zero.
LEARNING = {"optimizer": "sgd", "schedule": "constant", "hinge_weight": 10.0}


def random_params(config):
    def draw(shape):
        low = 0.5 if len(shape.shape) == 1 else -0.1  # a variance is positive
        return RANDOM.uniform(low, low + 0.2, shape.shape).astype(np.float32)

    return jax.tree.map(draw, param_shapes(config))


def assert_close(found, wanted, tolerance=1e-5):
    for (path, ours), theirs in zip(
        jax.tree.leaves_with_path(found), jax.tree.leaves(wanted), strict=True
    ):
        error = np.linalg.norm(np.asarray(ours) - np.asarray(theirs))
        assert error <= tolerance * np.linalg.norm(theirs), (path, error, np.linalg.norm(theirs))


def lite_training():
    assert share_of_the_work({}) < 0.35


def own_training():
    share_of_the_work({"subnetwork": MeanFrame(), "alignment_weight": 0.0, "augment": False})


def auto_training():
    shapes = {"value_shape": (4, 3), "training_steps": 16, "feature_size": 16, "num_parts": 2}
    config, settings = resolve_preset("auto", 3, (), shapes | LEARNING | {"loss": "radius_margin"})
    steps = RANDOM.random((8, 16, 13), np.float32)
    steps[..., 0] = RANDOM.integers(1, 3, (8, 16))
    assert share_of_a_step(config, settings, steps) < 0.5


def share_of_the_work(changes):
    small = {"frame_size": (24, 24), "num_anchors": 6, "num_parts": 2} | changes
    config, settings = resolve_preset("lite", 3, (), small | LEARNING | {"channels": ("depth",)})
    return share_of_a_step(config, settings, RANDOM.random((8, *config.input_shape), np.float32))


def share_of_a_step(config, settings, videos):
    """Batch statistics, dropout, augmentation and the radius term all see the whole batch."""
    start = initial_state(random_params(config), settings)
    key = jax.random.key(0)

    def three_steps(sharding):
        state = sharding.copy(start)
        batch = sharding.spread(lambda rows: Batch(videos[rows], rows % 3), np.arange(8))
        step = train_step.lower(state, batch, key, config, settings, 3).compile()
        for _ in range(3):
            state, measures = step(state, batch, key, 3)
        moves = jax.tree.map(np.subtract, state.params, start.params)
        return (moves, measures.loss, measures.features), step.cost_analysis()["flops"]

    alone, all_the_work = three_steps(Sharding.of(8, jax.devices()[:1]))
    shared, work_of_each = three_steps(Sharding.of(8))
    assert_close(shared, alone, 1e-2)  # of each weight's small move
    return work_of_each / all_the_work


def inference():
    config = lcnn_jax.ModelConfig.paper(2, channels=("depth",), **toy_data.TINY)
    params = random_params(config)
    clips = [example.read() for example in toy_data.dataset()][:7]
    videos = np.stack([lcnn_jax.prepare(clip, config) for clip in [*clips, clips[0]]])
    alone = lcnn_jax.infer(params, videos, config)

    by_clip = NamedSharding(jax.make_mesh((4,), ("clips",)), PartitionSpec("clips"))
    shared = lcnn_jax.infer(params, jax.device_put(videos, by_clip), config)
    assert shared.scores.addressable_shards[0].data.shape == (2, 2)
    assert_close(shared, alone)

    model = Model(params, config, SimpleNamespace(classes=["a", "b"]), [], None)
    scores = [list(each.scores.values()) for each in model.predict(clips)]
    assert_close(np.array(scores), alone.scores[:7])


def auto_inference():
    config = lcnn_jax.ChainConfig(num_classes=3, value_shape=(4, 3), feature_size=8, num_parts=2)
    params, steps = random_params(config), RANDOM.random((8, 16, 13), np.float32)
    steps[..., 0] = np.arange(16) < np.arange(9, 17)[:, None]
    alone = infer_and_summarise(params, steps, config)
    shared = infer_and_summarise(
        params, Sharding.of(8).spread(steps.__getitem__, np.arange(8)), config
    )
    assert shared[0].scores.addressable_shards[0].data.shape == (2, 3)
    assert_close(shared, alone)


def clips_kept_on_the_devices():
    config, sharding = (
        lcnn_jax.ModelConfig.paper(2, channels=("depth",), **toy_data.TINY),
        Sharding.of(4),
    )
    indices = np.array([5, 0, 5, 11])
    with prepared_clips(toy_data.dataset(), {}, config, Path(tempfile.gettempdir())) as (clips, _):
        read, _ = clips.batch(indices, sharding)
        with mock.patch.object(Sharding, "memory", 2**30):
            clips.batch(indices[::-1], sharding)
    kept, _ = clips.batch(indices, sharding)  # the file is closed by now
    np.testing.assert_array_equal(kept, read)
    assert kept.sharding.is_equivalent_to(read.sharding, kept.ndim)


if __name__ == "__main__":
    assert jax.device_count() == 4
    globals()[sys.argv[1]]()
