"""One pass over a recording, which keeps the motion of every tick but only the recent frames."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lcnn_jax.long_recordings.motion import Motion, lookahead, measure_motion
from lcnn_jax.long_recordings.tape import Tape, read_ahead
from lcnn_jax.long_recordings.ticks import Lengths
from lcnn_jax.preprocessing.lossy_depth import mended_in_turn
from lcnn_jax.reading.clip import Clip, StreamName
from lcnn_jax.reading.pixels import colour_frames, depth_frames, stack_colour, stack_depth
from lcnn_jax.reading.reduce import Recording, evenly_spaced
from lcnn_jax.reading.versions import Corrections
from lcnn_jax.support.progress import progress

_STACK = {"rgb": stack_colour, "depth": stack_depth}


class Playback:
    """Reads on as `motion` is indexed.

    Args:
        recording: the streams.
        corrections: those of the model's version of preprocessing.
        streams: which of them to decode.
        positions: the source frame at each tick.
        lengths: of activities.
        white: the level of white, from `with_white_level`.
        memory: for how many ticks behind the last motion asked for `clip` must work.
    """

    def __init__(
        self,
        recording: Recording,
        corrections: Corrections,
        streams: Sequence[StreamName],
        positions: np.ndarray,
        lengths: Lengths,
        white: int,
        memory: int,
    ) -> None:
        count = len(positions)
        self._name = recording.name
        self._frames = {
            stream: Tape(
                _decoded(recording, corrections, stream, positions, white),
                count,
                memory + lookahead(lengths),
            )
            for stream in streams
        }
        if len(streams) == 2:
            recording.check_orientation(*(self._frames[name][0][None] for name in streams))
        measures = [
            measure_motion(map(frames.__getitem__, range(count)), stream, count, lengths)
            for stream, frames in self._frames.items()
        ]
        self.motion = Tape(progress(_in_either(measures), "Reading", count, "frame"), count, count)

    def clip(self, ticks: np.ndarray) -> Clip:
        """The frames at these ticks, as a clip of their own."""
        kept = evenly_spaced(len(ticks))
        stacked = {
            stream: _STACK[stream](frames[tick] for tick in ticks[kept].tolist())
            for stream, frames in self._frames.items()
        }
        return Clip(stacked.get("rgb"), stacked.get("depth"), kept, len(ticks), name=self._name)


def _decoded(
    recording: Recording,
    corrections: Corrections,
    stream: StreamName,
    positions: np.ndarray,
    white: int,
) -> Iterator[np.ndarray]:
    source = getattr(recording, stream)
    if stream == "rgb":
        frames = colour_frames(source, positions, white)
    else:
        frames = depth_frames(source, recording.depth_positions[positions], corrections)
        if corrections.version >= 2:
            frames = mended_in_turn(frames)
    return read_ahead(frames, batch=32, batches=4)


def _in_either(measures: Sequence[Iterable[Motion]]) -> Iterator[Motion]:
    for motions in zip(*measures, strict=True):
        yield Motion(*(max(values) for values in zip(*motions, strict=True)))
