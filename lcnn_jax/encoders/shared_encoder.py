"""Sub-networks that encode each frame once, for all parts, and then pool over each segment."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders.subnetwork import (
    Encoding,
    FrameTable,
    Grid,
    Mixtures,
    Params,
    SubNetwork,
    Videos,
)
from lcnn_jax.errors import SettingError
from lcnn_jax.preprocessing.frames import FRAMES_PER_INTERVAL

_THIRDS = 3


class SharedEncoder(SubNetwork):
    """Residual convolutions in time over `encode`'s features; each third of a segment is averaged.

    Attributes:
        size: features of an interval.
        dilations: for each convolution, how many intervals away its outer taps lie.
    """

    size: int = 128
    dilations: tuple[int, ...] = (1, 2, 4)

    def encode(
        self, videos: Videos, config: Grid, train: bool
    ) -> dict[str, Float[Array, "batch intervals _"]]:
        """Features of each interval, by view of the clip. Layers are named `VIEW_...`."""
        raise NotImplementedError

    @nn.compact
    def __call__(
        self, videos: Videos, tables: Sequence[FrameTable], config: Grid, *, train: bool
    ) -> Encoding:
        def project(values: Array, name: str) -> Array:
            draw = nn.initializers.lecun_uniform()
            return nn.Dense(self.size, use_bias=False, kernel_init=draw, name=name)(values)

        def activate(values: Array, name: str) -> Array:
            return nn.relu(nn.BatchNorm(not train, momentum=0.9, name=name)(values))

        views = self.encode(videos, config, train)
        projected = [project(features, f"{view}_dense") for view, features in views.items()]
        intervals = activate(sum(projected[1:], projected[0]), "norm")
        for layer, reach in enumerate(self.dilations):
            # Repeating the ends, unlike padding with zeros, does not tell a frame where it is.
            padded = jnp.pad(intervals, ((0, 0), (reach, reach), (0, 0)), mode="edge")
            taps = [padded[:, : -2 * reach], intervals, padded[:, 2 * reach :]]
            mixed = project(jnp.concatenate(taps, axis=-1), f"time{layer}_dense")
            intervals += activate(mixed, f"time{layer}_norm")
        return Encoding([_pool(intervals, table) for table in tables], intervals)

    @nn.nowrap
    def check(self, config: Grid) -> None:
        if config.frames_per_part % _THIRDS:
            raise SettingError(
                "segments are pooled in thirds, so frames_per_part must be a multiple of 3, not "
                f"{config.frames_per_part}"
            )
        if config.input.standardise:
            raise SettingError("this sub-network takes frames from 0 to 1: leave standardise off")

    @nn.nowrap
    def adapt(self, trained: Params, fresh: Params, old: Grid, new: Grid) -> Params:
        """A new channel's layers start from the old first channel's, wherever those fit."""

        def layer(name: str) -> Params:
            donor = trained.get(name) or trained.get(
                f"{old.input.channels[0]}_{name.partition('_')[2]}"
            )
            fits = jax.tree.map(np.shape, donor) == jax.tree.map(np.shape, fresh[name])
            return donor if donor and fits else fresh[name]

        return {name: layer(name) for name in fresh}


def interval_filters(frames: int) -> np.ndarray:
    """Weights `[3, frames, intervals]`: the picture, its motion, and how it differs from usual."""
    identity = np.eye(frames, dtype=np.float32)
    starts = np.arange(0, frames, FRAMES_PER_INTERVAL)
    before, early, late, after = (
        identity[:, np.clip(starts + step, 0, frames - 1)] for step in range(-1, 3)
    )
    picture = (early + late) / 2
    return np.stack([picture, after - before, picture - 1 / frames])


def _pool(intervals: Array, table: FrameTable) -> Mixtures:
    count = intervals.shape[1]
    drawn = table[..., None] // FRAMES_PER_INTERVAL == np.arange(count)
    thirds = drawn.astype(np.float32).reshape(*table.shape[:2], _THIRDS, -1, count)
    return Mixtures(thirds.mean(axis=3), jnp.tile(intervals, _THIRDS))
