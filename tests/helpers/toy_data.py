"""Tiny clips and settings, shared so that the tests compile few programs."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import lcnn_jax

TINY = {"frame_size": (33, 35), "num_anchors": 6, "num_parts": 2, "frames_per_part": 5}
PAPER = {"preset": "paper", "epochs": 6, "batch_size": 4, "network_rate": 0.01, **TINY}
# `toy_run` has these. They ask for `lite`, which alone has a frame size and anchors.
SMALL = {"epochs": 6, "batch_size": 4, "frame_size": (16, 16), "num_anchors": 6, "num_parts": 2}
SMALL_FLAGS = [
    *("--epochs", "6", "--batch-size", "4", "--frame-size", "16", "16"),
    *("--num-anchors", "6", "--num-parts", "2"),
]


def sliding_block(label, seed, frames=14):
    """Depth of a block that slides before a wall: to the right, or down."""
    random = np.random.default_rng((seed, *label.encode()))
    depth = random.integers(2990, 3010, (frames, 36, 40)).astype(np.uint16)
    fixed = random.integers(10, 16)
    for frame, moving in enumerate(np.linspace(2, 24, frames).astype(int)):
        top, left = (moving, fixed) if label == "down" else (fixed, moving)
        depth[frame, top : top + 10, left : left + 10] = 2000
    # Without a sensor's own flicker, each take would be a copy of the others.
    depth[(random.random(depth.shape) < 0.004) & (depth > 2000)] = 0
    return depth


def example(label, seed, **fields):
    read = partial(lcnn_jax.read_clip, depth=sliding_block(label, seed))
    return lcnn_jax.Example(f"{label}{seed}", label, read, **fields)


def dataset(train=range(6), test=range(6, 9), labels=("down", "right")):
    examples = [
        example(label, seed, split=split, subjects=(str(seed),))
        for split, seeds in (("train", train), ("test", test))
        for seed in seeds
        for label in labels
    ]
    return lcnn_jax.Dataset("toy", tuple(labels), tuple(examples))


def write_manifest(folder):
    rows = ["depth,label,subject,split"]
    for each in dataset():
        np.save(folder / f"{each.id}.npy", each.read().depth)
        rows.append(f"{each.id}.npy,{each.label},{each.subjects[0]},{each.split}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder / "clips.csv"


@contextmanager
def saves_failing_after(epoch, failure):
    """Training saves after every epoch, until this one."""
    from lcnn_jax.runs import folder as run
    from lcnn_jax.training import train

    save = run.save_checkpoint

    def save_or_fail(folder, checkpoint):
        if len(checkpoint.history) > epoch:
            raise failure
        save(folder, checkpoint)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(run, "save_checkpoint", save_or_fail)
        yield
