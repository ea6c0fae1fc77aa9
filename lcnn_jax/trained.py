"""A trained model, loaded from its run folder, and its predictions."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from typing import Any

import jax
import numpy as np

from lcnn_jax.data.clip import Clip, require_clip
from lcnn_jax.data.prefetch import map_ahead
from lcnn_jax.data.prepare import as_read_for, prepare, warnings_for
from lcnn_jax.data.timing import seconds_at, source_boundaries
from lcnn_jax.errors import ArgumentError, RunError, require_path
from lcnn_jax.layout import Layout
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import PRETRAINED, init
from lcnn_jax.model.search import Inference, infer
from lcnn_jax.model.subnetwork import Params, SubNetwork
from lcnn_jax.training.description import Description
from lcnn_jax.training.plain_settings import BUILT_IN
from lcnn_jax.training.run import RunFolder
from lcnn_jax.training.seen import SeenClips

_log = logging.getLogger(__name__)

# Every list runs at one of these sizes, or the last on each device: that bounds the compilations.
_BATCH_SIZES = (1, 4, 16)


@dataclass(frozen=True)
class Segment:
    """One sub-activity. Frames are positions in the file, from 0, with the end excluded."""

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
        warnings: reasons to doubt that the clip is what the model took it for.
    """

    label: str
    scores: dict[str, float]
    segments: tuple[Segment, ...]
    warnings: tuple[str, ...] = ()

    @property
    def cuts(self) -> tuple[int, ...]:
        """The frames that bound the parts, counted from the clip's first."""
        start = self.segments[0].start_frame
        return (0, *(segment.end_frame - start for segment in self.segments))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, without unknown seconds or empty warnings."""
        segments = [
            {name: value for name, value in asdict(segment).items() if value is not None}
            for segment in self.segments
        ]
        warnings = {"warnings": list(self.warnings)} if self.warnings else {}
        return {"label": self.label, "scores": self.scores, "segments": segments, **warnings}


@dataclass(frozen=True, eq=False)
class Model:
    """All that prediction needs. Get one from `load` or `train`.

    Attributes:
        params: the variables, for `infer` and `score_segmentations`.
        config: the model's settings, preprocessing included.
        description: what the run records about its data and training.
        history: the metrics of each epoch.
        seen: the clips that shaped the weights.
    """

    params: Params = field(repr=False)
    config: ModelConfig
    description: Description = field(repr=False)
    history: list[dict[str, Any]] = field(repr=False)
    seen: SeenClips = field(repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.description.classes)

    def predict(self, clips: Iterable[Clip]) -> list[Prediction]:
        """Label and segment clips, in order. A generator is read a few clips at a time."""
        if isinstance(clips, str | np.ndarray) or not isinstance(clips, Iterable):
            raise ArgumentError("predict takes a list of clips: write predict([clip])")
        predictions = list(self._predictions(clips))
        for text in dict.fromkeys(text for each in predictions for text in each.warnings):
            _log.warning("warning: %s", text)
        return predictions

    def has_seen(self, clip: Clip) -> bool:
        """Whether this clip, or a copy of it, was trained on: here or in the run's `init`."""
        require_clip(clip)
        return clip in self.seen

    def _predictions(self, clips: Iterable[Clip]) -> Iterator[Prediction]:
        prepared = map_ahead(self._prepared, clips)
        sizes = (*_BATCH_SIZES, _BATCH_SIZES[-1] * jax.local_device_count())
        size = 0
        while batch := list(itertools.islice(prepared, sizes[-1])):
            if not size:
                size = next(size for size in sizes if size >= len(batch))
                layout = Layout.of(size, jax.local_devices())
                params = layout.copy(self.params)
            stack = partial(_stack, [video for _, video, _ in batch])
            videos = layout.spread(stack, np.arange(size) % len(batch))
            found = jax.device_get(infer(params, videos, self.config))
            for row, (clip, _, warnings) in enumerate(batch):
                yield self._prediction(clip, found, row, warnings)

    def _prepared(self, clip: Clip) -> tuple[Clip, np.ndarray, list[str]]:
        as_read = as_read_for(clip, self.config)
        return as_read, prepare(as_read, self.config), warnings_for(clip, self.config)

    def _prediction(
        self, clip: Clip, found: Inference, row: int, warnings: list[str]
    ) -> Prediction:
        cuts = source_boundaries(
            clip, np.asarray(found.boundaries[row]) / self.config.num_intervals
        )
        seconds = seconds_at(clip, cuts)
        times = (
            [None] * len(cuts)
            if seconds is None
            else (clip.start_seconds + seconds).round(6).tolist()
        )
        segments = tuple(
            Segment(*frames, *span)
            for frames, span in zip(
                itertools.pairwise((clip.start_frame + cuts).tolist()),
                itertools.pairwise(times),
                strict=True,
            )
        )
        scores = dict(zip(self.classes, found.scores[row].tolist(), strict=True))
        return Prediction(self.classes[found.labels[row]], scores, segments, tuple(warnings))


def _stack(videos: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.stack([videos[row] for row in rows])


def load(run: str | PathLike[str], *, subnetwork: SubNetwork | None = None) -> Model:
    """Load a run folder. Nothing in it is unpickled or executed.

    Args:
        run: the folder.
        subnetwork: the sub-network, if the run was trained with one of your own.
    """
    folder = RunFolder(require_path("run", run))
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
    params = jax.device_put(checkpoint.params)
    return Model(params, config, description, checkpoint.history, folder.seen_clips())


def as_model(run: Model | str | PathLike[str], subnetwork: SubNetwork | None = None) -> Model:
    """`subnetwork` is used only if the run has one of the user's own."""
    if isinstance(run, Model):
        return run
    name = RunFolder(require_path("run", run)).description().model["subnetwork"]["name"]
    return load(run, subnetwork=None if name in BUILT_IN else subnetwork)
