"""Reads clips from the files and frame folders that a `SourceTree` finds."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources.abc import Traversable

from lcnn_jax.data.clip import Clip
from lcnn_jax.data.readers.images import frame_number, image_stream
from lcnn_jax.data.readers.matlab import matlab_stream
from lcnn_jax.data.readers.video import video_stream
from lcnn_jax.data.reduce import reduce_streams
from lcnn_jax.data.store.source_tree import Entry
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

_log = logging.getLogger(__name__)


def with_video(rgb: Entry | None, depth: Stream | None) -> Clip:
    """A clip whose colour, if it has any, is a video file."""
    if rgb is None:
        return reduce_streams(None, depth)
    with rgb.on_disk() as path:
        return reduce_streams(replace(video_stream(path), name=rgb.name), depth)


def matlab_depth(file: Entry) -> Stream:
    """Named after the source, not the place where a build unpacked it."""
    return replace(matlab_stream(file.file(), "depth"), name=file.name)


@dataclass(frozen=True)
class Frames:
    """One stream, kept as a numbered file for each frame.

    Attributes:
        folder: where the files are.
        pattern: a regular expression for their names.
        stream: makes a stream from the ordered files and a name.
    """

    folder: Entry
    pattern: str
    stream: Callable[[Sequence[Traversable], str], Stream] = image_stream

    def by_number(self) -> dict[int, Traversable]:
        files: dict[int, Traversable] = {}
        for file in self.folder.files():
            if re.fullmatch(self.pattern, file.name):
                first = files.setdefault(frame_number(file.name), file)
                if first is not file:
                    raise DataError(
                        f"{self.folder.name}: {first.name} and {file.name} have the same number"
                    )
        if not files:
            raise DataError(f"{self.folder.name} has no file named like {self.pattern}")
        return files


def read_frames(
    rgb: Frames | None,
    depth: Frames | None,
    *,
    between: tuple[int, int] | None = None,
    fps: float | None = None,
) -> Clip:
    """Pairs colour with depth by frame number. `between` includes both of its ends."""
    given = [frames for frames in (rgb, depth) if frames]
    span = " frames {}-{}".format(*between) if between else ""
    name = given[0].folder.name + span
    files = {
        frames: {
            number: file
            for number, file in frames.by_number().items()
            if between is None or between[0] <= number <= between[1]
        }
        for frames in given
    }
    numbers = common_numbers(files.values())
    single = len(set().union(*files.values())) - len(numbers)
    if not numbers or single > len(numbers):
        problem = "colour and depth share too few frame numbers" if single else "there is no frame"
        raise DataError(f"{name}: {problem}")
    if single:
        _log.warning("%s: left out %d frames that have only colour or only depth", name, single)
    rgb_stream, depth_stream = (
        frames.stream([files[frames][number] for number in numbers], frames.folder.name + span)
        if frames
        else None
        for frames in (rgb, depth)
    )
    return reduce_streams(rgb_stream, depth_stream, fps=fps)


def common_numbers(streams: Iterable[Iterable[int]]) -> list[int]:
    """The numbers of the frames that `read_frames` uses, in order."""
    return sorted(set.intersection(*map(set, streams)))
