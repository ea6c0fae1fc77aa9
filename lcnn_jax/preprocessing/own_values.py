"""The user's own values at each step: a clip's features, or what their encoder gives."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from lcnn_jax.errors import DataError
from lcnn_jax.preprocessing.step_encoder import StepEncoder
from lcnn_jax.preprocessing.steps import LONGEST_GAP, Block, step_frames
from lcnn_jax.preprocessing.timing import positions_at
from lcnn_jax.reading.clip import Clip, StreamName


@dataclass(frozen=True)
class OwnValues:
    """An `Encoder`. With an empty shape, it takes any."""

    shape: tuple[int, ...]
    names: tuple[str, ...]
    encoder: StepEncoder | None

    @property
    def stream(self) -> StreamName:
        return self.encoder.stream if self.encoder else "features"

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (Block("features", self.shape),)

    def check(self, clip: Clip) -> None:
        if not self.encoder:
            self._check_shape(self._in_order(clip).frames("features"), clip.name)

    def encode(self, clip: Clip, steps: int) -> list[np.ndarray]:
        clip = self._in_order(clip)
        if self.encoder:
            values = self.encoder.encode(step_frames(clip, self.stream, steps), clip.name)
        else:
            frames = clip.frames("features")
            edges = positions_at(clip, np.arange(steps + 1) / steps)
            values = _averaged(frames, edges * len(frames) / clip.source_frames)
        self._check_shape(values, clip.name)
        return [_bridged(values.reshape(steps, -1)).reshape(values.shape)]

    def outlines(self, clip: Clip, steps: int) -> np.ndarray:
        return np.empty((len(clip.positions), 0, 2, 2))

    def _in_order(self, clip: Clip) -> Clip:
        """Programs save the same columns in different orders."""
        if not self.names or clip.feature_names in ((), self.names):
            return clip
        places = {name: at for at, name in enumerate(clip.feature_names)}
        if absent := [name for name in self.names if name not in places]:
            raise DataError(
                f"{clip.name}: has no features named {', '.join(map(repr, absent[:5]))}, which "
                "the model takes; use the names that most training clips have"
            )
        values = clip.frames("features")[:, [places[name] for name in self.names]]
        return replace(clip, features=values, feature_names=self.names)

    def _check_shape(self, values: np.ndarray, name: str) -> None:
        if self.shape and values.shape[1:] != self.shape:
            raise DataError(
                f"{name}: has {_describe(values.shape[1:])} for each frame, but the model takes "
                f"{_describe(self.shape)}"
            )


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
        short = missing & (np.bincount(gaps)[gaps] <= LONGEST_GAP)
        values[short, column] = np.interp(steps[short], steps[~missing], values[~missing, column])
    return values


def _describe(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} points in {shape[1]}D" if len(shape) == 2 else f"{shape[0]} values"
