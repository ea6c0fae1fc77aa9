"""Detects changes to the clips of a manifest or of class folders."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from data_builders.base.file_walk import file_stamps
from lcnn_jax.data.dataset import Dataset


def listed_stamps(dataset: Dataset) -> Iterator[str]:
    """Each example's labels, what it is read with, and the state of the files named there."""
    for example in dataset:
        if timed := example.timed:
            times = timed.recording.fps, timed.row.stretch, timed.row.in_seconds
            arguments = (*timed.recording.files.values(), *times)
        else:
            assert isinstance(example.read, partial), "only a partial shows which files it reads"
            arguments = (*example.read.args, *example.read.keywords.values())
        yield repr((example, arguments))
        yield from file_stamps(path for path in arguments if isinstance(path, Path))
