"""Knows a clip again after it has been trimmed, rescaled, resized or re-encoded.

Another take by the same person looks the same and moves much the same, but it does not speed up,
slow down and flicker in the same frames. So clips are compared by their changes alone.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lcnn_jax.reading.clip import Clip, StreamName

# Runs store fingerprints, so `fingerprint` cannot change without a new version. The rest can.
FINGERPRINT_VERSION = 1
_GRID, _SIZE = (24, 32), 64

# Velocities that correlate this well are enough; otherwise, the mean with that of accelerations.
_SAME_VELOCITY, _SAME_MOTION = 0.94, 0.715
_LEAST_OVERLAP = 0.5  # of the shorter clip
_FEWEST_FRAMES = 8
_MOST_PACE = 5
# Only the clips that have velocities most like a few of this one's are compared in full.
_PROBES, _PROBE_SIZE, _CANDIDATES = 8, 32, 5


class Fingerprint(NamedTuple):
    """One stream of a clip. It is too little to make a picture from.

    Attributes:
        values: `[frames, 64]` int16: each kept frame less their mean, along fixed directions.
        positions: `[frames]` those frames' positions in the source.
        fps: the source's rate; NaN if it is unknown.
    """

    values: np.ndarray
    positions: np.ndarray
    fps: float


def fingerprint(clip: Clip, stream: StreamName) -> Fingerprint:
    cells = _cells(clip, stream)
    values = (cells - cells[0]) @ _directions(cells.shape[1])
    values -= values.mean(axis=0)
    values *= np.iinfo(np.int16).max / (np.abs(values).max() or 1)
    fps = clip.source_frames / clip.duration if clip.duration else np.nan
    return Fingerprint(np.rint(values).astype(np.int16), np.asarray(clip.positions, np.int32), fps)


def _cells(clip: Clip, stream: StreamName) -> np.ndarray:
    """A few float64 values for each kept frame."""
    frames = clip.frames(stream)
    if stream == "features":
        kept = frames[clip.positions * len(frames) // clip.source_frames]
        known = np.ma.masked_invalid(kept.reshape(len(kept), -1).astype(np.float64))
        return (known - known.mean(axis=0)).filled(0)
    planes = (frames[..., 1] if stream == "rgb" else frames).astype(np.float32)
    rows, columns = (_tents(*sizes) for sizes in zip(_GRID, planes.shape[1:], strict=True))
    cells = (rows @ planes @ columns.T).reshape(len(frames), -1).astype(np.float64)
    if stream == "rgb":  # A camera's exposure settles alike in every take.
        cells -= cells.mean(axis=1, keepdims=True)
        cells /= cells.std(axis=1, keepdims=True) + 1
    return cells


class Originals:
    """Fingerprints of one stream, among which to look for a clip's original."""

    def __init__(self, known: Sequence[Fingerprint], stream: StreamName) -> None:
        self._stream = stream
        self._known = {at: each for at, each in enumerate(known) if _is_comparable(each)}
        self._indices = np.array(list(self._known), int)
        velocities = [
            _unit(_velocities(each.values[:, :_PROBE_SIZE])) for each in self._known.values()
        ]
        self._velocities = np.concatenate([np.empty((0, _PROBE_SIZE), np.float32), *velocities])
        self._starts = np.cumsum([0, *map(len, velocities)])[:-1]

    def of(self, clip: Fingerprint) -> list[int]:
        """The indices of those that the clip is a copy of; a few, if there are many."""
        if not (self._known and _is_comparable(clip) and _is_distinctive(clip)):
            return []
        velocities = _velocities(clip.values[:, :_PROBE_SIZE])
        pieces = np.array_split(velocities, min(_PROBES, len(velocities)))
        fastest = np.stack([piece[np.square(piece).sum(axis=1).argmax()] for piece in pieces])
        closest = np.maximum.reduceat(_unit(fastest) @ self._velocities.T, self._starts, axis=1)
        ranks = np.argsort(-(closest.clip(0) ** 4).sum(axis=0), kind="stable")
        candidates = self._indices[ranks[:_CANDIDATES]].tolist()
        return [at for at in candidates if _is_copy(clip, self._known[at], self._stream)]


def _is_comparable(clip: Fingerprint) -> bool:
    return len(clip.values) >= _FEWEST_FRAMES and bool(clip.values.any())


