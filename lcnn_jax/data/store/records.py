"""Writes and reads a build's record files, one for each TFDS split.

TFDS's own writer is not used: it keeps up to a gigabyte of examples in memory to shuffle them.
"""

import os
from collections import deque
from collections.abc import Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from array_record.python import array_record_module  # type: ignore[import-untyped]
from tqdm import tqdm

from lcnn_jax.data.clip import Clip
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.data.store.index import Index, tfds_split
from lcnn_jax.errors import DataError

_WRITER_OPTIONS = "group_size:1,zstd:1,max_parallelism:2"
_READER_OPTIONS = "readahead_buffer_size:0,max_parallelism:0"


def write_records(dataset: Dataset, paths: Mapping[str, Path]) -> None:
    """Reads every clip, on all cores, and appends it to its split's file.

    Raises:
        DataError: naming every clip that cannot be read.
    """
    failures = []
    with ExitStack() as stack:
        writers = {
            split: stack.enter_context(
                closing(array_record_module.ArrayRecordWriter(str(path), _WRITER_OPTIONS))
            )
            for split, path in paths.items()
        }
        encoding = stack.enter_context(closing(_encode_ahead(dataset)))
        progress = tqdm(
            encoding, f"Building {dataset.name}", len(dataset), unit="clip", disable=None
        )
        for example, record in progress:
            try:
                writers[tfds_split(example.split, example.fold)].write(record.result())
            except (DataError, OSError) as error:
                failures.append(f"\n  {example.id}: {error}")
    if failures:
        raise DataError(
            f"{dataset.name} was not built, since {len(failures)} of its {len(dataset)} clips "
            f"cannot be read:{''.join(failures)}"
        )


def _encode_ahead(dataset: Dataset) -> Generator[tuple[Example, Future[bytes]], None, None]:
    """Yields in order, working only a few clips ahead so that memory stays bounded."""
    codec = RecordCodec(dataset.classes)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    pending: deque[tuple[Example, Future[bytes]]] = deque()
    pool = ThreadPoolExecutor(cores)
    try:
        for example in dataset:
            pending.append((example, pool.submit(codec.encode, example)))
            if len(pending) > 2 * cores:
                yield pending.popleft()
        yield from pending
    finally:
        pool.shutdown(cancel_futures=True)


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
        readers[split] = array_record_module.ArrayRecordReader(str(folder / file), _READER_OPTIONS)
        try:
            if not readers[split].ok():
                readers[split].close()  # Only closing raises the cause.
        except RuntimeError as error:
            raise damaged(split, error) from error

    def read(split: str, position: int) -> Clip:
        try:
            (record,) = readers[split].read([position])
        except RuntimeError as error:
            raise damaged(split, error) from error
        return codec.decode(record)

    return index.dataset(read)
