"""Generated recordings of any size: a figure that moves in a noisy room, cheap to draw."""

from functools import partial

import numpy as np

import lcnn_jax

_USUAL_SHAPE = (60, 72, 96)


def depth_frames(seed: int, shape: tuple[int, int, int]) -> np.ndarray:
    """`[frames, height, width]` millimetres, with a sensor's noise and holes."""
    random = np.random.default_rng(seed)
    room = np.linspace(3800, 3200, shape[1]).astype(np.uint16)[:, None]
    depth = np.where(_figure(random, shape), np.uint16(2400), room)
    noise = random.integers(0, 128, shape, np.uint8)
    return (depth + noise // 8) * (noise > 0)


def colour_frames(seed: int, shape: tuple[int, int, int]) -> np.ndarray:
    """`[frames, height, width, 3]` bytes, with a texture and noise for a codec to work on."""
    random = np.random.default_rng(seed)
    figure = _figure(random, shape)[..., None]
    tiles = random.integers(140, 220, (shape[1] // 8 + 1, shape[2] // 8 + 1, 3), np.uint8)
    room = tiles.repeat(8, axis=0).repeat(8, axis=1)[: shape[1], : shape[2]]
    return np.where(figure, room // 3, room) + random.integers(0, 8, figure.shape, np.uint8)


def clip(
    seed: int, shape: tuple[int, int, int] = _USUAL_SHAPE, colour: bool = False
) -> "lcnn_jax.Clip":
    rgb = colour_frames(seed, shape) if colour else None
    return lcnn_jax.read_clip(rgb, depth_frames(seed, shape))


def dataset(count: int, classes: int, colour: bool = False) -> "lcnn_jax.Dataset":
    """Clips that are drawn whenever they are read. Their labels mean nothing."""
    names = tuple(map(str, range(classes)))
    examples = tuple(
        lcnn_jax.Example(str(seed), names[seed % classes], partial(clip, seed, colour=colour))
        for seed in range(count)
    )
    return lcnn_jax.Dataset("generated scenes", names, examples, generated=True)


def _figure(random: np.random.Generator, shape: tuple[int, int, int]) -> np.ndarray:
    """Where a swaying body and its waving arm are."""
    frames, height, width = shape
    time = np.linspace(0, 2 * np.pi, frames)[:, None, None]
    sway, wave = (np.sin(random.uniform(1, 3) * time + random.uniform(0, 6)) for _ in range(2))
    across = np.linspace(-0.5, 0.5, width) - 0.08 * sway
    down = np.linspace(0, 1, height)[:, None]
    body = (abs(across) < 0.07) & (down > 0.2)
    return body | (abs(across - 0.12) < 0.1) & (abs(down - 0.45 - 0.15 * wave) < 0.04)
