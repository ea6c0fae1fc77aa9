"""How far the `pose` encoder's joints lie from Kinect's own, on UTD-MHAD."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.harness.arguments import run_command
from experiments.skeletons import open_skeletons
from lcnn_jax import Clip, Example, read_clip
from lcnn_jax.encoders.pose.encoder import PoseEncoder, tracks_in
from lcnn_jax.encoders.pose.skeleton import JOINTS
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead

# Kinect's frames are mirrored, so its right side is our left.
_KINECT = [0, 1, 8, 9, 10, 11, 16, 17, 18, 4, 5, 6, 7, 12, 13, 14]


def offsets(clip: Clip, kinect: np.ndarray) -> np.ndarray:
    """`[frames, joints, 3]` metres, from depth in millimetres. NaN if nobody was found."""
    (ours,) = PoseEncoder().encode(clip, len(kinect))
    if tracks := tracks_in(clip, len(kinect)):
        ours *= np.exp(np.median(tracks[0].places[..., 2])) / 1000
    return ours - kinect[:, _KINECT]


def _run(options: Namespace) -> None:
    def of(example: Example) -> np.ndarray:
        clip = read_clip(depth=options.depth / f"{example.id.removesuffix('_skeleton')}_depth.mat")
        return offsets(clip, example.read().frames("features"))

    examples = open_skeletons(options.skeletons).side("train")
    apart = np.concatenate([*progress(map_ahead(of, examples), "Finding", len(examples), "clip")])
    print(f"{len(apart):,} frames of training subjects; nobody in {np.isnan(apart[:, 0, 0]).sum()}")
    print("Centimetres apart, and without each joint's constant offset:")
    both = [apart, apart - np.nanmean(apart, axis=0)]
    means = 100 * np.nanmean(np.linalg.norm(both, axis=-1), axis=1).T
    for name, (plain, centred) in zip((*JOINTS, "mean"), [*means, means.mean(axis=0)], strict=True):
        print(f"{name:16}{plain:6.1f}{centred:6.1f}")


def main(command: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m experiments.joint_errors", description=__doc__)
    parser.add_argument("depth", type=Path, help="the dataset's Depth folder")
    parser.add_argument("skeletons", type=Path, help="as for experiments.skeletons")
    return run_command(parser, _run, command)


if __name__ == "__main__":
    sys.exit(main())
