"""Clips prepared once and kept in a temporary file, so that memory does not grow with them."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import jax
import numpy as np

from lcnn_jax.data.clip import StreamName
from lcnn_jax.data.copies import Fingerprint, fingerprint
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.listing import raise_problems
from lcnn_jax.data.prefetch import map_ahead
from lcnn_jax.data.prepare import prepare, streams_needed, warnings_for
from lcnn_jax.errors import DataError
from lcnn_jax.layout import Layout
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import precompute
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.reporting.progress import progress

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 5
# Reading a batch takes several times as long as a GPU's step, so a small set stays on the GPU.
_MOST_BYTES_ON_A_DEVICE, _MOST_OF_ITS_MEMORY = 2**31, 0.2


@dataclass(frozen=True)
class PreparedClips:
    """What training reads.

    Attributes:
        labels: each clip's class index.
        hashes: each clip's content hash.
        fingerprints: each clip's, by stream.
        lengths: each clip's source frames and seconds; NaN seconds if it has no clock.
    """

    labels: np.ndarray
    hashes: tuple[str, ...]
    fingerprints: dict[StreamName, list[Fingerprint]]
    lengths: np.ndarray
    _file: BinaryIO
    _shape: tuple[int, ...]
    _on_devices: dict[Layout, jax.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def videos(self, indices: np.ndarray, layout: Layout) -> jax.Array:
        """These clips, shared among the devices."""
        if layout not in self._on_devices:
            size = 4 * len(self) * math.prod(self._shape)
            fits = size <= min(_MOST_BYTES_ON_A_DEVICE, _MOST_OF_ITS_MEMORY * layout.memory)
            # Several hosts would send each other their copies, to compare them.
            if not fits or jax.process_count() > 1:
                return layout.spread(self.take, indices)
            self._on_devices[layout] = layout.copy(self.take(range(len(self))))
        return layout.pick(self._on_devices[layout], indices)

    def take(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        videos = np.empty((len(indices), *self._shape), np.float32)
        for index, video in zip(indices, videos, strict=True):
            self._file.seek(int(index) * video.nbytes)
            self._file.readinto(video.data)  # type: ignore[attr-defined]
        return videos


class _Facts(NamedTuple):
    content_hash: str
    fingerprints: dict[StreamName, Fingerprint]
    length: tuple[float, float]
    warnings: list[str]


@contextmanager
def prepared_clips(
    dataset: Dataset,
    params: Params,
    config: ModelConfig,
    folder: Path,
    *,
    use_all_streams: bool = False,
) -> Iterator[PreparedClips]:
    """Read and prepare every clip, or name all those that cannot be used.

    Args:
        dataset: the clips.
        params: the model's variables. Any frozen network among them is applied here, once.
        config: says how to prepare them.
        folder: where the nameless file lives; the system's temporary folder may be in memory.
        use_all_streams: refuse a clip that has a stream which the model would ignore.
    """
    streams = streams_needed(config)

    frozen_stage = jax.jit(partial(precompute, config=config))

    def network_input(video: np.ndarray) -> np.ndarray:
        if not config.subnetwork.has_frozen_stage:
            return video
        return np.asarray(frozen_stage(params, video[None]))[0]

    def read(example: Example) -> tuple[np.ndarray, _Facts] | DataError:
        try:
            clip = example.read()
            if use_all_streams and set(clip.streams) > set(streams):
                raise DataError(
                    f"{clip.name}: has colour and depth, but the first clip has only {streams[0]}; "
                    "choose the channels to train on"
                )
            as_read = clip.as_read_by(config.preprocessing_version)
            return network_input(prepare(as_read, config)), _Facts(
                as_read.content_hash(streams),
                {stream: fingerprint(clip, stream) for stream in streams},
                (clip.source_frames, clip.duration or np.nan),
                warnings_for(clip, config),
            )
        except DataError as error:
            return error

    with tempfile.TemporaryFile(dir=folder) as file:
        facts, problems, shape = [], [], ()
        for result in progress(map_ahead(read, dataset), "Preparing", len(dataset), "clip"):
            if isinstance(result, DataError):
                problems.append(str(result))
            elif not problems:
                video, known = result
                file.write(np.ascontiguousarray(video).data)
                facts.append(known)
                shape = video.shape
        raise_problems(dataset.name, problems)
        _warn([text for each in facts for text in each.warnings])
        file.flush()
        index_of = {name: index for index, name in enumerate(dataset.classes)}
        labels = np.array([index_of[example.label] for example in dataset], np.int32)
        yield PreparedClips(
            labels,
            tuple(each.content_hash for each in facts),
            {stream: [each.fingerprints[stream] for each in facts] for stream in streams},
            np.array([each.length for each in facts]),
            file,
            shape,
        )


def _warn(warnings: list[str]) -> None:
    for text in warnings[:_MOST_WARNINGS]:
        _log.warning("warning: %s", text)
    if len(warnings) > _MOST_WARNINGS:
        _log.warning("warning: and %d more", len(warnings) - _MOST_WARNINGS)
