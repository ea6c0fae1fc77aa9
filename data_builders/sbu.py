"""SBU Kinect Interaction: eight two-person interactions, in a clean and a noisy cut."""

from collections.abc import Iterator
from functools import partial

from data_builders.base.builder import configs
from data_builders.base.entry_clips import Frames, read_frames
from data_builders.base.layout_builder import LayoutBuilder, numbered
from data_builders.base.source_tree import SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.errors import DataError

_TAKE = r"(?P<set>s\d\ds\d\d)(?:_noisy)?/(?P<class>\d\d)/(?P<take>\d{3})"
_TEST_SETS = (
    "s01s02 s03s04 s05s02 s06s04",
    "s02s03 s02s07 s03s05 s05s03",
    "s01s03 s01s07 s07s01 s07s03",
    "s02s01 s02s06 s03s02 s03s06",
    "s04s02 s04s03 s04s06 s06s02 s06s03",
)
_FOLDS = {name: fold for fold, names in enumerate(_TEST_SETS, 1) for name in names.split()}
_FPS = 15


class Sbu(LayoutBuilder):
    """SBU Kinect Interaction, in its five standard folds. They separate pairs, not people."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put the 21 sets (s01s02.zip and so on, or s01s02_noisy.zip for sbu/noisy) from "
        "http://vision.cs.stonybrook.edu/~kiwon/Datasets/SBU_Kinect_Interactions/ in one folder. "
        "Both cuts unpack to the same names, so unpack the noisy sets, and only those, into a "
        "folder with 'noisy' in its name."
    )
    CITATION = """@inproceedings{yun2012two,
      title={Two-person Interaction Detection Using Body-Pose Features and Multiple Instance
             Learning},
      author={Yun, Kiwon and Honorio, Jean and Chattopadhyay, Debaleena and Berg, Tamara L. and
              Samaras, Dimitris},
      booktitle={CVPR Workshops}, year={2012}}"""
    BUILDER_CONFIGS = configs({"clean": "The clean cut.", "noisy": "The noisy cut."})
    PATTERNS = (_TAKE,)
    CLASSES = (
        *("approaching", "departing", "kicking", "pushing", "shaking-hands", "hugging"),
        *("exchanging-objects", "punching"),
    )

    def known_clips(self) -> int | None:
        return 282 if self.builder_config_name == "clean" else None

    def wants(self, path: str) -> bool:
        return ("noisy" in path.lower()) == (self.builder_config_name == "noisy")

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        for take in tree.find(_TAKE):
            pair = take["set"]
            if pair not in _FOLDS:
                raise DataError(f"{take.name}: {pair} is not one of SBU's 21 sets")
            streams = Frames(take, r"rgb_\d+\.png"), Frames(take, r"depth_\d+\.png")
            yield Example(
                id=f"{pair}/{take['class']}/{take['take']}",
                label=numbered(self.CLASSES, take["class"], take),
                read=partial(read_frames, *streams, fps=_FPS),
                subjects=(pair[:3], pair[3:]),
                fold=_FOLDS[pair],
            )