def _is_distinctive(clip: Fingerprint) -> bool:
    """A fade, or a lamp that goes on, changes the picture in one way only, and alike every time."""
    strengths = np.linalg.svd(clip.values.astype(np.float32), compute_uv=False)
    return bool(strengths[2] > strengths[0] / 100)


def _is_copy(first: Fingerprint, second: Fingerprint, stream: StreamName) -> bool:
    # A copy keeps its frames, or its speed in seconds, or its whole length.
    paces = [1, first.fps / second.fps, (first.positions[-1] + 1) / (second.positions[-1] + 1)]
    distinct = {round(pace, 2): pace for pace in paces[::-1] if 1 / _MOST_PACE < pace < _MOST_PACE}
    likenesses = (_likeness(first, second, pace) for pace in distinct.values())
    if stream == "features":  # Two takes' joints move much more alike than their pixels.
        return any(min(each) >= _SAME_MOTION for each in likenesses)
    return any(each[0] >= _SAME_VELOCITY or sum(each) / 2 >= _SAME_MOTION for each in likenesses)


def _likeness(first: Fingerprint, second: Fingerprint, pace: float) -> tuple[float, float]:
    """How well velocities and accelerations agree, at the offset that suits the former best.

    Each of the second clip's frames lasts `pace` of the first's.
    """
    tracks = [(1.0 * first.positions, first.values), (pace * second.positions, second.values)]
    tracks.sort(key=lambda track: np.diff(track[0]).mean())
    (dense_times, dense), (sparse_times, sparse) = tracks
    overlap = _LEAST_OVERLAP * min(dense_times[-1], sparse_times[-1])
    if dense_times[-1] < (_FEWEST_FRAMES - 1) * np.diff(sparse_times).mean() - 1e-6:
        return 0, 0
    shift = max(min(1, pace), np.diff(dense_times).mean() / 4)
    earliest, latest = np.rint(
        np.array([overlap - sparse_times[-1], dense_times[-1] - overlap]) / shift
    )
    offsets = shift * np.arange(earliest, latest + 1)[:, None]

    # For each offset, the denser clip at the instants of the sparser.
    places = np.interp(sparse_times + offsets, dense_times, np.arange(len(dense)), -1, -1)
    before = places.astype(int).clip(0, len(dense) - 2)
    steps = np.diff(dense.astype(np.float32), axis=0)
    sampled = dense[before] + (places - before).astype(np.float32)[..., None] * steps[before]
    shared = (places[:, 2:] >= 0) & (places[:, :-2] >= 0)
    shared &= shared.sum(axis=1, keepdims=True) >= _FEWEST_FRAMES - 2

    velocities = _correlation(_velocities(sampled), _velocities(sparse), shared)
    best = velocities.argmax()
    # Each frame counts alike, so that quiet ones add the flicker that no two takes share.
    ours, theirs = (
        _unit(np.diff(each.astype(np.float32), 2, axis=0)) for each in (sampled[best], sparse)
    )
    acceleration = _correlation(ours[None], theirs, shared[best][None])[0]
    trust = 1 - 1 / (shared[best].sum() + 1)  # A few frames may agree by chance.
    return trust * velocities[best], trust * acceleration


def _correlation(ours: np.ndarray, theirs: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Of `[offsets, frames, values]` with `[frames, values]`, over each offset's shared frames."""
    product, our_energy, their_energy = (
        (each * shared).sum(axis=1, dtype=np.float64)
        for each in (np.vecdot(ours, theirs), np.vecdot(ours, ours), np.vecdot(theirs, theirs))
    )
    return product / np.sqrt(our_energy * their_energy + 1e-9)


def _velocities(values: np.ndarray) -> np.ndarray:
    return values[..., 2:, :].astype(np.float32) - values[..., :-2, :]


def _unit(vectors: np.ndarray) -> np.ndarray:
    """What is no more than rounding stays short."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 16 * _SIZE)[..., None]


@cache
def _tents(cells: int, pixels: int) -> np.ndarray:
    """`[cells, pixels]` overlapping weights, so that a movement within a cell still counts."""
    places = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    weights = (1 - np.abs(places - np.arange(cells)[:, None]) / max(1, cells / pixels)).clip(0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _directions(cells: int) -> np.ndarray:
    """From a hash, since NumPy's generators may change."""
    digest = hashlib.shake_128(b"fingerprint").digest(cells * _SIZE)
    return np.frombuffer(digest, np.uint8).reshape(-1, _SIZE) - 127.5
