"""Follows people from frame to frame, and chooses who performs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.linalg import solve_banded
from scipy.optimize import linear_sum_assignment

from lcnn_jax.encoders.pose.detection import Detections
from lcnn_jax.encoders.pose.networks import FOCAL_LENGTH
from lcnn_jax.encoders.pose.skeleton import TORSO

# Confidences: to carry a track on, and to start one.
_PLAUSIBLE, _SURE = 0.04, 0.6
# Distances in standing heights: of two detections of one person, in a frame and in the next.
_SAME_FRAME, _NEXT_FRAME = 0.2, 0.4
_PER_LOST_FRAME, _FARTHEST = 0.04, 1.0
_TOGETHER = 0.9
_HALF_TRUSTED = 0.08  # a joint's likely error, at which its neighbours in time count as much
_LONGEST_LOST = 450  # frames
_LIVELY = (0.02, 0.08)  # the range of movement over which a track comes to count in full


class Track(NamedTuple):
    """One person in every frame. Where they were not seen, they move straight on, or stay put."""

    places: Float[np.ndarray, "frames joints 3"]
    log_heights: Float[np.ndarray, " frames"]
    confidences: Float[np.ndarray, "frames joints"]
    is_seen: Bool[np.ndarray, " frames"]


def performers(found: Detections, frames: int, width: int) -> list[Track]:
    """The performer, and then anyone who acts with them. Empty if there is nobody."""
    links = [each for each in _linked(found) if _is_a_person(found.confidences[each], frames)]
    links = _rejoined(found, links)
    links.sort(key=lambda each: -_prominence(found, each, width))
    tracks = [_track(found, each, frames) for each in links[:4]]
    return tracks[:1] + [each for each in tracks[1:] if _act_together(tracks[0], each)][:1]


def _linked(found: Detections) -> list[list[int]]:
    """The indices of each track's detections."""
    torsos, heights = found.places[:, TORSO].mean(axis=1), found.boxes[:, 3]

    def apart(these: list[int], those: list[int]) -> np.ndarray:
        return _distance(
            torsos[these, None], torsos[those], np.maximum.outer(heights[these], heights[those])
        )

    tracks: list[list[int]] = []
    current: list[list[int]] = []
    usable = np.flatnonzero(found.confidences > _PLAUSIBLE)
    for group in np.split(usable, np.flatnonzero(np.diff(found.frames[usable])) + 1):
        if not len(group):
            continue
        ranked = group[np.argsort(-found.confidences[group], kind="stable")].tolist()
        repeats = np.tril(apart(ranked, ranked) < _SAME_FRAME, -1).any(axis=1)
        new, frame = np.compress(~repeats, ranked).tolist(), found.frames[group[0]]
        current = [each for each in current if frame - found.frames[each[-1]] < _LONGEST_LOST]
        lasts = [each[-1] for each in current]
        lost = (frame - found.frames[lasts] - 1)[:, None]
        distances = apart(lasts, new)
        reach = np.minimum(_NEXT_FRAME + _PER_LOST_FRAME * lost, _FARTHEST)
        # A doubtful detection may only be someone who was just there.
        reach = np.where(found.confidences[new] > _SURE, reach, _NEXT_FRAME * 0.75)
        costs = distances + 0.02 * lost.clip(max=10) - 0.2 * found.confidences[new]
        taken = set()
        for old, at in zip(
            *linear_sum_assignment(np.where(distances < reach, costs, 9)), strict=True
        ):
            if distances[old, at] < reach[old, at]:
                current[old].append(new[at])
                taken.add(new[at])
        started = [[each] for each in new if each not in taken and found.confidences[each] > _SURE]
        tracks += started
        current += started
    return tracks


def _rejoined(found: Detections, tracks: list[list[int]]) -> list[list[int]]:
    """A fall can break a track. One that starts near where another has ended carries that on."""
    joined: list[list[int]] = []
    for track in tracks:
        for earlier in joined:
            end, start = found.places[[earlier[-1], track[0]]][:, TORSO].mean(axis=1)
            has_ended = found.frames[earlier[-1]] < found.frames[track[0]]
            if has_ended and _distance(end, start, found.boxes[track[0], 3]) < _FARTHEST:
                earlier += track
                break
        else:
            joined.append(track)
    return joined


def _is_a_person(confidences: np.ndarray, frames: int) -> bool:
    return int(np.count_nonzero(confidences > 0.85)) >= min(
        0.3 * frames, 3 + 0.1 * len(confidences)
    )


def _prominence(found: Detections, track: list[int], width: int) -> float:
    """A performer stays long, is near and central, moves, and does not just cross the room."""
    places, heights = found.places[track], np.exp(found.boxes[track, 3])
    torsos = places[:, TORSO].mean(axis=1, keepdims=True)
    x = torsos[:, 0, 0]
    presence = found.confidences[track] * heights * np.exp(-4 * np.square(x / width - 0.5))
    postures = (places - torsos)[..., :2] / heights[:, None, None]
    movement = np.ptp(np.quantile(postures, (0.05, 0.95), axis=0), axis=0).max()
    crossing = np.ptp(np.quantile(x, (0.25, 0.75))) / np.median(heights)
    return float(presence.sum() * np.clip(movement, *_LIVELY) / (1 + crossing))


def _track(found: Detections, track: list[int], frames: int) -> Track:
    seen = found.frames[track]
    places = _smoothed(found.places[track], found.errors[track], seen, frames)
    # Height in pixels times depth is a person's own, so the whole track tells it best.
    depths = places[:, TORSO, 2].mean(axis=1)
    log_heights = np.median(found.boxes[track, 3] + depths[seen]) - depths
    confidences = np.zeros(places.shape[:2])
    confidences[seen] = found.confidences[track, None] * np.exp(
        -np.square(found.errors[track] / 0.15)
    )
    return Track(places, log_heights, confidences, np.isin(np.arange(frames), seen))


def _smoothed(places: np.ndarray, errors: np.ndarray, seen: np.ndarray, frames: int) -> np.ndarray:
    """The paths that balance following each sighting, as far as it is sure, against moving."""
    smoothed = np.empty((frames, *places.shape[1:]))
    for joint, error in enumerate(errors.T):
        weights, targets = np.zeros(frames), np.zeros((frames, 3))
        weights[seen], targets[seen] = (_HALF_TRUSTED / error) ** 3, places[:, joint]
        neighbours = np.bincount(np.r_[: frames - 1, 1:frames], minlength=frames)
        bands = np.stack([-np.ones(frames), weights + neighbours, -np.ones(frames)])
        smoothed[:, joint] = solve_banded((1, 1), bands, weights[:, None] * targets)
    return smoothed


def _act_together(first: Track, second: Track) -> bool:
    both = first.is_seen & second.is_seen
    if both.sum() < 0.5 * first.is_seen.sum():
        return False
    ours, theirs = (each.places[both][:, TORSO].mean(axis=1) for each in (first, second))
    return bool(np.quantile(_distance(ours, theirs, first.log_heights[both]), 0.2) < _TOGETHER)


def _distance(these: np.ndarray, those: np.ndarray, log_heights: np.ndarray) -> np.ndarray:
    return np.linalg.norm((these - those) * (1, 1, FOCAL_LENGTH), axis=-1) / np.exp(log_heights)
