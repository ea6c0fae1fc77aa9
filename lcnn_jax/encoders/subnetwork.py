"""What the search asks of a sub-network."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float, Int

from lcnn_jax.errors import SettingError
from lcnn_jax.preprocessing.frames import FrameInput

Params: TypeAlias = dict[str, Any]
Videos: TypeAlias = Float[Array, "batch frames height width planes"]
FrameTable: TypeAlias = Int[np.ndarray | Array, "#batch segments frames_per_part"]

# The weights of `SubNetwork.precompute` live under this key of the variables.
PRETRAINED = "pretrained"


class Grid(Protocol):
    """What the built-in sub-networks need to know of a `ModelConfig`."""

    @property
    def input(self) -> FrameInput: ...

    @property
    def frames_per_part(self) -> int: ...


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vectors along a table's last axis, and which of them stands at each place."""
    rows, places = np.unique(table.reshape(-1, table.shape[-1]), axis=0, return_inverse=True)
    return rows, places.reshape(table.shape[:-1]).astype(np.int32)


class Mixtures(NamedTuple):
    """Segment features that are weighted sums of a few vectors, left for the next layer to add up.

    The features fall into equal groups, and each group has shares of its own.
    """

    shares: Float[np.ndarray | Array, "#batch segments groups count"]
    vectors: Float[Array, "batch count features"]


class Encoding(NamedTuple):
    """What a sub-network returns.

    Attributes:
        parts: for each part, the features of its segments; equally many for every part.
        intervals: features of each interval between anchors, which `alignment_weight` needs.
    """

    parts: Sequence[Float[Array, "batch segments features"] | Mixtures]
    intervals: Float[Array, "batch intervals _"] | None = None


class SubNetwork(nn.Module):
    """Turns segments of videos into features. Subclass it to put your own under the search."""

    def __call__(
        self, videos: Videos, tables: Sequence[FrameTable], config: Grid, *, train: bool
    ) -> Encoding:
        """Compute the features of each part's segments.

        Args:
            videos: prepared clips, after `precompute`.
            tables: for each part, the frames that each of its segments sees. The full search passes
                NumPy tables of the distinct segments, with a batch axis of 1. A training step on
                chosen segmentations passes JAX arrays with one segment for each clip.
            config: the model's settings.
            train: whether this is a training step.
        """
        raise NotImplementedError

    @nn.nowrap
    def check(self, config: Grid) -> None:
        """Raise `SettingError` if this sub-network cannot work under `config`."""

    @property
    def has_frozen_stage(self) -> bool:
        """Whether it has a `precompute` of its own, whose output training keeps for each clip."""
        return type(self).precompute is not SubNetwork.precompute

    @nn.nowrap
    def precompute(self, pretrained: Params, videos: Videos, config: Grid) -> Array:
        """The first stage, which never learns, so that training runs it once for each clip."""
        return videos

    @nn.nowrap
    def adapt(self, trained: Params, fresh: Params, old: Grid, new: Grid) -> Params:
        """One collection of trained variables, made to suit a config with other channels."""
        raise SettingError(f"{type(self).__name__} can only start from a run with its channels")
