"""The whole network: sub-networks, the fully connected layer and the linear classifier."""

from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.encoders.subnetwork import PRETRAINED, Mixtures, Params, Videos, distinct_rows
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.model.enumerated.alignment import Alignment
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import (
    segment_frames,
    segmentations,
    sum_over_parts,
)
from lcnn_jax.model.precision import matmul_precision


class Forward(NamedTuple):
    """One pass through the network.

    Attributes:
        features: phi(x; omega, h), before any dropout of its own values.
        scores: F_y(x, omega, h) of Eq. 16.
        alignment: how well each segmentation fits each class's phases, if the model has them.
        statistics: the collections that a training step has updated, such as batch statistics.
    """

    features: Float[Array, "batch segmentations features"]
    scores: Float[Array, "batch segmentations classes"]
    alignment: Float[Array, "batch segmentations classes"] | None
    statistics: Params


class _Candidates(NamedTuple):
    """Each part's distinct segments, and which of them each segmentation takes."""

    segments: list[Int[Any, "#batch segments 2"]]
    choices: Int[np.ndarray, "segmentations parts"]


class _Network(nn.Module):
    config: ModelConfig

    @nn.compact
    def __call__(
        self, inputs: Array, candidates: _Candidates, train: bool
    ) -> tuple[Array, Array, Array | None]:
        config = self.config

        def drop(values: Array, place: str) -> Array:
            # One mask serves all of a clip's segmentations, so that noise does not rank them.
            active = train and place == config.dropout_place
            return nn.Dropout(config.dropout, broadcast_dims=(1,))(values, deterministic=not active)

        subnetwork = config.subnetwork.clone(parent=self, name="subnetwork")
        tables = [segment_frames(s[..., 0], s[..., 1], config) for s in candidates.segments]
        parts, intervals = subnetwork(inputs, tables, config, train=train)
        connect = _FullyConnected(config.feature_size, name="fully_connected")
        shares = [part.shares if isinstance(part, Mixtures) else None for part in parts]
        values = [part.vectors if isinstance(part, Mixtures) else part for part in parts]
        features = connect([drop(each, "inputs") for each in values], shares, candidates.choices)
        # Scores start at the constant that minimises a one-against-rest squared hinge.
        scores = nn.Dense(
            config.num_classes,
            kernel_init=nn.initializers.normal(0.05),
            bias_init=nn.initializers.constant(2 / config.num_classes - 1),
            name="classifier",
        )(drop(features, "outputs"))
        if not config.alignment_weight:
            return features, scores, None

        if intervals is None:
            raise SettingError("alignment_weight needs a sub-network that returns `intervals`")
        align = Alignment(config.num_classes, name="alignment")
        alignment = align(drop(intervals, "inputs"), *candidates)
        misfit = alignment.max(axis=1, keepdims=True) - alignment
        if train:  # the phases learn from their own loss alone
            misfit = jax.lax.stop_gradient(misfit)
        return features, scores - config.alignment_weight * misfit, alignment


class _FullyConnected(nn.Module):
    size: int

    @nn.compact
    def __call__(self, parts: list[Array], shares: list[Any], choices: np.ndarray) -> Array:
        shape = (len(parts), parts[0].shape[-1], self.size)
        kernel = self.param("kernel", nn.initializers.lecun_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.size,))
        terms = [_connect(*each) for each in zip(parts, shares, kernel, strict=True)]
        return jnp.tanh(sum_over_parts(terms, choices) + bias)


def _connect(values: Array, shares: Any, kernel: Array) -> Float[Array, "batch segments size"]:
    if shares is None:
        return values @ kernel
    # There are far fewer vectors than segments, so the weights go first.
    rows, segments, groups, count = shares.shape
    grouped = values.reshape(len(values), count, groups, -1)
    weighted = jnp.einsum("bigf,gfo->bgio", grouped, kernel.reshape(groups, -1, kernel.shape[1]))
    weighted = weighted.reshape(len(values), groups * count, -1)
    return jnp.matmul(shares.reshape(rows, segments, -1), weighted)


def init(key: Array, config: ModelConfig, pretrained: Params | None) -> Params:
    frozen = {PRETRAINED: pretrained} if pretrained else {}
    videos = jax.ShapeDtypeStruct((1, *config.input_shape), jnp.float32)
    inputs = jax.eval_shape(lambda videos: precompute(frozen, videos, config), videos)
    return _draw(key, config, inputs.shape) | frozen


@partial(jax.jit, static_argnames=("config", "shape"))
def _draw(key: Array, config: ModelConfig, shape: tuple[int, ...]) -> Params:
    candidates = _chosen_segments(jnp.asarray(segmentations(config)[:1]), config)
    return dict(_Network(config).init(key, jnp.zeros(shape), candidates, False))


def precompute(params: Params, videos: Videos, config: ModelConfig) -> Array:
    """The input of the layers that learn: the videos, or a frozen network's features of them."""
    if videos.shape[1:] != config.input_shape:
        raise DataError(
            f"videos must have the shape (batch, {', '.join(map(str, config.input_shape))}), "
            f"not {videos.shape}; `prepare` makes one video from a clip"
        )
    if not jnp.issubdtype(videos.dtype, jnp.floating):
        raise DataError(f"videos must be floats, as `prepare` returns them, not {videos.dtype}")
    with matmul_precision(config.precision):
        return config.subnetwork.precompute(params.get(PRETRAINED, {}), videos, config)


def forward(
    params: Params,
    inputs: Array,
    config: ModelConfig,
    *,
    boundaries: Int[Array, "batch parts+1"] | None = None,
    train: bool = False,
    key: Array | None = None,
) -> Forward:
    """Run `precompute`'s output through every segmentation, or one given for each clip."""
    if train and key is None:
        raise ValueError("training mode needs a random key")
    if boundaries is None:
        candidates = _distinct_segments(config)
    elif boundaries.shape == (len(inputs), config.num_parts + 1):
        candidates = _chosen_segments(jnp.asarray(boundaries), config)
    else:
        raise ValueError(f"boundaries must be [batch, parts + 1], not {boundaries.shape}")
    variables = {name: params[name] for name in params if name != PRETRAINED}
    with matmul_precision(config.precision):
        (features, scores, alignment), statistics = _Network(config).apply(
            variables,
            jnp.asarray(inputs),
            candidates,
            train,
            rngs={} if key is None else {"dropout": key},
            mutable=[name for name in variables if train and name != "params"],
        )
    return Forward(features, scores, alignment, dict(statistics))


def _distinct_segments(config: ModelConfig) -> _Candidates:
    boundaries = segmentations(config)
    parts = [distinct_rows(boundaries[:, part : part + 2]) for part in range(config.num_parts)]
    choices = np.stack([choice for _, choice in parts], axis=1)
    return _Candidates([segments[None] for segments, _ in parts], choices)


def _chosen_segments(boundaries: Array, config: ModelConfig) -> _Candidates:
    segments = [boundaries[:, None, part : part + 2] for part in range(config.num_parts)]
    return _Candidates(segments, np.zeros((1, config.num_parts), np.int32))
