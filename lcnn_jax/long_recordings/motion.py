"""Measures how much moves at each tick, in a way that noise, sway and cuts do not count.

A frame becomes planes of logarithmic levels, so that no unit or exposure is assumed. A pixel has
changed if it is well below every level seen near it around another instant. For depth that means
nearer, so a hole that opens is never a change. Colour has each of its planes negated too.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from lcnn_jax.long_recordings.tape import Tape
from lcnn_jax.long_recordings.ticks import Lengths
from lcnn_jax.preprocessing.active_region import despeckle
from lcnn_jax.preprocessing.neighbourhood import extreme_nearby
from lcnn_jax.reading.clip import StreamName

_SCALE = 256  # levels are int16, which is fast
_MISSING = 2**14
_BLACK_LEVEL = 60  # added to colour, whose darkest values are mostly noise
_LEAST_CONTRAST = 0.13
# As a share of the depth, and of a colour frame's contrast.
_LEAST_CHANGE = {"depth": 0.02 * _SCALE, "rgb": 0.5 * _SCALE}
_NOISE_MARGIN = 3  # times the median change from one frame to the next

# Shares of a typical activity. Two lags, since a repeated movement can be back where it was at one.
_LAGS = (0.075, 0.18)
_AROUND = 0.03
_STRIDE = 0.03
# A cut changes this share of the pixels, and this many times as much as the frames near it do.
_LEAST_CUT, _CUT_CONTRAST = 0.002, 4
_BATCH = 16


class Motion(NamedTuple):
    """What happens at one tick.

    Attributes:
        share: of the pixels that move, slowly or fast.
        quick: of those that move fast. It falls at rests that are too brief to show in `share`.
        cut: of those that a cut just before this tick changed; 0 if there is none.
    """

    share: float
    quick: float
    cut: float


class _Look(NamedTuple):
    levels: np.ndarray
    limits: np.ndarray  # below these, a level in another frame is a change
    jump: float  # the share of pixels changed since the tick before


def lookahead(lengths: Lengths) -> int:
    """How many ticks beyond one are read before its motion is known."""
    return 3 * _lags(lengths)[-1] + _BATCH


def measure_motion(
    frames: Iterable[np.ndarray], stream: StreamName, count: int, lengths: Lengths
) -> Iterator[Motion]:
    """The motion at each of `count` ticks.

    A tick moves if it differs both from earlier and from later ones of its shot. At a cut too small
    to be noticed, only one of the two holds.
    """
    lags, around, stride = _lags(lengths), lengths.ticks(_AROUND), lengths.ticks(_STRIDE)
    reach = lags[-1] + around
    looks = Tape(_looks(frames, stream), count, 2 * lookahead(lengths))
    cuts = Tape(_cuts(looks, lags[-1]), count, 2 * lookahead(lengths))

    @lru_cache(4 * reach)
    def outline(tick: int, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """What lasts for two ticks, so is not flicker; and the limits, with their holes filled."""
        other = tick + 1 if tick < last else max(first, tick - 1)
        limits = np.minimum(looks[first].limits, looks[last].limits)
        return (
            np.maximum(looks[tick].levels, looks[other].levels),
            np.minimum(limits, looks[tick].limits, out=limits),
        )

    def shares_at(tick: int) -> tuple[float, float]:
        first = next((at for at in range(tick, max(0, tick - reach), -1) if cuts[at]), 0)
        after = range(tick + 1, min(count, tick + reach + 1))
        last = next((at for at in after if cuts[at]), count) - 1

        def outline_at(at: int) -> tuple[np.ndarray, np.ndarray]:
            at = min(max(at, first), last)
            return outline(at, max(at - around, first), min(at + around, last))

        levels, limits = outline_at(tick)

        def changes(direction: int) -> list[float]:
            others = (outline_at(tick + direction * lag) for lag in lags)
            return [_changed(levels, other[1]) + _changed(other[0], limits) for other in others]

        behind = changes(-1)
        ahead = changes(1) if any(behind) else behind
        return min(max(behind), max(ahead)), min(behind[0], ahead[0])

    shares = (0.0, 0.0)
    for tick in range(count):
        if tick % stride == 0 or cuts[tick]:
            shares = shares_at(tick)
        yield Motion(*shares, cuts[tick])


def _lags(lengths: Lengths) -> list[int]:
    return [lengths.ticks(share, least) for share, least in zip(_LAGS, (2, 4), strict=True)]


def _cuts(looks: Tape[_Look], reach: int) -> Iterator[float]:
    for tick in range(len(looks)):
        jump = looks[tick].jump
        if jump < _LEAST_CUT:
            yield 0.0
            continue
        near = range(max(0, tick - reach), min(len(looks), tick + reach + 1))
        # The third largest, since this jump is among them and another cut may be.
        usual = sorted([0, 0, *(looks[at].jump for at in near)])[-3]
        yield jump if jump > _CUT_CONTRAST * usual else 0.0


def _looks(frames: Iterable[np.ndarray], stream: StreamName) -> Iterator[_Look]:
    frames = iter(frames)
    previous, earlier_noise = None, 0
    while batch := list(itertools.islice(frames, _BATCH)):
        all_levels = _LEVELS[stream](np.stack(batch))
        for levels, limits in zip(all_levels, _lowest_nearby(all_levels), strict=True):
            noise = 0 if previous is None else _median_change(previous.levels, levels)
            # The smaller of two, or a cut would be taken for noise and hide itself.
            limits -= int(max(_NOISE_MARGIN * min(noise, earlier_noise), _LEAST_CHANGE[stream]))
            jump = 0.0
            if previous is not None:
                jump = _changed(levels, previous.limits) + _changed(previous.levels, limits)
            previous, earlier_noise = _Look(levels, limits, jump), noise
            yield previous


def _depth_levels(frames: np.ndarray) -> np.ndarray:
    depth = despeckle(frames)
    levels = np.maximum(depth, np.float32(1e-20), dtype=np.float32)
    np.log(levels, out=levels)
    levels *= _SCALE
    return np.where(depth > 0, levels.astype(np.int16), np.int16(_MISSING))[:, None]


def _colour_levels(frames: np.ndarray) -> np.ndarray:
    planes = np.moveaxis(frames, -1, 1).astype(np.float32, order="C")
    planes += _BLACK_LEVEL
    np.log(planes, out=planes)
    # Exposure and white balance drift.
    planes -= planes.mean(axis=(2, 3), keepdims=True)
    planes *= _SCALE / planes.std(axis=(1, 2, 3), keepdims=True).clip(_LEAST_CONTRAST)
    levels = planes.clip(-_MISSING / 2, _MISSING / 2).astype(np.int16)
    return np.concatenate([levels, -levels], axis=1)


_LEVELS: dict[StreamName, Callable[[np.ndarray], np.ndarray]] = {
    "depth": _depth_levels,
    "rgb": _colour_levels,
}


def _median_change(before: np.ndarray, after: np.ndarray) -> int:
    before, after = before[:3, ::4, ::4], after[:3, ::4, ::4]
    changes = np.abs(after - before)[np.maximum(before, after) < _MISSING]
    return int(np.sort(changes)[len(changes) // 2]) if len(changes) else 0


def _lowest_nearby(levels: np.ndarray) -> np.ndarray:
    """The 3x3 minimum, which forgives an outline that wavers by a pixel."""
    return extreme_nearby(levels, np.minimum)


def _changed(levels: np.ndarray, limits: np.ndarray) -> float:
    """The share of 2x2 squares that lie wholly below their limits."""
    planes = levels < limits
    if not planes.any():
        return 0.0
    below = reduce(np.logical_or, planes)
    pairs = below[1:] & below[:-1]
    return np.count_nonzero(pairs[:, 1:] & pairs[:, :-1]) / below.size
