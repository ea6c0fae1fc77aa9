"""UT-Interaction, set 1: sixty colour clips of six two-person interactions."""

from collections.abc import Iterator
from functools import partial

from data_builders.base.entry_clips import with_video
from data_builders.base.layout_builder import LayoutBuilder, numbered
from data_builders.base.source_tree import SourceTree
from lcnn_jax.data.dataset import Example

_VIDEO = r"(?P<id>\d+_(?P<sequence>[1-9]|10)_(?P<class>\d+))\.avi"


class UtInteraction(LayoutBuilder):
    """UT-Interaction's segmented set 1, in ten folds that each hold out one sequence."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put the segmented set 1 of UT-Interaction (0_1_4.avi and so on), from the SDHA 2010 "
        "contest's site, in one folder, unpacked or not."
    )
    CITATION = """@misc{ryoo2010ut,
      title={{UT-Interaction} Dataset, {ICPR} Contest on Semantic Description of Human Activities},
      author={Ryoo, M. S. and Aggarwal, J. K.}, year={2010}}"""
    PATTERNS = (_VIDEO,)
    CLASSES = ("shake-hands", "hug", "kick", "point", "punch", "push")

    def known_clips(self) -> int:
        return 60

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        for video in tree.find(_VIDEO):
            yield Example(
                id=video["id"],
                label=numbered(self.CLASSES, video["class"], video, first=0),
                read=partial(with_video, video, None),
                fold=int(video["sequence"]),
            )
