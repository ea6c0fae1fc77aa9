"""This library's search and training step as contenders, and random inputs for both sides."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from experiments.benchmark.contenders import Inputs, JaxContender
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.search import infer
from lcnn_jax.model.segmentation import segmentations
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.training.settings import TrainSettings
from lcnn_jax.training.step import Batch, State, initial_state, train_step

_TOTAL_STEPS = 1000


def search(params: Params, config: ModelConfig, clips: int) -> JaxContender:
    def run(params: Params, videos: jax.Array) -> tuple[None, dict[str, Any]]:
        return None, infer(params, videos, config)._asdict()

    videos = jax.ShapeDtypeStruct((clips, *config.input_shape), jnp.float32)
    return JaxContender(run, params, (videos,))


def training_step(
    params: Params,
    config: ModelConfig,
    settings: TrainSettings,
    draw: Callable[[jax.Array], Inputs],
) -> JaxContender:
    def run(state: State, *batch: Any) -> tuple[State, dict[str, Any]]:
        key = jax.random.key(0)
        state, measures = train_step(state, Batch(*batch), key, config, settings, _TOTAL_STEPS)
        return state, {"loss": measures.loss, "features": measures.features}

    state = initial_state(params, settings, _TOTAL_STEPS)
    return JaxContender(run, state, jax.eval_shape(draw, jax.random.key(0)))


@jax.jit(static_argnames=("shape", "clips"))
def random_videos(key: jax.Array, shape: tuple[int, ...], clips: int) -> jax.Array:
    """Noise on a brightness that drifts, so that clips differ in their labels and boundaries."""
    noise_key, drift_key = jax.random.split(key)
    frames, _, _, planes = shape
    drift = jax.random.uniform(drift_key, (clips, frames, 1, 1, planes), minval=-0.3, maxval=0.3)
    return drift.cumsum(axis=1) + jax.random.uniform(noise_key, (clips, *shape), minval=-1)


@jax.jit(static_argnames=("config", "clips"))
def random_batch(key: jax.Array, config: ModelConfig, clips: int) -> Inputs:
    """The fields of a `Batch`, as Algorithm 1 fills them."""
    keys = jax.random.split(key, 4)
    return (
        random_videos(keys[0], config.input_shape, clips),
        jax.random.randint(keys[1], (clips,), 0, config.num_classes),
        jax.random.choice(keys[2], jnp.asarray(segmentations(config)), (clips,)),
        jax.random.uniform(keys[3], (config.feature_size,), minval=-1),
    )
