"""Runs of consecutive clips, handed to other processes and back through a shared folder.

Neither the listing nor the records pass through a pipeline, whose runner may hold them in memory.
"""

import pickle
import uuid
from contextlib import closing
from pathlib import Path

from data_builders.base.encoding import Outcomes, encode_clip
from data_builders.base.record_writing import record_writer
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.data.store.records import record_reader
from lcnn_jax.errors import DataError

# Neighbours share an archive, whose table of contents can take seconds to read.
_MOST_CLIPS = 128
# A small dataset gets smaller batches, so that it still occupies many workers.
_FEWEST_BATCHES = 64


def save_batches(dataset: Dataset, scratch: Path) -> list[Path]:
    """Writes a file for each batch, which says how to read its clips and no others."""
    # Workers that outlive a killed build must not find the next build's folder.
    folder = scratch / uuid.uuid4().hex
    folder.mkdir(parents=True)
    size = min(_MOST_CLIPS, max(1, len(dataset) // _FEWEST_BATCHES))
    batches = []
    for start in range(0, len(dataset), size):
        clips = dataset.subset(dataset.examples[start : start + size])
        try:
            content = pickle.dumps(clips)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise DataError(
                f"{dataset.name} cannot be sent to workers ({error}): each example's `read` must "
                "be picklable, such as a functools.partial of a module's function"
            ) from error
        batches.append(folder / f"{start}.clips")
        batches[-1].write_bytes(content)
    return batches


def encode_batch(batch: Path) -> None:
    """Puts a batch's outcomes beside it. A runner may do this again, even at the same time."""
    clips = pickle.loads(batch.read_bytes())
    codec = RecordCodec(clips.classes)
    attempt = batch.with_suffix(f".{uuid.uuid4().hex}")
    with record_writer(attempt) as write:
        for example in clips:
            write(pickle.dumps(encode_clip(codec, example)))
    attempt.replace(_outcomes_file(batch))


def take_outcomes(batch: Path) -> Outcomes:
    """Yields what `encode_batch` wrote and deletes it, so that no clip is on disk twice."""
    path = _outcomes_file(batch)
    try:
        with closing(record_reader(path)) as reader:
            for position in range(reader.num_records()):
                yield pickle.loads(reader.read([position])[0])
    except RuntimeError as error:
        raise DataError(
            f"{path} is missing or damaged ({error}): every worker must be able to write there"
        ) from error
    path.unlink()


def _outcomes_file(batch: Path) -> Path:
    return batch.with_suffix(".outcomes")
