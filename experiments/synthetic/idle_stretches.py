"""Long recordings with known labels: clips joined with stretches in which nothing happens."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from experiments.synthetic.perturbations import clutter
from lcnn_jax.data.dataset import Example
from lcnn_jax.reading.clip import Clip, StreamName, key_positions, nearest
from lcnn_jax.reading.read import read_clip

_PAUSE_FRAMES = (10, 30)
_SHOT_FRAMES = (10, 60)
_DEPTH_NOISE, _SPECKLE, _HOLES, _HOLE_SIDE = 0.01, 0.005, 0.04, 4
_COLOUR_NOISE, _FLICKER = 5, 0.04

Random = np.random.Generator
# From the frames of the clips on either side, makes a stretch of the given length.
MakeIdle = Callable[[np.ndarray, np.ndarray, int, Random], np.ndarray]


class Stretch(NamedTuple):
    """Part of a recording. It has no label if it is idle."""

    label: str | None
    frames: np.ndarray


def joined_recording(
    examples: Sequence[Example],
    stream: StreamName,
    kind: str,
    idle_frames: tuple[int, int],
    random: Random,
) -> Iterator[Stretch]:
    """The clips in order, with an idle stretch of one of the `KINDS` before and after each."""
    make_idle = KINDS[kind]
    before = None
    for example in [*examples, None]:
        after = before if example is None else example.read().frames(stream)
        assert after is not None
        if make_idle is not None:
            length = int(random.integers(*idle_frames, endpoint=True))
            yield Stretch(
                None, make_idle(after if before is None else before, after, length, random)
            )
        if example is not None:
            yield Stretch(example.label, _paused(after, random) if kind == "paused" else after)
        before = after


def _frozen(before: np.ndarray, after: np.ndarray, length: int, random: Random) -> np.ndarray:
    """The last frame, and from a random instant the next clip's first."""
    return np.stack([before[-1], after[0]])[_after_change(length, random)]


def _noisy(before: np.ndarray, after: np.ndarray, length: int, random: Random) -> np.ndarray:
    frames = _frozen(before, after, length, random)
    noise = random.standard_normal(frames.shape, np.float32)
    if frames.ndim == 4:
        exposure = 1 + _FLICKER * random.standard_normal((length, 1, 1, 1), np.float32)
        return (frames * exposure + _COLOUR_NOISE * noise).clip(0, 255).astype(np.uint8)
    depth = frames * (1 + _DEPTH_NOISE * noise)
    speckle = random.random(frames.shape, np.float32) < _SPECKLE
    depth[speckle] = random.uniform(0.3, 1, speckle.sum()) * frames.max()
    height, width = frames.shape[1:]
    holes = random.random((length, height // _HOLE_SIDE + 1, width // _HOLE_SIDE + 1)) < _HOLES
    depth[holes.repeat(_HOLE_SIDE, 1).repeat(_HOLE_SIDE, 2)[:, :height, :width]] = 0
    return depth.clip(0, frames.max()).astype(frames.dtype)


def _sway(
    before: np.ndarray, after: np.ndarray, length: int, random: Random, rest_frames: int = 6
) -> np.ndarray:
    """The last few frames, and then the next clip's first few, played back and forth."""
    rests = (before[::-1][:rest_frames], after[:rest_frames])
    played = np.stack([back_and_forth(rest, length) for rest in rests])
    played[1] = played[1, ::-1]
    return played[_after_change(length, random), np.arange(length)]


def _blank(before: np.ndarray, after: np.ndarray, length: int, random: Random) -> np.ndarray:
    return np.zeros_like(before, shape=(length, *before.shape[1:]))


def _cuts(before: np.ndarray, after: np.ndarray, length: int, random: Random) -> np.ndarray:
    """Still shots of either performer, each standing somewhere else."""
    shots: list[np.ndarray] = []
    while len(shots) < length:
        still = (before[-1], after[0])[random.integers(2)]
        moved = np.roll(still, round(random.uniform(-0.2, 0.2) * still.shape[1]), axis=1)
        shots += [moved] * random.integers(*_SHOT_FRAMES)
    return np.stack(shots[:length])


def _room(before: np.ndarray, after: np.ndarray, length: int, random: Random) -> np.ndarray:
    """A still person in a cluttered room, seen by a faulty depth sensor."""
    still = read_clip(depth=before[-1:].repeat(length, axis=0))
    return back_and_forth(clutter(still, seed=int(random.integers(2**31))).frames("depth"), length)


def _paused(frames: np.ndarray, random: Random) -> np.ndarray:
    repeats = np.ones(len(frames), int)
    repeats[len(frames) // 2] += random.integers(*_PAUSE_FRAMES)
    return frames.repeat(repeats, axis=0)


def _after_change(length: int, random: Random) -> np.ndarray:
    """0 and then 1. In two stretches of three, the change is at one end."""
    return (np.arange(length) >= random.integers(-length, 2 * length)).astype(int)


def with_idle_colour(clip: Clip, seed: int = 0) -> Clip:
    """The clip's length again at each end: its outermost frames back and forth, with noise."""
    count, random = clip.source_frames, np.random.default_rng(seed)
    sway = back_and_forth(np.arange(min(3, count)), count)
    shown = np.concatenate([sway[::-1], np.arange(count), count - 1 - sway])

    def noisy(frames: np.ndarray) -> np.ndarray:
        return (frames + random.integers(-2, 3, frames.shape, np.int16)).clip(0, 255).astype("u1")

    frames = next(clip.frames_at("rgb", np.arange(count), count))
    fps = count / clip.duration if clip.duration else None
    longer = read_clip(noisy(frames[shown]), fps=fps)
    wanted = shown[key_positions(len(shown), longer.duration)]
    keys = np.stack(list(clip.key_frames()))[nearest(key_positions(count, clip.duration), wanted)]
    return longer.holding_keys(noisy(keys))


def back_and_forth(frames: np.ndarray, length: int) -> np.ndarray:
    return frames[np.pad(np.arange(len(frames)), (0, length), mode="reflect")[:length]]


KINDS: dict[str, MakeIdle | None] = {
    "frozen": _frozen,
    "noisy": _noisy,
    "sway": _sway,
    "fidget": partial(_sway, rest_frames=10),
    "blank": _blank,
    "cuts": _cuts,
    "room": _room,
    "paused": _frozen,
    "none": None,
}
