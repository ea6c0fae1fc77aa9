"""The latent search: Eq. 16 for recognition, and Eq. 12 for learning."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lcnn_jax.model.batching import in_chunks, on_each_device
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import forward, precompute
from lcnn_jax.model.segmentation import segmentations
from lcnn_jax.model.subnetwork import Params, Videos

_CLIPS_AT_ONCE_ON_A_CPU = 16


class Inference(NamedTuple):
    """The best label and segmentation of each clip.

    Attributes:
        labels: the best class.
        scores: each class's score under its own best segmentation.
        boundaries: the anchors that bound the parts, for the class in `labels`.
        features: the fully connected layer's output under that segmentation.
    """

    labels: Int[Array, " batch"]
    scores: Float[Array, "batch classes"]
    boundaries: Int[Array, "batch parts+1"]
    features: Float[Array, "batch features"]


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


@partial(jax.jit, static_argnames="config")
def infer(
    params: Params,
    videos: Videos,
    config: ModelConfig,
    *,
    labels: Int[Array, " batch"] | None = None,
) -> Inference:
    """Find each clip's best label and segmentation together (Eq. 16).

    Args:
        params: the variables, from `init` or a loaded model.
        videos: clips as `prepare` returns them, stacked.
        config: the model's settings.
        labels: known class indices. With them, only the segmentation is searched for (Eq. 12).
    """
    inputs = on_each_device(partial(precompute, config=config), params, videos)
    return search(params, inputs, config, labels)


@partial(jax.jit, static_argnames="config")
def search(
    params: Params, inputs: Array, config: ModelConfig, labels: Int[Array, " batch"] | None
) -> Inference:
    """`infer`, from the output of `precompute`."""
    if labels is not None and labels.shape != (len(inputs),):
        raise ValueError(f"{len(inputs)} videos cannot have labels of shape {labels.shape}")
    return in_chunks(partial(_search, config), params, (inputs, labels), _CLIPS_AT_ONCE_ON_A_CPU)


def _search(config: ModelConfig, params: Params, clips: tuple[Array, Array | None]) -> Inference:
    inputs, labels = clips
    features, scores, *_ = forward(params, inputs, config)
    class_scores = scores.max(axis=1)
    if labels is None:
        labels = class_scores.argmax(axis=1)
    best, best_features = best_segmentation(features, scores, labels)
    return Inference(labels, class_scores, jnp.asarray(segmentations(config))[best], best_features)


def best_segmentation(
    features: Float[Array, "batch segmentations features"],
    scores: Float[Array, "batch segmentations classes"],
    labels: Int[Array, " batch"],
) -> tuple[Int[Array, " batch"], Float[Array, "batch features"]]:
    """The segmentation under which each clip's label scores highest, and its features."""
    clips = jnp.arange(len(labels))
    best = scores[clips, :, labels].argmax(axis=1)
    return best, features[clips, best]
