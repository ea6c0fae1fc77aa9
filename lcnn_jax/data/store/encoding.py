"""Turns clips into records. An `Encoder` decides where that work is done."""

import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.errors import DataError

# A clip's record, or why it cannot be read.
Outcome = bytes | str
Outcomes = Generator[Outcome, None, None]
# Gives each example's outcome, in order. It may keep files in the folder until the build ends.
Encoder = Callable[[Dataset, Path], Outcomes]


def encode_clip(codec: RecordCodec, example: Example) -> Outcome:
    """The work on one clip, wherever it is done."""
    try:
        return codec.encode(example)
    except (DataError, OSError) as error:
        return str(error)


def encode_on_threads(dataset: Dataset, _scratch: Path) -> Outcomes:
    """Uses all cores, working only a few clips ahead so that memory stays bounded."""
    codec = RecordCodec(dataset.classes)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(cores)
    try:
        for example in dataset:
            pending.append(pool.submit(encode_clip, codec, example))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
