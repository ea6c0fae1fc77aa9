"""The sub-networks of section 4.2: two 3D convolutions with pooling, then a 2D convolution."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.lib.stride_tricks import sliding_window_view

from lcnn_jax.choices import Channel
from lcnn_jax.errors import SettingError
from lcnn_jax.model.batching import map_clips
from lcnn_jax.model.pooled_convolution import (
    RESIDUALS,
    pooled_convolution,
    pooled_size,
    spread_kernel,
)
from lcnn_jax.model.segmentation import distinct_rows
from lcnn_jax.model.subnetwork import Encoding, FrameTable, Params, SubNetwork, Videos

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig


class PaperNetwork(SubNetwork):
    """One spatio-temporal CNN for each part, each with its own weights.

    After the first layer, each set of maps has its own kernels. The third layer's kernels cover a
    whole map, which is 6 wide and 4 high in the paper.

    Attributes:
        kernels: c1, c2 and c3, the kernels for each set of maps in the three layers.
        first_shape: frames, height and width of the first layer's kernels.
        second_shape: likewise for the second layer.
        pool: the side of a max-pooling block.
    """

    kernels: tuple[int, int, int] = (7, 5, 4)
    first_shape: tuple[int, int, int] = (3, 7, 9)
    second_shape: tuple[int, int, int] = (3, 7, 7)
    pool: int = 3

    @nn.compact
    def __call__(
        self, videos: Videos, tables: Sequence[FrameTable], config: ModelConfig, *, train: bool
    ) -> Encoding:
        c1, c2, c3 = self.kernels
        height, width, planes = videos.shape[2:]
        parts = len(tables)
        kernel1, bias1 = _Kernels((parts, 1, *self.first_shape, planes, c1), name="conv1")()
        kernel2, bias2 = _Kernels((parts, c1, *self.second_shape, 1, c2), name="conv2")()
        last_shape = (parts, c1 * c2, *self._last_map(height, width), c3)
        spread = jax.vmap(partial(spread_kernel, pool=self.pool))
        layers = (
            (spread(kernel1), bias1),
            (spread(kernel2), bias2),
            _Kernels(last_shape, name="conv3")(),
        )
        weights = [[(kernel[part], bias[part]) for kernel, bias in layers] for part in range(parts)]
        # Tables known now are shared by all clips, and their repeated work can be found ahead.
        shared = {part: t[0] for part, t in enumerate(tables) if isinstance(t, np.ndarray)}
        own = {part: t for part, t in enumerate(tables) if part not in shared}

        @partial(jax.checkpoint, policy=jax.checkpoint_policies.save_only_these_names(RESIDUALS))
        def one_clip(clip: tuple[Array, dict[int, Any]]) -> list[Array]:
            video, own_tables = clip
            return [
                _part_features(weights[part], video, table, self.pool)
                for part, table in sorted((shared | own_tables).items())
            ]

        return Encoding(map_clips(one_clip, (videos, own)))

    @nn.nowrap
    def check(self, config: ModelConfig) -> None:
        if min(*self.kernels, *self.first_shape, *self.second_shape, self.pool) < 1:
            raise SettingError("kernel counts, kernel shapes and pool must all be at least 1")
        fewest = self.first_shape[0] + self.second_shape[0] - 1
        if config.frames_per_part < fewest:
            raise SettingError(
                f"the two 3D convolutions span {fewest} frames, so frames_per_part cannot be "
                f"{config.frames_per_part}"
            )
        if min(self._last_map(*config.frame_size)) < 1:
            least = tuple(
                (second + self.pool - 1) * self.pool + first - 1
                for first, second in zip(self.first_shape[1:], self.second_shape[1:], strict=True)
            )
            raise SettingError(
                f"nothing of a {config.frame_size} frame is left after two convolutions and "
                f"poolings: frame_size must be at least {least}"
            )

    @nn.nowrap
    def adapt(self, trained: Params, fresh: Params, old: ModelConfig, new: ModelConfig) -> Params:
        """A new channel starts with a copy of the old first channel's kernels (section 5.2)."""

        def kernels(channel: Channel) -> np.ndarray:
            donor = channel if channel in old.channels else old.channels[0]
            kernel = np.asarray(trained["conv1"]["kernel"])[..., old.planes_of(donor), :]
            if donor == channel:
                return kernel
            # Between one plane and three, the response to a grey picture is kept.
            count = new.plane_channels.count(channel)
            return np.repeat(kernel.sum(axis=-2, keepdims=True) / count, count, axis=-2)

        kernel = np.concatenate([kernels(channel) for channel in new.channels], axis=-2)
        return trained | {"conv1": trained["conv1"] | {"kernel": kernel}}

    @nn.nowrap
    def _last_map(self, height: int, width: int) -> tuple[int, int]:
        for _, rows, columns in (self.first_shape, self.second_shape):
            height = pooled_size(height, rows, self.pool)
            width = pooled_size(width, columns, self.pool)
        return height, width


class _Kernels(nn.Module):
    """A grouped layer's kernel, `[parts, groups, ..., kernels]`, and its bias."""

    shape: tuple[int, ...]

    @nn.compact
    def __call__(self) -> tuple[Array, Array]:
        draw = nn.initializers.variance_scaling(1, "fan_in", "uniform", batch_axis=(0, 1))
        kernel = self.param("kernel", draw, self.shape)
        return kernel, self.param("bias", nn.initializers.zeros, (*self.shape[:2], self.shape[-1]))


def _part_features(
    weights: list[tuple[Array, Array]], video: Array, table: Any, pool: int
) -> Array:
    """One part's `[segments, features]`. Each layer sees each distinct input once."""
    if isinstance(table, np.ndarray):
        frames, places = np.unique(table, return_inverse=True)
    else:
        frames, places = table.ravel(), np.arange(table.size)
    places = places.reshape(table.shape)

    maps = video[frames].transpose(3, 0, 1, 2)[None]
    for kernel, bias in weights[:2]:
        windows, places = distinct_rows(sliding_window_view(places, kernel.shape[1], axis=1))
        maps = pooled_convolution(maps, kernel, bias, windows, pool)
        maps = maps.reshape(-1, 1, *maps.shape[2:])

    kernel, bias = weights[2]
    groups, _, count = maps.shape[:3]
    responses = maps.reshape(groups, count, -1) @ kernel.reshape(groups, -1, kernel.shape[-1])
    features = jnp.tanh(responses.swapaxes(0, 1) + bias)  # Eq. 10
    return features[places].reshape(len(places), -1)
