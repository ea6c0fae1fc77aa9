"""Depth clips of a drawn person in a room, whose true joints are known."""

from functools import cache, partial

import numpy as np

import lcnn_jax
from experiments.pose_training.plain_room import frame, standing


@cache
def clip(label, seed):
    """Someone crosses the room. `green` differs from `right` only in colour."""
    random = np.random.default_rng((seed, *label.encode()))
    way = np.pad(np.linspace(-0.7, 0.7, random.integers(14, 19)), 4, "edge")
    depth = np.stack([frame(standing()[seed], -x if label == "left" else x) for x in way])
    colour = np.uint8([0, 200, 0] if label == "green" else [200, 0, 0])
    rgb = (depth < frame(standing()[seed], 50))[..., None] * colour
    depth[random.random(depth.shape) < 0.01] = 0
    return lcnn_jax.read_clip(rgb, depth)


def dataset(labels=("left", "right"), train=range(6), test=range(6, 8)):
    examples = [
        lcnn_jax.Example(f"{label}{seed}", label, partial(clip, label, seed), (str(seed),), split)
        for split, seeds in (("train", train), ("test", test))
        for seed in seeds
        for label in labels
    ]
    return lcnn_jax.Dataset("drawn", tuple(labels), tuple(examples), generated=True)
