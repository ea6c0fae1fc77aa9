"""Writes a build's record files, one for each TFDS split.

TFDS's own writer is not used: it keeps up to a gigabyte of examples in memory to shuffle them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from array_record.python import array_record_module

from data_builders.base.encoding import Outcome
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.store.index import tfds_split
from lcnn_jax.errors import DataError
from lcnn_jax.support.progress import progress

_WRITER_OPTIONS = "group_size:1,zstd:1,max_parallelism:2"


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


def write_records(dataset: Dataset, outcomes: Iterable[Outcome], paths: Mapping[str, Path]) -> None:
    """Appends each clip's record to its split's file.

    Raises:
        DataError: naming every clip that cannot be read.
    """
    failures = []
    with ExitStack() as stack:
        writers = {split: stack.enter_context(record_writer(path)) for split, path in paths.items()}
        shown = progress(outcomes, f"Building {dataset.name}", len(dataset), "clip")
        for example, outcome in zip(dataset, shown, strict=True):
            if isinstance(outcome, bytes):
                writers[tfds_split(example.split, example.fold)](outcome)
            else:
                failures.append(f"\n  {example.id}: {outcome}")
    if failures:
        raise DataError(
            f"{dataset.name} was not built, since {len(failures)} of its {len(dataset)} clips "
            f"cannot be read:{''.join(failures)}"
        )
