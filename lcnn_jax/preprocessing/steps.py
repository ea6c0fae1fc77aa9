"""A clip as values at an even rate, however long it is. The chain head takes it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from lcnn_jax.errors import DataError
from lcnn_jax.preprocessing.step_encoder import StepEncoder
from lcnn_jax.preprocessing.timing import positions_at
from lcnn_jax.reading.clip import Clip, StreamName

# The first column of a prepared clip. In a training window it says what else a step may be.
PADDING, STEP, ACTIVE = 0, 1, 2

MOST_STEPS = 2**20
_LONGEST_GAP = 8  # steps of missing values that are bridged
_SHORTEST_BUCKET = 32
_ACTIVE_MOTION = (0.03, 0.97)  # of all of a clip's, from its start
_LOUD, _WIDEST_RATIO = 0.9, 6  # a quantile of deviations, and their ratio to a unit


@dataclass(frozen=True)
class StepInput:
    """A `ModelInput`. `ChainConfig` explains the fields.

    A prepared clip is `[steps, 1 + values]`. Its first column is 1, or 0 in the padding that brings
    the steps to a power of two. Missing values are NaN.
    """

    value_shape: tuple[int, ...]
    value_names: tuple[str, ...]
    encoder: StepEncoder | None
    frames_per_step: float
    seconds_per_step: float | None
    fewest_steps: int
    training_steps: int
    preprocessing_version: int

    @property
    def streams(self) -> tuple[StreamName, ...]:
        return (self.encoder.stream if self.encoder else "features",)

    @property
    def shape(self) -> tuple[None, int]:
        return None, 1 + math.prod(self.value_shape)

    def check(self, clip: Clip) -> None:
        self._count(clip)
        if not self.encoder:
            self._check_shape(self._in_order(clip).frames("features"), clip.name)

    def prepare(self, clip: Clip) -> Float[np.ndarray, "steps 1+values"]:
        values = values_at_steps(self._in_order(clip), self.encoder, self._count(clip))
        self._check_shape(values, clip.name)
        prepared = np.zeros((bucket(len(values)), self.shape[1]), np.float32)
        prepared[: len(values)] = np.c_[np.full(len(values), STEP), values.reshape(len(values), -1)]
        return prepared

    def for_training(self, prepared: np.ndarray) -> np.ndarray:
        """`training_steps` round the clip's motion. Beyond its ends, the end frames are held."""
        values = prepared[: self.last_boundary(prepared), 1:]
        start, end = active_span(values)
        pace = max(1, 1.25 * (end - start) / self.training_steps)
        steps = (start + end) / 2 + pace * (
            np.arange(self.training_steps) + 0.5 - self.training_steps / 2
        )
        kinds = np.where((steps >= 0) & (steps < len(values)), STEP, PADDING)
        kinds[(steps >= start) & (steps < end)] = ACTIVE
        return np.c_[kinds, values[steps.astype(int).clip(0, len(values) - 1)]].astype(np.float32)

    def stack(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        steps = max(map(len, prepared))
        return np.stack([np.pad(each, ((0, steps - len(each)), (0, 0))) for each in prepared])

    def last_boundary(self, prepared: np.ndarray) -> int:
        return int(np.count_nonzero(prepared[:, 0]))

    def contract(self) -> dict[str, Any]:
        source = "what the run's encoder gives" if self.encoder else "the features"
        return {
            "axes": ["batch", "steps", "columns"],
            "value_shape": self.value_shape,
            "value_names": self.value_names,
            "frames_per_step": self.frames_per_step,
            "seconds_per_step": self.seconds_per_step,
            "preparation": [
                f"Cut the clip into {self.fewest_steps} or more equal steps of about that length.",
                f"Average {source} over each step. Bridge gaps of up to {_LONGEST_GAP} steps.",
                "Give each step a 1, and then its values in row order, with NaN for missing ones.",
                "Bring a batch's clips to one length with rows of 0.",
            ],
        }

    def _in_order(self, clip: Clip) -> Clip:
        """Programs save the same columns in different orders."""
        if not self.value_names or clip.feature_names in ((), self.value_names):
            return clip
        places = {name: at for at, name in enumerate(clip.feature_names)}
        if absent := [name for name in self.value_names if name not in places]:
            raise DataError(
                f"{clip.name}: has no features named {', '.join(map(repr, absent[:5]))}, which "
                "the model takes; use the names that most training clips have"
            )
        values = clip.frames("features")[:, [places[name] for name in self.value_names]]
        return replace(clip, features=values, feature_names=self.value_names)

    def _check_shape(self, values: np.ndarray, name: str) -> None:
        if values.shape[1:] != self.value_shape:
            raise DataError(
                f"{name}: has {_describe(values.shape[1:])} for each frame, but the model takes "
                f"{_describe(self.value_shape)}"
            )

    def _count(self, clip: Clip) -> int:
        steps = step_count(clip, self.frames_per_step, self.seconds_per_step)
        if steps > MOST_STEPS:
            raise DataError(f"{clip.name}: has over {MOST_STEPS:,} steps; cut it, or check its fps")
        return max(steps, self.fewest_steps)


def step_count(clip: Clip, frames_per_step: float, seconds_per_step: float | None) -> int:
    if seconds_per_step and clip.duration:
        return max(1, round(clip.duration / seconds_per_step))
    return max(1, round(clip.source_frames / frames_per_step))


def bucket(steps: int) -> int:
    """There are few of these lengths, and so few compilations."""
    return max(_SHORTEST_BUCKET, 1 << (steps - 1).bit_length())


def values_at_steps(clip: Clip, encoder: StepEncoder | None, count: int) -> np.ndarray:
    """`[count, ...]`, for that many equal steps."""
    if encoder:
        values = encoder.encode(clip, positions_at(clip, (np.arange(count) + 0.5) / count))
    else:
        frames, edges = clip.frames("features"), positions_at(clip, np.arange(count + 1) / count)
        values = _averaged(frames, edges * len(frames) / clip.source_frames)
    return _bridged(values.reshape(count, -1)).reshape(values.shape).astype(np.float32)


def active_span(values: np.ndarray) -> tuple[int, int]:
    """The steps that hold nearly all the motion. Only training starts from this guess."""
    values = values.reshape(len(values), -1).astype(np.float64)
    changes = np.nan_to_num(np.diff(values, axis=0, prepend=values[:1]))
    smooth = ndimage.uniform_filter1d(changes, 3, axis=0, mode="nearest")
    units = shared_units(np.sqrt(np.square(smooth).mean(axis=0)))
    speed = np.linalg.norm(smooth / (units + 1e-30), axis=1)
    # A clip that never rests has no quiet steps to tell its noise by.
    above_noise = (speed - min(1.5 * np.quantile(speed, 0.2), 0.3 * speed.max())).clip(0)
    if not above_noise.any():
        return 0, len(values)
    start, last = np.searchsorted(above_noise.cumsum() / above_noise.sum(), _ACTIVE_MOTION)
    return int(start), int(last) + 1


def shared_units(deviations: np.ndarray) -> np.ndarray:
    """What to divide columns of one kind by; 0 for one that never varies.

    They share a unit, so that one which only trembles stays quiet. But they may have been measured
    in different units, so none is left much quieter or louder than the rest.
    """
    loud = np.quantile(deviations[deviations > 0], _LOUD) if deviations.any() else 0
    return np.clip(loud, deviations / _WIDEST_RATIO, deviations * _WIDEST_RATIO)


def _averaged(frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of the known values between edges, over at least a frame's width."""
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.maximum(np.diff(edges), 1)
    ends = np.stack([middles - widths / 2, middles + widths / 2]).clip(0, len(frames))
    whole = ends.astype(int).clip(max=len(frames) - 1)
    rest = (ends - whole).reshape(*ends.shape, *[1] * (frames.ndim - 1))

    def integral(values: np.ndarray) -> np.ndarray:
        up_to = np.cumsum(values, axis=0, dtype=np.float64)[whole] - (1 - rest) * values[whole]
        return up_to[1] - up_to[0]

    weights, totals = integral(~np.isnan(frames)), integral(np.nan_to_num(frames))
    return np.divide(totals, weights, out=np.full_like(totals, np.nan), where=weights > 1e-3)


def _bridged(values: np.ndarray) -> np.ndarray:
    """Fills short gaps in each column along a straight line. Long ones stay missing."""
    steps = np.arange(len(values))
    for column in np.flatnonzero(np.isnan(values).any(axis=0) & ~np.isnan(values).all(axis=0)):
        missing = np.isnan(values[:, column])
        gaps, _ = ndimage.label(missing)
        short = missing & (np.bincount(gaps)[gaps] <= _LONGEST_GAP)
        values[short, column] = np.interp(steps[short], steps[~missing], values[~missing, column])
    return values


def _describe(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} points in {shape[1]}D" if len(shape) == 2 else f"{shape[0]} values"
