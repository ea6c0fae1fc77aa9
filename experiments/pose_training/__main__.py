"""Draws depth scenes, and trains the weights of the `pose` encoder on them."""

import time
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from experiments.pose_training import objective
from experiments.pose_training.scenes import PEOPLE, scenes
from experiments.pose_training.sensor import Picture, photograph, roll
from experiments.pose_training.solids import FRAME_SHAPE
from lcnn_jax.encoders.pose.networks import BODY_AREA
from lcnn_jax.encoders.pose.skeleton import MIRRORED
from lcnn_jax.encoders.pose.weights import draw_weights, save_weights
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.support.process import tune_process

_STEPS, _RATE = 16_000, 0.012
_ROOMS, _PEOPLE, _NEW_PICTURES = 12, 32, 4  # in a step
_KEPT_PICTURES = 6000
_LEAST_SEEN = 0.12  # of a body's area, for its joints to be taught
_REPORT_STEPS = 250


class Album:
    """The latest pictures. Drawing one costs more than learning from it, so each serves again."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self._scenes = random, scenes(random)
        self._pictures: list[Picture] = []
        self._is_clear = np.zeros((_KEPT_PICTURES, PEOPLE), bool)
        self._drawn = 0

    def draw(self, count: int) -> None:
        for _ in range(count):
            scene, slot = next(self._scenes), self._drawn % _KEPT_PICTURES
            picture = jax.device_get(photograph(scene, roll(self._random, scene)))
            self._pictures[slot : slot + 1] = [picture]
            pixels = np.bincount(picture.owners.ravel() + 1, minlength=PEOPLE + 1)[1:]
            least = _LEAST_SEEN * BODY_AREA * scene.heights**2
            self._is_clear[slot] = pixels > np.maximum(least, 30)
            self._drawn += 1

    def batch(self) -> tuple[Picture, Picture, np.ndarray]:
        """The arguments of `objective.loss`."""
        slots, persons = self._random.choice(np.argwhere(self._is_clear), _PEOPLE).T
        rooms = self._random.integers(len(self._pictures), size=_ROOMS)
        return self._stacked(rooms), self._stacked(slots), persons

    def _stacked(self, slots: np.ndarray) -> Picture:
        pictures = [self._pictures[slot] for slot in slots]
        pictures[::2] = map(_mirrored, pictures[::2])
        return jax.tree.map(lambda *each: np.stack(each), *pictures)


def _mirrored(picture: Picture) -> Picture:
    places, boxes = np.array(picture.places[:, MIRRORED]), np.array(picture.boxes)
    for each in (places, boxes):
        each[..., 0] = FRAME_SHAPE[1] - each[..., 0]
    return Picture(picture.log_depth[:, ::-1], picture.owners[:, ::-1], places, boxes)  # type: ignore[arg-type]


def train(steps: int, seed: int, out: Path) -> None:
    album, key = Album(np.random.default_rng(seed)), jax.random.key(seed)
    album.draw(min(steps, 500) + _PEOPLE)
    params = draw_weights(key)
    shapes = jax.tree.map(np.shape, params)
    rising = optax.linear_schedule(0, _RATE, min(200, steps))
    falling = optax.linear_schedule(_RATE, _RATE / 50, 0.8 * steps)
    schedule = optax.join_schedules([rising, falling], [steps // 5])
    # Muon needs far fewer steps than Adam here. It takes each kernel as a matrix.
    optimizer = optax.chain(
        optax.clip_by_global_norm(5), optax.contrib.muon(schedule, weight_decay=0.02)
    )

    def as_matrices(params: Params) -> Params:
        return jax.tree.map(
            lambda each: each.reshape(-1, each.shape[-1]) if each.ndim > 2 else each, params
        )

    def as_kernels(matrices: Params) -> Params:
        return jax.tree.map(lambda each, shape: each.reshape(shape), matrices, shapes)

    @jax.jit
    def update(matrices: Params, state: Any, batch: Any, step: int) -> tuple[Params, Any, Any]:
        gradients, losses = jax.grad(objective.loss, has_aux=True)(
            as_kernels(matrices), *batch, jax.random.fold_in(key, step)
        )
        updates, state = optimizer.update(as_matrices(gradients), state, matrices)
        return optax.apply_updates(matrices, updates), state, losses

    matrices = as_matrices(params)
    state, history, started = optimizer.init(matrices), [], time.monotonic()
    for step in range(1, steps + 1):
        album.draw(_NEW_PICTURES)
        matrices, state, losses = update(matrices, state, album.batch(), step)
        history.append(jax.device_get(losses))
        if step % _REPORT_STEPS == 0 or step == steps:
            means = (f"{name} {np.mean([each[name] for each in history]):.3f}" for name in losses)
            print(f"Step {step}/{steps}, {time.monotonic() - started:.0f} s:", *means, flush=True)
            save_weights(as_kernels(matrices), out)
            history.clear()


def main(command: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m experiments.pose_training", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a new .safetensors file")
    parser.add_argument("--steps", type=int, default=_STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(command)
    if options.out.exists():
        parser.error(f"{options.out} exists")
    tune_process()
    train(options.steps, options.seed, options.out)


if __name__ == "__main__":
    main()
