"""Settings, weights and videos that the tests of the model share."""

import math
from functools import cache, partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import lcnn_jax
from lcnn_jax import ModelConfig
from lcnn_jax.encoders.paper import PaperNetwork

PAPER = ModelConfig.paper(10)

ODD = {
    "one part, one channel": ModelConfig.paper(
        2,
        subnetwork=PaperNetwork((2, 3, 2), (2, 4, 3), (3, 2, 2), pool=3),
        channels=("depth",),
        frame_size=(23, 31),
        num_parts=1,
        num_anchors=6,
        frames_per_part=6,
        feature_size=7,
    ),
    "three parts that repeat frames": ModelConfig.paper(
        4,
        subnetwork=PaperNetwork((3, 2, 2), (3, 3, 4), (2, 3, 2), pool=2),
        frame_size=(17, 20),
        num_parts=3,
        num_anchors=9,
        frames_per_part=5,
        segment_lengths=(1, 3),
        feature_size=8,
    ),
    "five parts in colour, unpooled": ModelConfig.paper(
        3,
        subnetwork=PaperNetwork((2, 1, 3), (1, 2, 3), (2, 3, 1), pool=1),
        channels=("colour", "depth"),
        frame_size=(7, 5),
        num_parts=5,
        num_anchors=14,
        frames_per_part=3,
        feature_size=5,
    ),
    "pools wider than the kernels": ModelConfig.paper(
        5,
        subnetwork=PaperNetwork((1, 2, 1), (2, 1, 2), (1, 2, 3), pool=4),
        channels=("grey",),
        frame_size=(39, 30),
        num_parts=2,
        num_anchors=12,
        frames_per_part=2,
        segment_lengths=(4, 6),
    ),
    "equal segments of the smallest frame": ModelConfig.paper(
        3, frame_size=(33, 35), num_parts=2, equal_segments=True
    ),
}
SMALL = ODD["three parts that repeat frames"]


class MeanFrame(lcnn_jax.SubNetwork):
    """A user's own sub-network: one dense layer for all parts, on a segment's mean frame."""

    size: int = 6

    @nn.compact
    def __call__(self, videos, tables, config, *, train):
        frames = nn.Dense(self.size, name="encoder")(videos.reshape(*videos.shape[:2], -1))
        clips = jnp.arange(len(videos))[:, None, None]
        return lcnn_jax.Encoding([frames[clips, table].mean(axis=2) for table in tables])


def own_config(num_classes=3, **changes):
    settings = {"subnetwork": MeanFrame(), "frame_size": (2, 3), "num_parts": 2, "num_anchors": 12}
    return ModelConfig(num_classes=num_classes, **settings | changes)


def param_shapes(config):
    return jax.eval_shape(partial(lcnn_jax.init, config=config), jax.random.key(0))


@cache
def random_params(config):
    """Unlike in `init`, no bias is zero; and no tanh is saturated, which would hide mistakes."""
    random = np.random.default_rng(0)

    def draw(path, leaf):
        layer, name = path[-2].key, path[-1].key
        if name in ("scale", "var"):
            return np.float32(random.uniform(0.5, 1.5, leaf.shape))
        inputs = math.prod(leaf.shape[2:-1] if layer.startswith("conv") else leaf.shape[:-1])
        return np.float32(random.normal(0, 0.2 if name != "kernel" else inputs**-0.5, leaf.shape))

    return jax.tree.map_with_path(draw, param_shapes(config))


def random_videos(config, clips, seed=0):
    """Each frame has its own brightness, so that taking a wrong frame changes the scores."""
    random = np.random.default_rng(seed)
    frames, _, _, planes = config.input_shape
    brightness = random.uniform(-1, 1, (clips, frames, 1, 1, planes))
    return np.float32(brightness + random.uniform(-1, 1, (clips, *config.input_shape)))
