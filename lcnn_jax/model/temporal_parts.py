"""From features of single frames to features of segments, for encoders that all parts share."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lcnn_jax.model.segmentation import FRAMES_PER_INTERVAL
from lcnn_jax.model.subnetwork import FrameTable, SegmentFeatures

PHASES = 3


class TemporalParts(nn.Module):
    """Mixes each interval's features with its neighbours', then pools each third of a segment."""

    size: int
    layers: int = 1
    weighted: bool = False
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self,
        intervals: Float[Array, "batch intervals _"],
        tables: Sequence[FrameTable],
        train: bool,
    ) -> list[SegmentFeatures]:
        def normalised(values: Array) -> Array:
            return nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(values))

        intervals = nn.Dropout(self.dropout, deterministic=not train)(intervals)
        intervals = normalised(nn.Dense(self.size, use_bias=False)(intervals))
        for _ in range(self.layers):
            # Repeating the ends, unlike padding with zeros, does not tell a frame where it is.
            padded = jnp.pad(intervals, ((0, 0), (1, 1), (0, 0)), mode="edge")
            around = jnp.concatenate([padded[:, :-2], intervals, padded[:, 2:]], axis=-1)
            intervals += normalised(nn.Dense(self.size, use_bias=False)(around))
        return [self._pool(intervals, table, len(tables)) for table in tables]

    def _pool(self, intervals: Array, table: FrameTable, parts: int) -> SegmentFeatures:
        batch, count, _ = intervals.shape
        rows, segments, _ = table.shape
        drawn = jax.nn.one_hot(table // FRAMES_PER_INTERVAL, count)
        shares = drawn.reshape(rows, segments, PHASES, -1, count).mean(axis=3)
        if self.weighted:
            span = (table[..., -1] - table[..., 0] + 1) / FRAMES_PER_INTERVAL
            shares *= (span * parts / count)[..., None, None]
        return (shares.reshape(rows, -1, count) @ intervals).reshape(batch, segments, -1)
