"""Reads a build's record files, one for each TFDS split."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from array_record.python import array_record_module

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.data.store.index import Index
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip

_READER_OPTIONS = "readahead_buffer_size:0,max_parallelism:0"


def record_reader(path: Path) -> Any:
    """Raises `RuntimeError`, as its reading does, if the file is missing or damaged."""
    reader = array_record_module.ArrayRecordReader(str(path), _READER_OPTIONS)
    if not reader.ok():
        reader.close()  # Only closing raises the cause.
    return reader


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
