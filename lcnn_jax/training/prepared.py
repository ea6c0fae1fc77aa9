"""Clips prepared once and kept in a temporary file, so that memory does not grow with them."""

import logging
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import jax
import numpy as np

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import raise_problems
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import DataError
from lcnn_jax.model.inference import Config, head_of
from lcnn_jax.preprocessing.copies import Fingerprint, fingerprint
from lcnn_jax.preprocessing.inputs import as_read_for, warnings_for
from lcnn_jax.preprocessing.steps import StepInput
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.hosts import map_sharing_features
from lcnn_jax.training.lessons import Lesson, clip_lessons

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 5


class ClipRecord(NamedTuple):
    """What a run keeps of a training clip. `seconds` is NaN if it has no clock."""

    content_hash: str
    fingerprints: dict[StreamName, Fingerprint]
    frames: int
    seconds: float


@dataclass(frozen=True)
class _FileArray:
    file: BinaryIO
    shape: tuple[int, ...]
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), *self.shape[1:]), np.float32)
        with self.lock:
            for index, row in zip(indices, rows, strict=True):
                self.file.seek(int(index) * row.nbytes)
                self.file.readinto(row.data)  # type: ignore[attr-defined]
        return rows


@contextmanager
def prepared_clips(
    dataset: Dataset,
    params: Params,
    config: Config,
    folder: Path,
    *,
    lessons: Sequence[Lesson] | None = None,
    use_all_streams: bool = False,
) -> Iterator[tuple[LabelledArrays, list[ClipRecord]]]:
    """Read and prepare every clip, or name all those that cannot be used.

    Args:
        dataset: the clips.
        params: the model's variables. Any frozen network among them is applied here, once.
        config: says how to prepare them.
        folder: where the nameless file lives; the system's temporary folder may be in memory.
        lessons: what to show of them; by default each as it is.
        use_all_streams: refuse a clip that has a stream which the model would ignore.
    """
    model_input, streams = config.input, config.input.streams
    frozen_stage = jax.jit(partial(head_of(config).precompute, config=config))

    lessons = clip_lessons(dataset) if lessons is None else lessons

    def read(lesson: Lesson) -> tuple[np.ndarray, list[ClipRecord], list[str]] | DataError:
        try:
            clip = lesson.example.read() if lesson.example else lesson.in_context()
            as_read = as_read_for(clip, model_input)
            if use_all_streams and set(clip.streams) - {"features"} > set(streams):
                raise DataError(
                    f"{clip.name}: has colour and depth, but most clips have only {streams[0]}; "
                    "choose the channels to train on"
                )
            is_wider = lesson.example and lesson.recording
            shown = as_read_for(lesson.in_context(), model_input) if is_wider else as_read
            prepared = model_input.prepare(shown)
        except DataError as error:
            return error
        if lesson.spans and isinstance(model_input, StepInput):
            inputs = model_input.for_training(
                prepared, lesson.marks(shown, model_input.count(shown))
            )
        else:
            inputs = model_input.for_training(prepared)
        if config.has_frozen_stage:
            inputs = np.asarray(frozen_stage(params, inputs[None]))[0]
        if not lesson.example:
            return inputs, [], []
        prints = {stream: fingerprint(clip, stream) for stream in streams}
        seconds = clip.duration or np.nan
        record = ClipRecord(as_read.content_hash(streams), prints, clip.source_frames, seconds)
        return inputs, [record], warnings_for(clip, model_input, prepared)

    is_encoded = isinstance(model_input, StepInput)
    results = map_sharing_features(read, lessons) if is_encoded else map_ahead(read, lessons)
    with tempfile.TemporaryFile(dir=folder) as file:
        records, warnings, problems, shape = [], [], [], ()
        for result in progress(results, "Preparing", len(lessons), "clip"):
            if isinstance(result, DataError):
                problems.append(str(result))
            elif not problems:
                inputs, own_records, own_warnings = result
                file.write(np.ascontiguousarray(inputs).data)
                records += own_records
                warnings += own_warnings
                shape = inputs.shape
        raise_problems(dataset.name, problems)
        for text in warnings[:_MOST_WARNINGS]:
            _log.warning("warning: %s", text)
        if len(warnings) > _MOST_WARNINGS:
            _log.warning("warning: and %d more", len(warnings) - _MOST_WARNINGS)
        file.flush()
        labels = np.array([lesson.label for lesson in lessons], np.int32)
        yield LabelledArrays(_FileArray(file, (len(labels), *shape)), labels), records
