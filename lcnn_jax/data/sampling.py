"""The few clips by which settings are chosen, before a whole dataset is read."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip, StreamName
from lcnn_jax.support.threads import map_ahead

_SAMPLE_SIZE = 15


def sample_clips(dataset: Dataset) -> list[Clip]:
    """From all through the dataset. Those that cannot be read are passed over, for now."""
    stride = max(1, len(dataset) // _SAMPLE_SIZE)
    spread = (each for start in range(stride) for each in dataset.examples[start::stride])
    return list(islice(filter(None, map_ahead(_read_if_possible, spread)), _SAMPLE_SIZE))


def usual_streams(sample: Sequence[Clip]) -> tuple[StreamName, ...]:
    """Those that most clips have."""
    return Counter(clip.streams for clip in sample).most_common(1)[0][0] if sample else ()


def _read_if_possible(example: Example) -> Clip | None:
    try:
        return example.read()
    except DataError:
        return None
