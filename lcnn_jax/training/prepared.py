"""Clips prepared once and kept in a temporary file, so that memory does not grow with them."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

import jax
import numpy as np

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.listing import raise_problems
from lcnn_jax.data.prefetch import map_ahead
from lcnn_jax.data.prepare import prepare, streams_needed
from lcnn_jax.errors import DataError
from lcnn_jax.layout import Layout
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import precompute
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.reporting.progress import progress

# Reading a batch takes several times as long as a GPU's step, so a small set stays on the GPU.
_MOST_BYTES_ON_A_DEVICE, _MOST_OF_ITS_MEMORY = 2**31, 0.2


@dataclass(frozen=True)
class PreparedClips:
    """What training reads.

    Attributes:
        labels: each clip's class index.
        hashes: each clip's content hash.
        lengths: each clip's source frames and seconds; NaN seconds if it has no clock.
    """

    labels: np.ndarray
    hashes: tuple[str, ...]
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

    def read(example: Example) -> tuple[np.ndarray, str, tuple[float, float]] | DataError:
        try:
            clip = example.read()
            if use_all_streams and set(clip.streams) > set(streams):
                raise DataError(
                    f"{clip.name}: has colour and depth, but the first clip has only {streams[0]}; "
                    "choose the channels to train on"
                )
            length = (clip.source_frames, clip.duration or np.nan)
            return network_input(prepare(clip, config)), clip.content_hash(streams), length
        except DataError as error:
            return error

    with tempfile.TemporaryFile(dir=folder) as file:
        hashes, lengths, problems, shape = [], [], [], ()
        for result in progress(map_ahead(read, dataset), "Preparing", len(dataset), "clip"):
            if isinstance(result, DataError):
                problems.append(str(result))
            elif not problems:
                video, content_hash, length = result
                file.write(np.ascontiguousarray(video).data)
                hashes.append(content_hash)
                lengths.append(length)
                shape = video.shape
        raise_problems(dataset.name, problems)
        file.flush()
        index_of = {name: index for index, name in enumerate(dataset.classes)}
        labels = np.array([index_of[example.label] for example in dataset], np.int32)
        yield PreparedClips(labels, tuple(hashes), np.array(lengths), file, shape)
