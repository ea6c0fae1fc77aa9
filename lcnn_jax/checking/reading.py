"""Reads one clip as training would, and keeps what the checks need to know about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lcnn_jax.data.dataset import Example
from lcnn_jax.data.listing import Files
from lcnn_jax.errors import DataError
from lcnn_jax.preprocessing.copies import Fingerprint, fingerprint
from lcnn_jax.preprocessing.doubts import doubts
from lcnn_jax.preprocessing.inputs import ModelInput
from lcnn_jax.reading.clip import Clip, StreamName
from lcnn_jax.reading.read import read_clip


@dataclass(frozen=True, slots=True)
class ClipFacts:
    """A readable clip, without its pixels.

    Attributes:
        example: its name and labels.
        hashes: each stream's content hash.
        fingerprints: each stream's, by which altered copies are known.
        source_frames: how many frames its source has.
        still: the streams whose frames are all the same.
        blank: those of them that show a single value.
        doubts: signs that it is not what it was given as.
    """

    example: Example
    hashes: dict[StreamName, str]
    fingerprints: dict[StreamName, Fingerprint]
    source_frames: int
    still: tuple[StreamName, ...]
    blank: tuple[StreamName, ...]
    doubts: list[str]

    @property
    def streams(self) -> tuple[StreamName, ...]:
        return tuple(self.hashes)


class Reading(NamedTuple):
    """A clip's facts and the network's input, as far as they exist; or why it cannot be read."""

    facts: ClipFacts | None = None
    prepared: tuple[Clip, np.ndarray] | None = None
    faults: Sequence[str] = ()


def read_example(example: Example, files: Files, model_input: ModelInput) -> Reading:
    try:
        clip = example.read()
    except DataError as error:
        # Reading a pair stops at its first bad file.
        faults = dict.fromkeys([str(error), *(file_faults(files) if len(files) > 1 else ())])
        named = [text if example.id in text else f"{example.id}: {text}" for text in faults]
        return Reading(faults=named)
    still = {
        stream: frames[0]
        for stream in clip.streams
        if ((frames := clip.frames(stream)) == frames[0]).all()
    }
    used = [stream for stream in model_input.streams if stream in clip.streams]
    facts = ClipFacts(
        example=example,
        hashes={stream: clip.content_hash([stream]) for stream in clip.streams},
        fingerprints={stream: fingerprint(clip, stream) for stream in clip.streams},
        source_frames=clip.source_frames,
        still=tuple(still),
        blank=tuple(
            stream
            for stream, frame in still.items()
            if (frame == frame[(0,) * min(2, frame.ndim)]).all()
        ),
        doubts=doubts(clip, used),
    )
    if not set(model_input.streams) <= set(clip.streams):
        return Reading(facts)
    try:
        prepared = model_input.prepare(clip)
    except DataError as error:
        return Reading(faults=[str(error)])
    found = [f"{clip.name}: {cause}" for cause in model_input.doubts(prepared)]
    return Reading(replace(facts, doubts=facts.doubts + found), (clip, prepared))


def file_faults(files: Files) -> list[str]:
    """What is wrong with each file, when it is read on its own."""
    faults = []
    for stream, path in files.items():
        source: dict[str, Any] = {stream: path}
        try:
            read_clip(**source)
        except DataError as error:
            faults.append(str(error))
    return faults
