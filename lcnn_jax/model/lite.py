"""A small frame encoder that all parts share, so that each frame is encoded once."""

from __future__ import annotations

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp

from lcnn_jax.model.segmentation import FRAMES_PER_INTERVAL
from lcnn_jax.model.subnetwork import FrameTable, SegmentFeatures, SubNetwork, Videos
from lcnn_jax.model.temporal_parts import TemporalParts


class LiteNetwork(SubNetwork):
    widths: tuple[int, ...] = (16, 32, 64, 64)
    size: int = 128
    layers: int = 1
    weighted: bool = False
    dropout: float = 0.0
    motion: str = "wide"
    first: int = 3
    pool: str = "flat"
    strides: tuple[int, ...] = (2, 2, 2, 2, 2)

    @nn.compact
    def __call__(
        self, videos: Videos, tables: Sequence[FrameTable], *, train: bool
    ) -> list[SegmentFeatures]:
        batch = len(videos)
        early, late = videos[:, 0::FRAMES_PER_INTERVAL], videos[:, 1::FRAMES_PER_INTERVAL]
        before = jnp.concatenate([early[:, :1], late[:, :-1]], axis=1)
        after = jnp.concatenate([early[:, 1:], late[:, -1:]], axis=1)
        planes = {
            "wide": lambda: [(early + late) / 2, after - before],
            "two": lambda: [(early + late) / 2, late - before, after - early],
            "mean": lambda: [
                (early + late) / 2,
                after - before,
                (early + late) / 2 - videos.mean(1, keepdims=True),
            ],
            "only": lambda: [after - before, (early + late) / 2 - videos.mean(1, keepdims=True)],
        }[self.motion]()
        maps = jnp.concatenate(planes, axis=-1)
        maps = maps.reshape(-1, *maps.shape[2:])
        for i, width in enumerate(self.widths):
            k = self.first if i == 0 else 3
            maps = nn.Conv(width, (k, k), strides=self.strides[i], use_bias=False)(maps)
            maps = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(maps))
        if self.pool == "max":
            maps = maps.max((1, 2))
        intervals = maps.reshape(batch, early.shape[1], -1)
        return TemporalParts(self.size, self.layers, self.weighted, self.dropout)(
            intervals, tables, train
        )
