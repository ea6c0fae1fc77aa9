"""Proposes the windows to classify, from the motion alone.

Motion is cut into pieces where it stops or, if it goes on for long, where it is least. A window is
any run of pieces that could be one activity, so windows slide a piece at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lcnn_jax.long_recordings.motion import Motion
from lcnn_jax.long_recordings.tape import Tape
from lcnn_jax.long_recordings.ticks import Lengths

# Shares of the pixels. A piece extends over faint motion, but needs some that is clear.
FAINT, CLEAR = 0.0001, 0.0003
_SLIGHT = 0.004  # motion that never reaches this may be just sway
_HARD_CUT = 0.02  # a smaller one may be just a few dropped frames

# Shares of a typical activity's length.
_LEAST_CLEAR = 0.06
_STOP = 0.1  # stillness that ends a piece
_WHOLE = 1  # motion that goes on for longer is cut up
_PIECE = 0.3  # into pieces of this length to twice it
_LONGEST_PAUSE = 1.25  # within an activity, in all
_PAUSE_SHOWN = 0.12  # to the network, of each pause
_REST = (0.06, 0.25)  # least and usual stillness that belongs to an activity, both ends together
_SNAP = 0.15  # a cut that is this much beyond the rest is where the activity ends

_REST_BEFORE = 0.4  # of the rest; a clip is stopped later than it is started
_REST_NEARLY_OVER = 0.7  # from here on, any cut ends it
_OVERLONG = 1.15  # of a long activity: the most motion in a window


class Span(NamedTuple):
    """Ticks, with the end excluded."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Window:
    """A candidate for one activity.

    Attributes:
        pieces: the numbers of its pieces, counted through the recording.
        moving: how many ticks they hold.
        extent: what would get the label: the pieces, their pauses, and some rest at either end.
        excess: by what share the pieces and pauses outlast a long activity.
        needed_score: with less, it gets no label. The slighter its motion, the higher this is.
    """

    pieces: range
    moving: int
    extent: Span
    excess: float = 0
    needed_score: float = -math.inf


def memory_needed(lengths: Lengths) -> int:
    """How far behind the last motion that it has read `propose_windows` can ask for a frame."""
    return round((_OVERLONG + 1) * lengths.long + lengths.ticks(_LONGEST_PAUSE + 3, least=16))


def propose_windows(motion: Tape[Motion], lengths: Lengths) -> Iterator[tuple[Window, np.ndarray]]:
    """Each window in the order of their ends, with the ticks to show the network."""
    recent: list[Span] = []
    for number, piece in enumerate(_pieces(motion, lengths)):
        recent.append(piece)
        while len(recent) > 1 and not _could_be_one(recent, lengths):
            del recent[0]
        for count in range(1, len(recent) + 1):
            pieces = recent[-count:]
            numbers = range(number + 1 - count, number + 1)
            moving = sum(each.length for each in pieces)
            excess = max(0, (piece.end - pieces[0].start) / lengths.long - 1)
            peak = max(motion[tick].share for tick in range(pieces[0].start, piece.end))
            needed_score = math.log(_SLIGHT / peak) / 2 if peak < _SLIGHT else -math.inf
            for ticks in _readings(pieces, lengths):
                extent, shown = _with_rest(ticks, motion, lengths)
                yield Window(numbers, moving, extent, excess, needed_score), shown


def _pieces(motion: Tape[Motion], lengths: Lengths) -> Iterator[Span]:
    shortest = lengths.ticks(_PIECE, least=2)
    start, goes_on = 0, False
    while start < len(motion):
        if motion[start].share < FAINT:
            start, goes_on = start + 1, False
            continue
        most = 2 * shortest if goes_on else lengths.ticks(_WHOLE, least=2 * shortest)
        end = _end_of_motion(motion, start, start + most + shortest, lengths.ticks(_STOP))
        goes_on = end > start + most
        if goes_on:
            cuts = range(start + shortest, min(start + 2 * shortest, end - shortest) + 1)
            end = _calmest(motion, cuts, lengths.ticks(_STOP / 2))
        clear = sum(motion[tick].share >= CLEAR for tick in range(start, end))
        if clear >= lengths.ticks(_LEAST_CLEAR, least=2):
            yield Span(start, end)
        start = end


def _end_of_motion(motion: Tape[Motion], start: int, limit: int, stop: int) -> int:
    end = start + 1
    for tick in range(end, min(limit, len(motion))):
        if motion[tick].cut >= _HARD_CUT or tick - end >= stop:
            break
        if motion[tick].share >= FAINT:
            end = tick + 1
    return end


def _calmest(motion: Tape[Motion], ticks: range, reach: int) -> int:
    def unrest(tick: int) -> tuple[float, float]:
        near = range(max(0, tick - reach), min(len(motion), tick + reach + 1))
        return sum(motion[at].quick ** 0.5 for at in near), motion[tick].share

    return min(ticks, key=unrest)


def _could_be_one(pieces: Sequence[Span], lengths: Lengths) -> bool:
    paused = pieces[-1].end - pieces[0].start - sum(piece.length for piece in pieces)
    return (
        paused <= lengths.ticks(_LONGEST_PAUSE)
        and len(_without_long_pauses(pieces, lengths)) <= _OVERLONG * lengths.long
    )


def _readings(pieces: Sequence[Span], lengths: Lengths) -> list[np.ndarray]:
    """A pause may be a pose that the activity holds, or an interruption. The network decides."""
    whole = np.arange(pieces[0].start, pieces[-1].end)
    hurried = _without_long_pauses(pieces, lengths)
    if len(whole) - len(hurried) <= lengths.ticks(_STOP):
        return [whole]
    return [whole, hurried] if len(whole) <= _OVERLONG * lengths.long else [hurried]


def _without_long_pauses(pieces: Sequence[Span], lengths: Lengths) -> np.ndarray:
    half = lengths.ticks(_PAUSE_SHOWN / 2)
    near = np.concatenate([np.arange(start - half, end + half) for start, end in pieces])
    return np.unique(near.clip(pieces[0].start, pieces[-1].end - 1))


def _with_rest(
    ticks: np.ndarray, motion: Tape[Motion], lengths: Lengths
) -> tuple[Span, np.ndarray]:
    """Training clips start and end at rest, so a window does too, as far as their lengths allow."""
    least, usual = (share * lengths.typical for share in _REST)
    room = _OVERLONG * lengths.long - len(ticks)
    rest = max(least, np.clip(usual, lengths.short - len(ticks), room))
    start, end = int(ticks[0]), int(ticks[-1]) + 1
    before, after = round(rest * _REST_BEFORE), round(rest * (1 - _REST_BEFORE))
    extent = Span(
        _rest_until(motion, start, -1, before, lengths), _rest_until(motion, end, 1, after, lengths)
    )
    # Where there is too little rest, the first and last frames stand in for it.
    shown = np.concatenate([np.arange(start - before, start), ticks, np.arange(end, end + after)])
    return extent, shown.clip(extent.start, extent.end - 1)


def _rest_until(motion: Tape[Motion], edge: int, way: int, rest: int, lengths: Lengths) -> int:
    """Moves an edge outwards by `rest`, or to a cut, an end of the recording, or other motion."""
    for distance in range(rest + lengths.ticks(_SNAP) + 1):
        at = edge + way * distance
        least_cut = _HARD_CUT if distance < _REST_NEARLY_OVER * rest else 0
        if at in (0, len(motion)) or motion[at].cut > least_cut:
            return at
        if motion[at if way > 0 else at - 1].share >= CLEAR:
            return edge + way * min(distance, rest)
    return edge + way * rest
