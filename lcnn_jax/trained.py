"""A trained model, loaded from its run folder, and its predictions."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lcnn_jax.data.clip import Clip
from lcnn_jax.data.prefetch import map_ahead
from lcnn_jax.data.prepare import prepare
from lcnn_jax.data.timing import seconds_at, source_boundaries
from lcnn_jax.errors import RunError
from lcnn_jax.layout import Layout
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import PRETRAINED, init
from lcnn_jax.model.search import Inference, infer
from lcnn_jax.model.subnetwork import Params, SubNetwork
from lcnn_jax.training.description import Description
from lcnn_jax.training.run import RunFolder

_log = logging.getLogger(__name__)

# Every list runs at one of these sizes, or the last on each device: that bounds the compilations.
_BATCH_SIZES = (1, 4, 16)


@dataclass(frozen=True)
class Segment:
    """One sub-activity. Frames are positions in the source, from 0, with the end excluded."""

    start_frame: int
    end_frame: int
    start_seconds: float | None = None
    end_seconds: float | None = None


@dataclass(frozen=True)
class Prediction:
    """A clip's best class and its sub-activities.

    Attributes:
        label: the class with the highest score.
        scores: by class name. They rank the classes, and are not probabilities.
        segments: the parts of the best segmentation, in order.
    """

    label: str
    scores: dict[str, float]
    segments: tuple[Segment, ...]

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, without the seconds if they are unknown."""
        segments = [
            {name: value for name, value in asdict(segment).items() if value is not None}
            for segment in self.segments
        ]
        return {"label": self.label, "scores": self.scores, "segments": segments}


@dataclass(frozen=True, eq=False)
class Model:
    """All that prediction needs. Get one from `load` or `train`.

    Attributes:
        params: the variables, for `infer` and `score_segmentations`.
        config: the model's settings, preprocessing included.
        description: what the run records about its data and training.
        history: the metrics of each epoch.
    """

    params: Params = field(repr=False)
    config: ModelConfig
    description: Description = field(repr=False)
    history: list[dict[str, Any]] = field(repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.description.classes)

    def predict(self, clips: Iterable[Clip]) -> list[Prediction]:
        """Label and segment clips, in order. A generator is read a few clips at a time."""
        if isinstance(clips, Clip):
            raise TypeError("predict takes a list of clips: write predict([clip])")
        return list(self._predictions(clips))

    def has_seen(self, clip: Clip) -> bool:
        """Whether a clip with this content was trained on, here or in the run given as `init`."""
        return any(
            clip.content_hash(streams) in hashes
            for streams, hashes in self.description.seen_by_streams.items()
            if set(streams) <= set(clip.streams)
        )

    def _predictions(self, clips: Iterable[Clip]) -> Iterator[Prediction]:
        prepared = map_ahead(lambda clip: (clip, prepare(clip, self.config)), clips)
        sizes = (*_BATCH_SIZES, _BATCH_SIZES[-1] * jax.local_device_count())
        size = 0
        while batch := list(itertools.islice(prepared, sizes[-1])):
            if not size:
                size = next(size for size in sizes if size >= len(batch))
                layout = Layout.of(size, jax.local_devices())
                params = layout.copy(self.params)
            stack = partial(_stack, [video for _, video in batch])
            videos = layout.spread(stack, np.arange(size) % len(batch))
            found = jax.device_get(infer(params, videos, self.config))
            for row, (clip, _) in enumerate(batch):
                yield self._prediction(clip, found, row)

    def _prediction(self, clip: Clip, found: Inference, row: int) -> Prediction:
        cuts = source_boundaries(
            clip, np.asarray(found.boundaries[row]) / self.config.num_intervals
        )
        seconds = seconds_at(clip, cuts)
        times = [None] * len(cuts) if seconds is None else seconds.round(6).tolist()
        segments = tuple(
            Segment(*frames, *span)
            for frames, span in zip(
                itertools.pairwise(cuts.tolist()), itertools.pairwise(times), strict=True
            )
        )
        scores = dict(zip(self.classes, found.scores[row].tolist(), strict=True))
        return Prediction(self.classes[found.labels[row]], scores, segments)


def _stack(videos: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.stack([videos[row] for row in rows])


def load(run: str | PathLike[str], *, subnetwork: SubNetwork | None = None) -> Model:
    """Load a run folder. Nothing in it is unpickled or executed.

    Args:
        run: the folder.
        subnetwork: the sub-network, if the run was trained with one of your own.
    """
    folder = RunFolder(Path(run).expanduser())
    description = folder.description()
    checkpoint = folder.checkpoint()
    if checkpoint is None:
        raise RunError(f"{folder.path} has no weights yet: repeat its training command")
    with folder.reading():
        config = description.config(subnetwork)
        expected = jax.eval_shape(
            lambda frozen: init(jax.random.key(0), config, pretrained=frozen),
            checkpoint.params.get(PRETRAINED),
        )
        fits = jax.tree.map(np.shape, checkpoint.params) == jax.tree.map(np.shape, expected)
        if not fits or len(description.classes) != config.num_classes:
            raise RunError("its weights do not fit the settings in run.json")
    if not checkpoint.finished:
        _log.warning(
            "%s is unfinished, at epoch %d. Its training command resumes it.",
            folder.path,
            len(checkpoint.history),
        )
    return Model(jax.device_put(checkpoint.params), config, description, checkpoint.history)
