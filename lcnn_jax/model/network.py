"""The whole network: sub-networks, the fully connected layer and the linear classifier."""

from typing import Any, NamedTuple, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.errors import DataError
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.segmentation import distinct_rows, segment_frames, segmentations
from lcnn_jax.model.subnetwork import FrameTable, Videos

Params: TypeAlias = dict[str, Any]


class Forward(NamedTuple):
    """One pass through the network.

    Attributes:
        features: phi(x; omega, h), before any dropout of its own values.
        scores: F_y(x, omega, h) of Eq. 16.
        statistics: the collections that a training step has updated, such as batch statistics.
    """

    features: Float[Array, "batch segmentations features"]
    scores: Float[Array, "batch segmentations classes"]
    statistics: Params


class _Network(nn.Module):
    config: ModelConfig

    @nn.compact
    def __call__(
        self, videos: Videos, tables: list[FrameTable], choices: np.ndarray, train: bool
    ) -> tuple[Array, Array]:
        config = self.config

        def drop(values: Array, place: str) -> Array:
            # One mask serves all of a clip's segmentations, so that noise does not rank them.
            active = train and place == config.dropout_place
            return nn.Dropout(config.dropout, broadcast_dims=(1,))(values, deterministic=not active)

        subnetwork = config.subnetwork.clone(parent=self, name="subnetwork")
        parts = [drop(part, "inputs") for part in subnetwork(videos, tables, train=train)]
        features = _FullyConnected(config.feature_size, name="fully_connected")(parts, choices)
        # Scores start at the constant that minimises a one-against-rest squared hinge.
        classifier = nn.Dense(
            config.num_classes,
            kernel_init=nn.initializers.normal(0.05),
            bias_init=nn.initializers.constant(2 / config.num_classes - 1),
            name="classifier",
        )
        return features, classifier(drop(features, "outputs"))


class _FullyConnected(nn.Module):
    size: int

    @nn.compact
    def __call__(
        self, parts: list[Array], choices: Int[np.ndarray, "segmentations parts"]
    ) -> Array:
        shape = (len(parts), parts[0].shape[-1], self.size)
        kernel = self.param("kernel", nn.initializers.lecun_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.size,))
        # The layer is a sum over parts, so a segmentation only adds one vector for each of them.
        terms = [(part @ kernel[index]).swapaxes(0, 1) for index, part in enumerate(parts)]

        def one_segmentation(choice: Array) -> Array:
            return jnp.tanh(sum((term[choice[index]] for index, term in enumerate(terms)), bias))

        return jax.vmap(one_segmentation, out_axes=1)(jnp.asarray(choices))


@jax.jit(static_argnames="config")
def init(key: Array, config: ModelConfig) -> Params:
    """Draw a model's variables: its weights, and any batch statistics."""
    tables, choices = _chosen_segments(jnp.asarray(segmentations(config)[:1]), config)
    videos = jnp.zeros((1, *config.input_shape))
    return dict(_Network(config).init(key, videos, tables, choices, False))


def forward(
    params: Params,
    videos: Videos,
    config: ModelConfig,
    *,
    boundaries: Int[Array, "batch parts+1"] | None = None,
    train: bool = False,
    key: Array | None = None,
) -> Forward:
    """Run the network on every segmentation or, given `boundaries`, on one for each clip."""
    if videos.shape[1:] != config.input_shape:
        raise DataError(
            f"videos must have the shape (batch, {', '.join(map(str, config.input_shape))}), "
            f"not {videos.shape}; `prepare` makes one video from a clip"
        )
    if not jnp.issubdtype(videos.dtype, jnp.floating):
        raise DataError(f"videos must be floats, as `prepare` returns them, not {videos.dtype}")
    if train and key is None:
        raise ValueError("training mode needs a random key")
    if boundaries is None:
        tables, choices = _distinct_segments(config)
    else:
        tables, choices = _chosen_segments(jnp.asarray(boundaries), config)
    with jax.default_matmul_precision(config.precision):
        (features, scores), statistics = _Network(config).apply(
            params,
            jnp.asarray(videos),
            tables,
            choices,
            train,
            rngs={} if key is None else {"dropout": key},
            mutable=[name for name in params if train and name != "params"],
        )
    return Forward(features, scores, dict(statistics))


def _distinct_segments(config: ModelConfig) -> tuple[list[FrameTable], np.ndarray]:
    """Each part's distinct segments, and which of them each segmentation takes."""
    boundaries = segmentations(config)
    tables, choices = [], []
    for part in range(config.num_parts):
        segments, choice = distinct_rows(boundaries[:, part : part + 2])
        tables.append(segment_frames(segments[None, :, 0], segments[None, :, 1], config))
        choices.append(choice)
    return tables, np.stack(choices, axis=1)


def _chosen_segments(boundaries: Array, config: ModelConfig) -> tuple[list[FrameTable], np.ndarray]:
    frames = segment_frames(boundaries[:, :-1], boundaries[:, 1:], config)
    tables: list[FrameTable] = [frames[:, part, None] for part in range(config.num_parts)]
    return tables, np.zeros((1, config.num_parts), np.int32)
