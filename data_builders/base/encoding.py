"""Turns clips into records. An `Encoder` decides where that work is done."""

from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.store.example_format import RecordCodec
from lcnn_jax.errors import DataError
from lcnn_jax.support.threads import map_ahead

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
    return map_ahead(partial(encode_clip, RecordCodec(dataset.classes)), dataset)
