"""A user's own function from frames to a vector for each step."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from lcnn_jax.errors import SettingError, require_choice
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.feature_values import as_features


@dataclass(frozen=True)
class StepEncoder:
    """Puts your own network, or any function of frames, under the preset `auto`.

    Attributes:
        function: takes one frame for each of up to 256 consecutive steps, as a `Clip` holds them,
            and returns `[steps, values]`, or joints as `[steps, points, 2 or 3]`. NaN is missing.
        stream: which frames it takes: `rgb`, `depth` or `features`.
        weights: frozen arrays, in any nesting. With them, it is called as `function(weights,
            frames)`. A run keeps only their hash, by which it refuses others.
    """

    function: Callable[..., Any]
    stream: StreamName = "rgb"
    weights: Any = field(default=None, compare=False, repr=False, metadata={"stored": False})
    weights_hash: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        require_choice("stream", self.stream, StreamName)
        if not callable(self.function):
            raise SettingError("a StepEncoder needs a function of frames")
        if self.weights is not None:
            digest = hashlib.sha256()
            for array in jax.tree.leaves(self.weights):
                digest.update(np.asarray(array).tobytes())
            object.__setattr__(self, "weights_hash", digest.hexdigest()[:32])

    def encode(self, batches: Iterable[np.ndarray], name: str) -> np.ndarray:
        given = () if self.weights is None else (self.weights,)
        pieces = []
        for frames in batches:
            values = np.asarray(self.function(*given, frames))
            if values.shape[:1] != frames.shape[:1]:
                raise SettingError(
                    f"the encoder must return a row for each of {len(frames)} frames, but its "
                    f"result has the shape {values.shape}"
                )
            pieces.append(values)
        return as_features(np.concatenate(pieces), f"{name}, encoded")
