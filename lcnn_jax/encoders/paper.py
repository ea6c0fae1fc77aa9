"""The sub-networks of section 4.2: two 3D convolutions with pooling, then a 2D convolution."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.lib.stride_tricks import sliding_window_view

from lcnn_jax.encoders.pooled_convolution import kernel_spectrum, pooled_convolution, pooled_size
from lcnn_jax.encoders.subnetwork import (
    Encoding,
    FrameTable,
    Grid,
    Params,
    SubNetwork,
    Videos,
    distinct_rows,
)
from lcnn_jax.errors import SettingError
from lcnn_jax.settings import Channel
from lcnn_jax.support.batching import in_chunks

# A CPU takes this many segments of a part at once: several clips' in a step, one's in a search.
_SEGMENTS_IN_CACHE = 8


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
        self, videos: Videos, tables: Sequence[FrameTable], config: Grid, *, train: bool
    ) -> Encoding:
        c1, c2, c3 = self.kernels
        height, width, planes = videos.shape[2:]
        parts = len(tables)
        kernel1, bias1 = _Kernels((parts, 1, *self.first_shape, planes, c1), name="conv1")()
        kernel2, bias2 = _Kernels((parts, c1, *self.second_shape, 1, c2), name="conv2")()
        last_shape = (parts, c1 * c2, *self._last_map(height, width), c3)
        widths = (width, pooled_size(width, self.first_shape[2], self.pool))
        spectra = [
            jax.vmap(partial(kernel_spectrum, width=each, pool=self.pool))(kernel)
            for kernel, each in zip((kernel1, kernel2), widths, strict=True)
        ]
        layers = (*zip(spectra, (bias1, bias2), strict=True), _Kernels(last_shape, name="conv3")())
        # Tables known now are shared by all clips, and their repeated work can be found ahead.
        shared = {part: t[0] for part, t in enumerate(tables) if isinstance(t, np.ndarray)}
        own = {part: t for part, t in enumerate(tables) if part not in shared}
        is_alone = videos.shape[0] == 1

        def features(weights: list[Any], clips: tuple[Array, dict[int, Array]]) -> list[Array]:
            videos, own_tables = clips
            found: list[Array] = []
            for part, table in sorted((shared | own_tables).items()):
                found.append(self._part_features(weights[part], videos, table))
                if is_alone:
                    # Makes the next part wait, and so reuse this one's scratch space. Over 32 MB,
                    # glibc would map that anew in each call, at half the cost of a clip.
                    videos += jax.lax.stop_gradient(0 * found[-1][0, 0, 0])
            return found

        weights = [[(kernel[part], bias[part]) for kernel, bias in layers] for part in range(parts)]
        on_a_cpu = max(1, _SEGMENTS_IN_CACHE // max(table.shape[1] for table in tables))
        return Encoding(in_chunks(features, weights, (videos, own), on_a_cpu))

    @nn.nowrap
    def check(self, config: Grid) -> None:
        if min(*self.kernels, *self.first_shape, *self.second_shape, self.pool) < 1:
            raise SettingError("kernel counts, kernel shapes and pool must all be at least 1")
        fewest = self.first_shape[0] + self.second_shape[0] - 1
        if config.frames_per_part < fewest:
            raise SettingError(
                f"the two 3D convolutions span {fewest} frames, so frames_per_part cannot be "
                f"{config.frames_per_part}"
            )
        if min(self._last_map(*config.input.frame_size)) < 1:
            least = tuple(
                (second + self.pool - 1) * self.pool + first - 1
                for first, second in zip(self.first_shape[1:], self.second_shape[1:], strict=True)
            )
            raise SettingError(
                f"nothing of a {config.input.frame_size} frame is left after two convolutions and "
                f"poolings: frame_size must be at least {least}"
            )

    @nn.nowrap
    def adapt(self, trained: Params, fresh: Params, old: Grid, new: Grid) -> Params:
        """A new channel starts with a copy of the old first channel's kernels (section 5.2)."""

        def kernels(channel: Channel) -> np.ndarray:
            donor = channel if channel in old.input.channels else old.input.channels[0]
            kernel = np.asarray(trained["conv1"]["kernel"])[..., old.input.planes_of(donor), :]
            if donor == channel:
                return kernel
            # Between one plane and three, the response to a grey picture is kept.
            count = new.input.plane_channels.count(channel)
            return np.repeat(kernel.sum(axis=-2, keepdims=True) / count, count, axis=-2)

        kernel = np.concatenate([kernels(channel) for channel in new.input.channels], axis=-2)
        return trained | {"conv1": trained["conv1"] | {"kernel": kernel}}

    @nn.nowrap
    def _part_features(self, weights: list[Any], videos: Array, table: Any) -> Array:
        """One part's `[clips, segments, features]`. Each layer sees each distinct input once."""
        clips, _, height, width, planes = videos.shape
        if isinstance(table, np.ndarray):
            frames, places = np.unique(table, return_inverse=True)
        else:
            frames, places = table.reshape(clips, -1), np.arange(table[0].size)
        places = places.reshape(table.shape[-2:])

        maps = videos[np.arange(clips)[:, None], frames].transpose(4, 1, 2, 0, 3)
        # The width comes first in a step of its own, which XLA folds into the first product.
        maps = maps.reshape(-1, width).T.reshape(width, 1, planes, -1, height, clips)
        for layer, (time, _, columns) in enumerate((self.first_shape, self.second_shape)):
            windows, places = distinct_rows(sliding_window_view(places, time, axis=1))
            spectrum, bias = weights[layer]
            maps = pooled_convolution(maps, spectrum, bias, windows, columns)
            maps = maps.reshape(len(maps), -1, 1, *maps.shape[3:])

        kernel, bias = weights[2]
        features = jnp.tanh(jnp.einsum("xgwyn,gyxk->nwgk", maps[:, :, 0], kernel) + bias)  # Eq. 10
        return features[:, places].reshape(clips, len(places), -1)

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
