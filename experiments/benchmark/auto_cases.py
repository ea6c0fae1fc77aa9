"""The rows on `auto` with depth: finding the joints, a training step, and the dynamic program."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import torch

from experiments.benchmark import programs, recordings
from experiments.benchmark.chain_peer import ChainPeer, ChainProgram, Compile
from experiments.benchmark.commands import Finding
from experiments.benchmark.contenders import (
    OURS,
    TOLERANCE,
    Case,
    Check,
    Contender,
    Entry,
    Inputs,
    JaxContender,
    side_by_side,
)
from experiments.benchmark.machine import seconds_of, torch_device
from experiments.benchmark.networks import STEADY
from experiments.benchmark.peer_programs import compiled_whole, optimizer_for
from experiments.benchmark.pose_peer import PosePeer
from lcnn_jax import ChainConfig, TrainSettings, init
from lcnn_jax.decoding import best_path, soft_maximum
from lcnn_jax.encoders.pose import detection, networks
from lcnn_jax.encoders.pose.weights import load_weights
from lcnn_jax.preprocessing.marks import MOVING, STEP
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.fit import fit
from lcnn_jax.training.presets import RECIPES
from lcnn_jax.training.step import initial_state

AUTO = ChainConfig(num_classes=27, encoder=("pose",), channels=("depth",), dropout=0)

_STEPS = 64


class _Calls(Contender):
    """Several jitted calls, as the library makes them."""

    def __init__(self, function: Callable[..., dict[str, Any]]) -> None:
        self._function = function

    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        return partial(self._function, *jax.device_get(inputs))


def encoding_case(frames: int, try_compile: bool = False) -> Case:
    """Both sides are given the boxes, as rounding could move a crop by a pixel."""
    depth = detection.log_depth(recordings.depth_frames(0, frames, enlarged=1))

    def draw(key: jax.Array) -> Inputs:
        boxes = jnp.array([80, 65, np.log(3200), 4.4]) + jax.random.uniform(key, (frames, 4)) / 50
        return depth + jax.random.uniform(key) / 10, boxes

    def ours(depth: np.ndarray, boxes: Any) -> dict[str, Any]:
        _, support = detection.find_people(load_weights(), depth)
        person, places, _ = detection.locate_joints(load_weights(), depth, np.arange(frames), boxes)
        points = jax.jit(networks.from_box)(places, boxes)
        return {"support": support, "person": person, "points": points}

    def peer(compiled: bool) -> Callable[..., Any]:
        module = PosePeer(jax.device_get(load_weights()))
        module = module.to(torch_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        return torch.inference_mode()(_compiler(compiled)(module))

    check = Check(("support", "person", "points"), (10 * TOLERANCE,))
    entries = side_by_side(_Calls(ours), {"PyTorch": peer}, try_compile)
    return Case(f"auto encoding, depth, {frames} frames", 1, draw, entries, check)


def training_case(config: ChainConfig, clips: int, try_compile: bool = False) -> Case:
    """Without dropout or augmentation, which the libraries would draw differently."""
    settings = TrainSettings(**{**RECIPES["auto"].learning, **STEADY})
    params = jax.device_get(init(jax.random.key(0), config))
    draw = partial(_random_batch, config=config, clips=clips)

    def peer(compiled: bool) -> Callable[..., Any]:
        module = ChainPeer(params, config, _compiler(compiled)).to(torch_device())
        optimizer = optimizer_for(module, settings)

        def step(*batch: torch.Tensor) -> dict[str, Any]:
            optimizer.zero_grad()
            (loss := module(*batch)).backward()
            optimizer.step()
            return {"loss": loss}

        return step

    with patch("lcnn_jax.model.chain.network._OF_THE_POOLED", 0):
        ours = programs.training_step(params, config, settings, draw)
    entries, check = (
        side_by_side(ours, {"PyTorch": peer}, try_compile),
        Check(("loss",), (TOLERANCE,) * 3),
    )
    return Case(f"auto training step, batch of {clips}", clips, draw, entries, check)


def decoding_case(config: ChainConfig, clips: int, try_compile: bool = False) -> Case:
    """As in a search: the soft maximum for every class, and the best path for one."""
    shape, optional = (clips, config.num_classes, _STEPS, len(config.chain)), config.chain < 0

    def ours(_: None, table: jax.Array) -> tuple[None, dict[str, Any]]:
        best, states = best_path(table[:, 0], optional=optional)
        return None, {
            "scores": soft_maximum(table, optional=optional),
            "best": best,
            "states": states,
        }

    def peer(compiled: bool) -> Callable[..., Any]:
        program = ChainProgram(config.chain, _compiler(compiled)).to(torch_device())

        @torch.inference_mode()
        def decode(table: torch.Tensor) -> dict[str, Any]:
            best, states = program.best_path(table[:, 0])
            return {"scores": program.soft_maximum(table), "best": best, "states": states}

        return decode

    contender = JaxContender(ours, None, (jax.ShapeDtypeStruct(shape, jnp.float32),))
    return Case(
        f"auto decoding, {_STEPS} steps, batch of {clips}",
        clips,
        lambda key: (jax.random.normal(key, shape),),
        side_by_side(contender, {"PyTorch": peer}, try_compile),
        Check(("scores", "best")),
    )


def classes_case(config: ChainConfig, clips: int) -> Case:
    shape = (clips, _STEPS, config.input.shape[1])
    entries = []
    for each in (config, replace(config, num_classes=10 * config.num_classes)):
        ours = programs.search(init(jax.random.key(0), each), each, shape)
        entries.append(Entry(f"{OURS}, {each.num_classes} classes", ours, None))
    title = f"auto inference by classes, {_STEPS} steps, batch of {clips}"
    return Case(title, clips, lambda key: _random_batch(key, config, clips, _STEPS)[:1], entries)


def whole_training(config: ChainConfig, count: int) -> Finding:
    """As the preset trains, with its dropout and augmentation."""
    config, recipe = replace(config, dropout=ChainConfig.dropout), RECIPES["auto"]
    settings = TrainSettings(**recipe.learning).for_clips(count, recipe.budget)
    clips = LabelledArrays(*jax.device_get(_random_batch(key := jax.random.key(0), config, count)))
    start = initial_state(init(key, config), settings)
    next(fit(start, clips, config, settings))
    seconds = seconds_of(lambda: deque(fit(start, clips, config, settings), maxlen=0))
    return Finding(f"auto training, {count} clips, {settings.epochs} epochs", {"time, s": seconds})


def _random_batch(key: jax.Array, config: ChainConfig, clips: int, steps: int = 0) -> Inputs:
    steps = steps or config.training_steps
    marks = np.where(np.abs(np.arange(steps) / steps - 0.5) < 0.3, MOVING, STEP)
    inputs = jax.random.normal(key, (clips, steps, config.input.shape[1])).cumsum(axis=1)
    return inputs.at[..., 0].set(marks), jax.random.randint(key, (clips,), 0, config.num_classes)


def _compiler(compiled: bool) -> Compile:
    return compiled_whole if compiled else lambda each: each
