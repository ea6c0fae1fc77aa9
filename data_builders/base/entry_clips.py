"""Reads clips from the files and frame folders that a `SourceTree` finds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources.abc import Traversable

import numpy as np

from data_builders.base.source_tree import Entry
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip, StreamName, read_in_any_version
from lcnn_jax.reading.formats.folders import files_stream
from lcnn_jax.reading.formats.frame_order import NumberedFrames, in_order
from lcnn_jax.reading.formats.matlab import matlab_stream
from lcnn_jax.reading.formats.video import video_stream
from lcnn_jax.reading.pairing import depth_in_step
from lcnn_jax.reading.reduce import reduce_streams
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Correction, Corrections


def with_video(rgb: Entry | None, depth: Stream | None) -> Clip:
    """A clip whose colour, if it has any, is a video file."""

    def read(corrections: Corrections) -> Clip:
        if rgb is None:
            return reduce_streams(None, depth, corrections=corrections)
        with rgb.on_disk() as path:
            colour = replace(video_stream(path, "rgb", corrections), name=rgb.name)
            return reduce_streams(colour, depth, corrections=corrections).detached()

    return read_in_any_version(read)


def matlab_depth(file: Entry) -> Stream:
    """Named after the source, not the place where a build unpacked it."""
    return replace(matlab_stream(file.file(), "depth", Corrections()), name=file.name)


@dataclass(frozen=True)
class Frames:
    """One stream, kept as a numbered file for each frame.

    Attributes:
        folder: where the files are.
        pattern: a regular expression for their names.
        stream: makes a stream from the ordered files and a name, if they are not ordinary frames.
    """

    folder: Entry
    pattern: str
    stream: Callable[[Sequence[Traversable], str], Stream] | None = None

    def numbered(self) -> NumberedFrames:
        files = [file for file in self.folder.files() if re.fullmatch(self.pattern, file.name)]
        if not files:
            raise DataError(f"{self.folder.name} has no file named like {self.pattern}")
        return in_order(files, self.folder.name, Corrections())


def read_frames(
    rgb: Frames | None,
    depth: Frames | None,
    *,
    between: tuple[int, int] | None = None,
    fps: float | None = None,
) -> Clip:
    """Pairs colour with depth as `read_clip` does. `between` includes both of its ends."""
    given: dict[StreamName, Frames | None] = {"rgb": rgb, "depth": depth}
    sources = {kind: frames for kind, frames in given.items() if frames}
    return read_in_any_version(partial(_read_frames, sources, between, fps))


def _read_frames(
    sources: dict[StreamName, Frames],
    between: tuple[int, int] | None,
    fps: float | None,
    corrections: Corrections,
) -> Clip:
    span = " frames {}-{}".format(*between) if between else ""
    names = {kind: frames.folder.name + span for kind, frames in sources.items()}
    found = {kind: frames.numbered() for kind, frames in sources.items()}
    first, last = between or (-np.inf, np.inf)
    for kind, frames in found.items():
        found[kind] = frames.where((frames.numbers >= first) & (frames.numbers <= last))
        if not found[kind].files:
            raise DataError(f"{names[kind]}: there is no frame")
    if len(found) == 2:
        common = np.intersect1d(found["rgb"].numbers, found["depth"].numbers)
        has_unpaired = 0 < len(common) < max(len(frames.files) for frames in found.values())
        if has_unpaired and not corrections.make(Correction.UNPAIRED_FRAMES):
            found = {
                kind: each.where(np.isin(each.numbers, common)) for kind, each in found.items()
            }
        found["depth"] = depth_in_step(found["rgb"], found["depth"], (names["rgb"], names["depth"]))
    streams = {
        kind: frames.stream(found[kind].files, names[kind])
        if frames.stream
        else files_stream(found[kind].files, names[kind], kind, corrections)
        for kind, frames in sources.items()
    }
    return reduce_streams(streams.get("rgb"), streams.get("depth"), fps, corrections=corrections)
