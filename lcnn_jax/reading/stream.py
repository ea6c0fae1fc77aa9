"""What every reader returns: a video whose frames have not been decoded yet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Stream:
    """Colour or depth frames, read on demand.

    Attributes:
        name: what messages call this stream, usually its path.
        count: the number of frames.
        read: takes rising, distinct positions and yields those frames at full size, one at a
            time: `[height, width]` or `[height, width, channels]`, values as stored.
        times: `[count + 1]` seconds at which each frame starts and the last one ends, from 0, or
            None if the source has no clock.
    """

    name: str
    count: int
    read: Callable[[Sequence[int]], Iterator[np.ndarray]]
    times: np.ndarray | None = None
