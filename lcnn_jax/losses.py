"""The paper's losses, on anyone's features.

The paper sums over examples. Here every such sum is a mean, so that neither the batch size nor the
size of the training set changes the balance between terms. For a batch of k, Eq. 7 as printed is
`radius_margin` with `hinge_weight = k * lambda` and `radius_weight = k * eta`.
"""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Weights: TypeAlias = Float[Array, "features classes"]
Features: TypeAlias = Float[Array, "batch features"]
Scores: TypeAlias = Float[Array, "batch classes"]
Labels: TypeAlias = Int[Array, " batch"]
Scalar: TypeAlias = Float[Array, ""]


def softmax(scores: Scores, labels: Labels) -> Float[Array, " batch"]:
    """Each example's cross-entropy. A label outside the classes gives NaN."""
    return -(_one_hot(labels, scores) * jax.nn.log_softmax(scores)).sum(axis=-1)


def squared_hinge(scores: Scores, labels: Labels) -> Float[Array, " batch"]:
    """Each example's one-against-rest loss, `sum_c max(0, 1 - y_c score_c)^2` with `y_c = +-1`.

    A label outside the classes gives NaN.
    """
    signs = 2 * _one_hot(labels, scores) - 1
    return jnp.square(jnp.maximum(0, 1 - signs * scores)).sum(axis=-1)


def svm(weights: Weights, scores: Scores, labels: Labels, *, hinge_weight: float) -> Scalar:
    """`|w|^2 / 2 + hinge_weight * mean(squared_hinge)`.

    Args:
        weights: the classifier's weights, without its bias.
        scores: `features @ weights + bias`.
        labels: class indices.
        hinge_weight: the paper's lambda.
    """
    return jnp.square(weights).sum() / 2 + hinge_weight * squared_hinge(scores, labels).mean()


def radius_margin(
    weights: Weights,
    features: Features,
    scores: Scores,
    labels: Labels,
    *,
    hinge_weight: float,
    radius_weight: float,
    centre: Float[Array, " features"] | None = None,
) -> Scalar:
    """L3 of Eq. 7: `svm + radius_weight * centred_radius`. `radius_weight` is the paper's eta."""
    margin_terms = svm(weights, scores, labels, hinge_weight=hinge_weight)
    return margin_terms + radius_weight * centred_radius(features, centre)


def radius_margin_l2(
    weights: Weights,
    features: Features,
    scores: Scores,
    labels: Labels,
    *,
    hinge_weight: float,
    radius_weight: float,
    alpha: float,
) -> Scalar:
    """L2 of Eq. 5: `svm + radius_weight * pairwise_radius`. At `alpha = 0` it equals L3."""
    margin_terms = svm(weights, scores, labels, hinge_weight=hinge_weight)
    return margin_terms + radius_weight * pairwise_radius(features, alpha)


def centred_radius(features: Features, centre: Float[Array, " features"] | None = None) -> Scalar:
    """Twice the mean squared distance from `centre` (Eq. 8), by default the batch's own mean."""
    if centre is None:
        centre = features.mean(axis=0)
    return 2 * jnp.square(features - centre).sum(axis=-1).mean()


def pairwise_radius(features: Features, alpha: float) -> Scalar:
    """The squared distances between all pairs, averaged with the weights kappa of Eq. 6.

    This is their mean at `alpha = 0`, and tends to their maximum as `alpha` grows.
    """
    distances = jnp.square(features[:, None] - features[None]).sum(axis=-1).ravel()
    return (jax.nn.softmax(alpha * distances) * distances).sum()


def _one_hot(labels: Labels, scores: Scores) -> Scores:
    if jnp.shape(labels) != scores.shape[:-1]:  # broadcasting would hide the mistake
        raise ValueError(f"labels {jnp.shape(labels)} do not fit scores {scores.shape}")
    one_hot = jax.nn.one_hot(labels, scores.shape[-1], dtype=scores.dtype)
    return jnp.where(one_hot.any(axis=-1, keepdims=True), one_hot, jnp.nan)
