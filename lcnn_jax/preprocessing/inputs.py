"""What a model takes as input, apart from how it encodes and searches it."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from lcnn_jax.preprocessing.doubts import doubts
from lcnn_jax.reading.clip import Clip, StreamName, require_clip
from lcnn_jax.reading.versions import Corrections

Outlines: TypeAlias = dict[StreamName, np.ndarray]


class ModelInput(Protocol):
    @property
    def preprocessing_version(self) -> int: ...

    @property
    def streams(self) -> tuple[StreamName, ...]:
        """Those that a clip must have."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Of one prepared clip. None is a length that varies."""

    def check(self, clip: Clip) -> None:
        """Raises the `DataError` that `prepare` would, as far as that is cheap to know."""

    def prepare(self, clip: Clip) -> np.ndarray:
        """From a clip as `as_read_for` gives it."""

    def for_training(self, prepared: np.ndarray) -> np.ndarray:
        """In the one shape that all of a training set's clips have."""

    def stack(self, prepared: Sequence[np.ndarray]) -> np.ndarray: ...

    def last_boundary(self, prepared: np.ndarray) -> int:
        """The clip's end, in the unit of `Inference.boundaries`."""

    def doubts(self, prepared: np.ndarray) -> list[str]:
        """What preparing has shown to be amiss."""

    def outlines(self, clip: Clip) -> Outlines:
        """For drawing on a clip's own frames; see `Encoder.outlines`."""

    def contract(self) -> dict[str, Any]:
        """What someone without this package needs to know to make the same array."""


def as_read_for(clip: Clip, model_input: ModelInput) -> Clip:
    """The clip as the model's version of preprocessing reads it."""
    require_clip(clip)
    clip.require(model_input.streams)
    return clip.as_read_by(model_input.preprocessing_version)


def warnings_for(clip: Clip, model_input: ModelInput, prepared: np.ndarray) -> list[str]:
    """Reasons to doubt that the model sees the clip rightly."""
    corrections = Corrections(model_input.preprocessing_version, set(clip.corrections))
    found = [f"{clip.name}: {cause}" for cause in model_input.doubts(prepared)]
    return corrections.warnings(clip.name) + doubts(clip, model_input.streams) + found
