"""This library's search and training step as contenders, and random inputs for both sides."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmark.contenders import Inputs, JaxContender
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import segmentations
from lcnn_jax.model.inference import Config, infer, init
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training.step import Batch, State, initial_state, train_step

_TOTAL_STEPS = 1000


def search(params: Params, config: Config, shape: tuple[int, ...]) -> JaxContender:
    def run(params: Params, videos: jax.Array) -> tuple[None, dict[str, Any]]:
        return None, infer(params, videos, config)._asdict()

    return JaxContender(run, params, (jax.ShapeDtypeStruct(shape, jnp.float32),))


def training_step(
    params: Params,
    config: Config,
    settings: TrainSettings,
    draw: Callable[[jax.Array], Inputs],
) -> JaxContender:
    def run(state: State, *batch: Any) -> tuple[State, dict[str, Any]]:
        key = jax.random.key(0)
        state, measures = train_step(state, Batch(*batch), key, config, settings, _TOTAL_STEPS)
        return state, {"loss": measures.loss, "features": measures.features}

    state = initial_state(params, settings)
    return JaxContender(run, state, jax.eval_shape(draw, jax.random.key(0)))


@cache
def random_params(config: ModelConfig) -> Params:
    """Weights on the host that depend on the shapes alone. None is 0 or 1, so each is checked."""
    random = np.random.default_rng(0)

    def draw(path: tuple[Any, ...], leaf: Any) -> np.ndarray:
        layer, name = path[-2].key, path[-1].key
        if name in ("scale", "var"):
            return random.uniform(0.7, 1.3, leaf.shape).astype(np.float32)
        summed = slice(2, -1) if layer.startswith("conv") else slice(-1)
        inputs = math.prod(leaf.shape[1:] if "_conv" in layer else leaf.shape[summed])
        scale = inputs**-0.5 if name == "kernel" else 0.1
        return random.normal(0, scale, leaf.shape).astype(np.float32)

    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    return jax.tree.map_with_path(draw, jax.eval_shape(partial(init, config=config), key))


def random_videos(key: jax.Array, config: ModelConfig, clips: int) -> jax.Array:
    """Noise on a brightness that drifts, so that clips differ in their labels and boundaries."""
    return _random_videos(key, config.input_shape, clips, config.standardise)


@partial(jax.jit, static_argnames=("shape", "clips", "standardised"))
def _random_videos(
    key: jax.Array, shape: tuple[int, ...], clips: int, standardised: bool
) -> jax.Array:
    noise_key, drift_key = jax.random.split(key)
    frames, _, _, planes = shape
    drift = jax.random.uniform(drift_key, (clips, frames, 1, 1, planes), minval=-0.3, maxval=0.3)
    videos = drift.cumsum(axis=1) + jax.random.uniform(noise_key, (clips, *shape), minval=-1)
    return videos if standardised else jax.nn.sigmoid(videos)  # the range that `prepare` gives


@partial(jax.jit, static_argnames=("config", "clips", "latent"))
def random_batch(key: jax.Array, config: ModelConfig, clips: int, latent: bool) -> Inputs:
    """The fields of a `Batch`; with `latent`, also those that Algorithm 1's latent step fills."""
    keys = jax.random.split(key, 4)
    videos = random_videos(keys[0], config, clips)
    labels = jax.random.randint(keys[1], (clips,), 0, config.num_classes)
    if not latent:
        return videos, labels
    return (
        videos,
        labels,
        jax.random.choice(keys[2], jnp.asarray(segmentations(config)), (clips,)),
        jax.random.uniform(keys[3], (config.feature_size,), minval=-1),
    )
