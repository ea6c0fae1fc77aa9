"""A trained model, loaded from its run folder, and its predictions."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import jax
import numpy as np

from lcnn_jax.encoders.subnetwork import PRETRAINED, Params, SubNetwork
from lcnn_jax.encoders.video.weights import take_in
from lcnn_jax.errors import ArgumentError, RunError, SettingError, require_path
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.inference import Config, infer, init
from lcnn_jax.model.results import Inference
from lcnn_jax.preprocessing.inputs import as_read_for, warnings_for
from lcnn_jax.preprocessing.step_encoder import StepEncoder
from lcnn_jax.preprocessing.timing import seconds_at, source_boundaries
from lcnn_jax.reading.clip import Clip, require_clip
from lcnn_jax.runs.description import RunMetadata
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.runs.seen import SeenClips
from lcnn_jax.support.sharding import Sharding
from lcnn_jax.support.threads import map_ahead

_log = logging.getLogger(__name__)

# Every list runs at one of these sizes, or the last on each device: that bounds the compilations.
_BATCH_SIZES = (1, 4, 16)


@dataclass(frozen=True)
class Segment:
    """One sub-activity. Frames are positions in the file, from 0, with the end excluded.

    It has a name if the training annotations named the parts of its class.
    """

    start_frame: int
    end_frame: int
    start_seconds: float | None = None
    end_seconds: float | None = None
    name: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Prediction:
    """A clip's best class and its sub-activities.

    Attributes:
        label: the class with the highest score.
        scores: by class name. They rank the classes, and are not probabilities.
        segments: the parts of the best segmentation, in order. Under `auto`, any rest before and
            after them is left out.
        warnings: reasons to doubt that the clip is what the model took it for.
    """

    label: str
    scores: dict[str, float]
    segments: tuple[Segment, ...]
    warnings: tuple[str, ...] = ()

    def cuts(self, clip: Clip) -> tuple[int, ...]:
        """The frames that bound the parts, counted from the clip's first."""
        edges = [self.segments[0].start_frame, *(each.end_frame for each in self.segments)]
        return tuple(edge - clip.start_frame for edge in edges)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, without unknown seconds or empty warnings."""
        segments = [each.to_dict() for each in self.segments]
        warnings = {"warnings": list(self.warnings)} if self.warnings else {}
        return {"label": self.label, "scores": self.scores, "segments": segments, **warnings}


class _Prepared(NamedTuple):
    clip: Clip
    inputs: np.ndarray
    warnings: list[str]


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
    config: Config
    description: RunMetadata = field(repr=False)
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
                sharding = Sharding.of(size, jax.local_devices())
                params = sharding.copy(self.params)
            inputs = self.config.input.stack([each.inputs for each in batch])
            on_devices = sharding.spread(inputs.__getitem__, np.arange(size) % len(batch))
            found = jax.device_get(infer(params, on_devices, self.config))
            for row, each in enumerate(batch):
                yield self._prediction(each, found, row)

    def _prepared(self, clip: Clip) -> _Prepared:
        model_input = self.config.input
        as_read = as_read_for(clip, model_input)
        inputs = model_input.prepare(as_read)
        return _Prepared(as_read, inputs, warnings_for(clip, model_input, inputs))

    def _prediction(self, prepared: _Prepared, found: Inference, row: int) -> Prediction:
        clip, inputs, warnings = prepared
        edges = np.arange(self.config.num_parts + 1)
        names: list[str | None] = [None] * self.config.num_parts
        if isinstance(self.config, ChainConfig):
            edges, names = self.config.parts_of(int(found.labels[row]))
        fractions = np.asarray(found.boundaries[row])[edges] / self.config.input.last_boundary(
            inputs
        )
        cuts = source_boundaries(clip, fractions)
        seconds = seconds_at(clip, cuts)
        times = (
            [None] * len(cuts)
            if seconds is None
            else (clip.start_seconds + seconds).round(6).tolist()
        )
        spans = itertools.pairwise((clip.start_frame + cuts).tolist()), itertools.pairwise(times)
        segments = tuple(
            Segment(*frames, *span, name) for frames, span, name in zip(*spans, names, strict=True)
        )
        scores = dict(zip(self.classes, found.scores[row].tolist(), strict=True))
        return Prediction(self.classes[found.labels[row]], scores, segments, tuple(warnings))


def load(
    run: str | PathLike[str],
    *,
    subnetwork: SubNetwork | None = None,
    encoder: StepEncoder | None = None,
    pretrained: str | PathLike[str] | None = None,
) -> Model:
    """Load a run folder. Nothing in it is unpickled or executed.

    Args:
        run: the folder.
        subnetwork: the sub-network, if the run was trained with one of your own.
        encoder: likewise, with the same weights.
        pretrained: a folder with the weights for `video`, if this machine has never had them and
            cannot get them from the hub.
    """
    folder = RunFolder(require_path("run", run))
    description = folder.description()
    checkpoint = folder.checkpoint()
    if checkpoint is None:
        raise RunError(f"{folder.path} has no weights yet: repeat its training command")
    with folder.reading():
        config = description.config(subnetwork=subnetwork, encoder=encoder)
        expected = jax.eval_shape(
            lambda frozen: init(jax.random.key(0), config, pretrained=frozen),
            checkpoint.params.get(PRETRAINED),
        )
        fits = jax.tree.map(np.shape, checkpoint.params) == jax.tree.map(np.shape, expected)
        if not fits or len(description.classes) != config.num_classes:
            raise RunError("its weights do not fit the settings in run.json")
    if pretrained is not None:
        if "video" not in description.model.get("encoder", ()):
            raise SettingError(f"{folder.path} holds all its weights: leave pretrained out")
        take_in(pretrained, description.model["video_weights"])
    if not checkpoint.finished:
        _log.warning(
            "%s is unfinished, at epoch %d. Its training command resumes it.",
            folder.path,
            len(checkpoint.history),
        )
    params = jax.device_put(checkpoint.params)
    return Model(params, config, description, checkpoint.history, folder.seen_clips())


def as_model(run: Model | str | PathLike[str], **code: Any) -> Model:
    """Of `load`'s keywords, those are used that the run needs."""
    if isinstance(run, Model):
        return run
    needed = RunFolder(require_path("run", run)).description().own_code
    return load(run, **{name: code.get(name) for name in needed})
