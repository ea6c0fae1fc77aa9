"""A tower of one layer with random weights, in the published file's form, and clips for it."""

from functools import cache, partial

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from safetensors.numpy import save_file
from scipy import ndimage

import lcnn_jax
from lcnn_jax.encoders.video.tower import Tower


def write_weights(folder, seed=0):
    shapes = jax.eval_shape(Tower(1).init, jax.random.key(0), np.zeros((8, 224, 224, 3), "u1"))
    random, tensors = np.random.default_rng(seed), {}
    for name, each in flatten_dict(shapes["params"], sep=".").items():
        values = 0.02 * random.standard_normal(each.shape, np.float32) + name.endswith("scale")
        values = values.T.copy() if name.endswith("kernel") else values
        tensors[name.replace("kernel", "weight").replace("scale", "weight")] = values
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    return folder


@cache
def texture(seed, side=400):
    noise = np.random.default_rng(seed).uniform(0, 255, (side, side, 3))
    return (128 + 5 * (ndimage.gaussian_filter(noise, (2, 2, 0)) - 128)).clip(0, 255).astype("u1")


def sliding_patch(label, seed, pan=0, idle=0, size=(120, 160)):
    """Frames of a patch that slides before a wall, while the camera pans by `pan` a frame."""
    random = np.random.default_rng((seed, *label.encode()))
    start, way = (
        random.integers(35, 50, 2),
        {"down": (2, 0), "left": (0, -2), "right": (0, 2)}[label],
    )
    frames = []
    for moment in np.pad(np.arange(16), idle, "edge"):
        frame = texture(seed).copy()
        top, left = start + np.multiply(way, moment) + (0, 100)
        frame[top : top + 32, left : left + 32] = texture(seed + 100, 32) // 2
        frames.append(frame[: size[0], 100 + pan * (moment - 8) :][:, : size[1]])
    return np.stack(frames)


def clip(label, seed, **how):
    return lcnn_jax.read_clip(sliding_patch(label, seed, **how), fps=15)


def dataset(read=clip, labels=("down", "left", "right")):
    examples = [
        lcnn_jax.Example(f"{label}{seed}", label, partial(read, label, seed), (str(seed),), split)
        for split, seeds in (("train", range(6)), ("test", range(6, 8)))
        for seed in seeds
        for label in labels
    ]
    return lcnn_jax.Dataset("patches", labels, tuple(examples), generated=True)
