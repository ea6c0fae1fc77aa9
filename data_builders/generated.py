"""Computer-generated activities with known sub-activity boundaries."""

from collections.abc import Iterator
from pathlib import Path

from data_builders.base.builder import ClipBuilder
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.generated import generate_dataset


class Generated(ClipBuilder):
    """Computer-generated colour and depth clips, split by subject."""

    NEEDS_SOURCE = False

    def stamps(self) -> Iterator[str]:
        dataset = generate_dataset()
        yield repr(dataset)
        # The labels do not show a change in how clips are drawn.
        clip = dataset.examples[0].read()
        yield clip.content_hash(clip.streams)

    def listing(self, scratch: Path) -> Dataset:
        return generate_dataset()
