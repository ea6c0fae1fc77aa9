"""The generated clips and weights behind the pinned results. Never change what they give.

They use whole numbers and no random generator, so every machine and NumPy draws them alike.
"""

import hashlib

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from safetensors.numpy import save_file

SMALL = {"num_anchors": 7, "num_parts": 2, "feature_size": 8, "epochs": 3, "batch_size": 3}
PREPARED = {
    "paper": {"frame_size": (33, 35), "num_anchors": 3, "num_parts": 1},
    "lite": {"frame_size": (10, 12), "num_anchors": 9},
}


def noise(shape, seed):
    """Bytes."""
    digest = hashlib.shake_128(repr(seed).encode()).digest(int(np.prod(shape)))
    return np.frombuffer(digest, np.uint8).reshape(shape).astype(np.int64)


def room(frames, height, width, seed=0, reach=40):
    """Colour and depth of a figure that swings an arm, among furniture and smaller movers."""
    time, y, x = np.ogrid[:frames, :height, :width]
    time, y, x = time * 100 // frames, y * 100 // height, x * 100 // width
    at = noise(8, seed) % 12
    depth = 4000 - 25 * np.maximum(y - 50, 0) + 0 * (time + x)
    rgb = np.stack([120 + x + 0 * depth, 200 - y + 0 * depth, 90 + 0 * depth], axis=-1)

    def draw(top, bottom, left, right, distance, colour):
        inside = (y >= top) & (y < bottom) & (x >= left) & (x < right) & (distance < depth)
        depth[...] = np.where(inside, distance, depth)
        rgb[inside] = colour

    draw(60, 75, 2, 66 + at[0], 2450 + 0 * x, (90, 60, 30))
    draw(5, 60, 20, 32, 2100 + 14 * y, (60, 90, 30))
    draw(15 + at[1], 90, 35, 50, 2500 + (x - 42) ** 2 + 2 * at[2] * np.maximum(y - 50, 0), 40)
    arm = 20 + reach * (time if seed % 2 else 99 - time) // 100
    draw(arm, arm + 6, 40, 52 + reach // 2 + at[3], 2480 - (8 + at[4]) * (x - 40), (230, 180, 150))
    draw(5 + time // 4, 20 + time // 4, 84, 94, 3000 + 60 * at[5] + 0 * x, (170, 170, 110))
    draw(2, 3 + at[6] // 2, time // 8, 3 + time // 8, 2300 + 0 * x, (255, 255, 255))
    grain = noise(depth.shape, seed)
    depth = (depth + grain // 64) * (grain > 3)
    return (rgb + grain[..., None] // 128).clip(0, 255).astype(np.uint8), depth.astype(np.uint16)


def probes():
    """Clips that between them depend on every constant of reading and preparing."""
    yield from (room(16, 60, 80, seed) for seed in range(6))
    yield room(130, 30, 40)
    yield room(5, 130, 200, 1)
    rgb, depth = room(5, 190, 150, 2)
    yield rgb / 255, depth / 1000
    rgb, depth = room(16, 60, 80, 3, reach=8)
    slight = np.zeros_like(depth)
    slight[:, 20:26, 30:36] = 2000 - 40 * np.arange(16)[:, None, None]
    yield 100 + rgb // 128, slight
    yield rgb[:, :, 40:], depth[:, :, 40:] * (depth[:, :, 40:] < 2600)
    ever_steeper = np.zeros_like(depth)
    ever_steeper[:, 10:55, 30:40] = 2600 - 2 * np.arange(-29, 16).clip(0)[:, None] ** 2
    for frame in range(16):
        ever_steeper[frame, 12 + frame : 15 + frame, 40:50] = 2550
    yield rgb, ever_steeper


def write_resnet18(folder):
    """Weights in timm's layout. They repeat, so that a run which holds them stays small."""
    from lcnn_jax.encoders.resnet import ResNet18

    names = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
    shapes = jax.eval_shape(ResNet18().init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    tensors = {}
    for (_, layer, kind), leaf in traverse_util.flatten_dict(shapes).items():
        values = np.resize(noise(31, (layer, kind)).astype(np.float32) / 256 - 0.5, leaf.shape)
        if kind == "kernel":
            values = values.transpose(3, 2, 0, 1) / np.float32(leaf.shape[2] ** 0.5)
        offset = kind in ("scale", "var")
        tensors[f"{layer}.{names.get(kind, kind)}"] = np.ascontiguousarray(values + offset)
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    return folder
