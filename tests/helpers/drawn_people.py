"""Depth clips of a drawn person in a room, whose true joints are known."""

from functools import cache, partial

import jax
import numpy as np

import lcnn_jax
from experiments.pose_training import furniture
from experiments.pose_training.bodies import bodies
from experiments.pose_training.solids import Camera, cast_rays, moved

CAMERA = Camera(np.array([0, 1.0, 3.2]), np.diag([1.0, -1, -1]), 145)
_cast_rays = jax.jit(cast_rays)


@cache
def standing(count=40):
    drawn = bodies(np.random.default_rng(1234))
    chosen = (each for each in drawn if each.posture == "standing" and each.height > 1.5)
    return [next(chosen) for _ in range(count)]


def frame(body, x=0.0):
    """Millimetres. At an `x` of 50, the room is empty."""
    solids = CAMERA.view(moved(body.solids, np.array([x, 0, 0])))
    room = furniture.walls(np.random.default_rng(0), 2.5, 2.5, 1.5).boxes
    depth, _ = _cast_rays(solids, CAMERA.view(room), 145.0)
    return np.rint(1000 * np.asarray(depth)).astype(np.uint16)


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
