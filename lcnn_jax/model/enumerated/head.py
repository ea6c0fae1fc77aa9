"""The latent search: Eq. 16 for recognition, and Eq. 12 for learning."""

import math
from collections.abc import Iterable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.encoders.subnetwork import Params, Videos
from lcnn_jax.model.enumerated.alignment import alignment_loss
from lcnn_jax.model.enumerated.augment import augment
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.network import forward, init, precompute
from lcnn_jax.model.enumerated.segmentation import segmentations
from lcnn_jax.model.results import Batch, Inference, TrainingPass
from lcnn_jax.settings import TrainSettings

__all__ = ["init", "precompute", "score_segmentations", "search", "training_pass", "with_scale"]


@partial(jax.jit, static_argnames=("config", "train"))
def score_segmentations(
    params: Params,
    videos: Videos,
    config: ModelConfig,
    *,
    train: bool = False,
    key: Array | None = None,
) -> Float[Array, "batch segmentations classes"]:
    """Score every class under every row of `segmentations(config)`.

    Args:
        params: the variables, from `init` or a loaded model.
        videos: clips as `prepare` returns them, stacked.
        config: the model's settings.
        train: apply dropout, and normalise by the batch's own statistics.
        key: the random key for dropout; needed when `train` is set.
    """
    return forward(params, precompute(params, videos, config), config, train=train, key=key).scores


def with_scale(
    params: Params, batches: Iterable[np.ndarray], labels: np.ndarray, config: ModelConfig
) -> Params:
    return params  # Each clip is scaled by itself.


def search(params: Params, inputs: Array, labels: Array | None, config: ModelConfig) -> Inference:
    features, scores, *_ = forward(params, inputs, config)
    class_scores = scores.max(axis=1)
    if labels is None:
        labels = class_scores.argmax(axis=1)
    best, best_features = best_segmentation(features, scores, labels)
    return Inference(labels, class_scores, jnp.asarray(segmentations(config))[best], best_features)


def training_pass(
    params: Params,
    batch: Batch,
    key: Array,
    step: Array,
    config: ModelConfig,
    settings: TrainSettings,
) -> TrainingPass:
    augment_key, dropout_key = jax.random.split(key)
    inputs = augment(augment_key, batch.inputs, config.input) if settings.augment else batch.inputs
    features, scores, alignment, statistics = forward(
        params, inputs, config, boundaries=batch.boundaries, train=True, key=dropout_key
    )
    _, features = best_segmentation(features, scores, batch.labels)
    # A soft maximum over the segmentations. With a single one, it is that one's score.
    softened = jax.nn.logsumexp(scores / settings.temperature, axis=1) - math.log(scores.shape[1])
    misalignment: Array | float = 0.0
    if alignment is not None:
        own = alignment[jnp.arange(len(alignment)), :, batch.labels]
        is_searched = batch.boundaries is None
        misalignment = (alignment_loss(own, segmentations(config)) if is_searched else -own).mean()
    return TrainingPass(features, settings.temperature * softened, misalignment, statistics)


def best_segmentation(
    features: Float[Array, "batch segmentations features"],
    scores: Float[Array, "batch segmentations classes"],
    labels: Int[Array, " batch"],
) -> tuple[Int[Array, " batch"], Float[Array, "batch features"]]:
    """The segmentation under which each clip's label scores highest, and its features."""
    clips = jnp.arange(len(labels))
    best = scores[clips, :, labels].argmax(axis=1)
    return best, features[clips, best]
