"""Writes and reads a build's record files, one for each TFDS split.

TFDS's own writer is not used: it keeps up to a gigabyte of examples in memory to shuffle them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from array_record.python import array_record_module  # type: ignore[import-untyped]
from tqdm import tqdm

from lcnn_jax.data.clip import Clip
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.encoding import Outcome
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.data.store.index import Index, tfds_split
from lcnn_jax.errors import DataError

_WRITER_OPTIONS = "group_size:1,zstd:1,max_parallelism:2"
_READER_OPTIONS = "readahead_buffer_size:0,max_parallelism:0"


@contextmanager
def record_writer(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that appends a record. A failed write raises `OSError`."""

    def call(method: Callable[..., None], *arguments: bytes) -> None:
        try:
            method(*arguments)
        except RuntimeError as error:
            raise OSError(str(error).partition(";")[0]) from error

    writer = array_record_module.ArrayRecordWriter(str(path), _WRITER_OPTIONS)
    try:
        yield partial(call, writer.write)
    finally:
        call(writer.close)


def record_reader(path: Path) -> Any:
    """Raises `RuntimeError`, as its reading does, if the file is missing or damaged."""
    reader = array_record_module.ArrayRecordReader(str(path), _READER_OPTIONS)
    if not reader.ok():
        reader.close()  # Only closing raises the cause.
    return reader


def write_records(dataset: Dataset, outcomes: Iterable[Outcome], paths: Mapping[str, Path]) -> None:
    """Appends each clip's record to its split's file.

    Raises:
        DataError: naming every clip that cannot be read.
    """
    failures = []
    with ExitStack() as stack:
        writers = {split: stack.enter_context(record_writer(path)) for split, path in paths.items()}
        progress = tqdm(
            outcomes, f"Building {dataset.name}", len(dataset), unit="clip", disable=None
        )
        for example, outcome in zip(dataset, progress, strict=True):
            if isinstance(outcome, bytes):
                writers[tfds_split(example.split, example.fold)](outcome)
            else:
                failures.append(f"\n  {example.id}: {outcome}")
    if failures:
        raise DataError(
            f"{dataset.name} was not built, since {len(failures)} of its {len(dataset)} clips "
            f"cannot be read:{''.join(failures)}"
        )


def open_build(folder: Path) -> Dataset:
    """The dataset in a build's folder. Its clips are read on demand, from any thread."""
    index = Index.load(folder)
    codec = RecordCodec(index.classes)

    def damaged(split: str, error: Exception) -> DataError:
        path = folder / index.files[split]
        return DataError(f"{path} is damaged ({error}): delete {folder} and build it again")

    # Opened now, so that a rebuild cannot swap other clips in under these labels.
    readers = {}
    for split, file in index.files.items():
        try:
            readers[split] = record_reader(folder / file)
        except RuntimeError as error:
            raise damaged(split, error) from error

    def read(split: str, position: int) -> Clip:
        try:
            (record,) = readers[split].read([position])
        except RuntimeError as error:
            raise damaged(split, error) from error
        return codec.decode(record)

    return replace(index.dataset(read), inputs=(folder.absolute(),))
