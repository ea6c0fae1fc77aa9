"""What the search asks of a sub-network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.errors import SettingError

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig

Videos: TypeAlias = Float[Array, "batch frames height width planes"]
FrameTable: TypeAlias = Int[np.ndarray | Array, "#batch segments frames_per_part"]
SegmentFeatures: TypeAlias = Float[Array, "batch segments features"]


class SubNetwork(nn.Module):
    """Turns segments of videos into features. Subclass it to put your own under the search."""

    def __call__(
        self, videos: Videos, tables: Sequence[FrameTable], *, train: bool
    ) -> list[SegmentFeatures]:
        """Compute the features of each part's segments.

        Args:
            videos: prepared clips.
            tables: for each part, the frames that each of its segments sees. The full search passes
                NumPy tables of the distinct segments, with a batch axis of 1. A training step on
                chosen segmentations passes JAX arrays with one segment for each clip.
            train: whether this is a training step.

        Returns:
            For each part, the features of its segments; equally many features for every part.
        """
        raise NotImplementedError

    @nn.nowrap
    def check(self, config: ModelConfig) -> None:
        """Raise `SettingError` if this sub-network cannot work under `config`."""

    @nn.nowrap
    def remap_planes(self, weights: dict[str, Any], shares: np.ndarray) -> dict[str, Any]:
        """Adapt trained weights to other channels; `shares` is `[old planes, new planes]`."""
        raise SettingError(f"{type(self).__name__} can only start from a run with its channels")
