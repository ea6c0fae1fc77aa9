"""NTU RGB+D 60 and 120, from the masked depth maps."""

from collections.abc import Callable, Iterator
from functools import partial

from data_builders.base.builder import configs
from data_builders.base.entry_clips import Frames, read_frames
from data_builders.base.layout_builder import LayoutBuilder, numbered
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Example

_CLIP = (
    r"[^/]*depth_masked[^/]*/"
    r"(?P<id>S(?P<setup>\d{3})C(?P<camera>\d{3})P(?P<person>\d{3})R\d{3}A(?P<action>\d{3}))"
)
_LAST_SETUP_OF_60 = 17
_TRAINING_PEOPLE = frozenset(
    (
        *(1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38),
        *(45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84),
        *(85, 86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103),
    )
)
_TRAINS: dict[str, Callable[[Entry], bool]] = {
    "cross_subject": lambda clip: int(clip["person"]) in _TRAINING_PEOPLE,
    "cross_view": lambda clip: int(clip["camera"]) in (2, 3),
    "cross_setup": lambda clip: int(clip["setup"]) % 2 == 0,
}


class NtuRgbd(LayoutBuilder):
    """NTU RGB+D in masked depth, under each of its four standard splits."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Request the masked depth maps at https://rose1.ntu.edu.sg/dataset/actionRecognition/ and "
        "put nturgbd_depth_masked_s001.zip to s017.zip (to s032.zip for NTU 120) in one folder, "
        "unpacked or not."
    )
    CITATION = """@inproceedings{shahroudy2016ntu,
      title={{NTU RGB+D}: A Large Scale Dataset for {3D} Human Activity Analysis},
      author={Shahroudy, Amir and Liu, Jun and Ng, Tian-Tsong and Wang, Gang},
      booktitle={CVPR}, year={2016}}
    @article{liu2020ntu,
      title={{NTU RGB+D 120}: A Large-Scale Benchmark for {3D} Human Activity Understanding},
      author={Liu, Jun and Shahroudy, Amir and Perez, Mauricio and Wang, Gang and Duan, Ling-Yu and
              Kot, Alex C.},
      journal={IEEE Transactions on Pattern Analysis and Machine Intelligence}, year={2020}}"""
    BUILDER_CONFIGS = configs(
        {
            "60_cross_subject": "60 classes; trains on 20 of the people.",
            "60_cross_view": "60 classes; trains on cameras 2 and 3.",
            "120_cross_subject": "120 classes; trains on 53 of the people.",
            "120_cross_setup": "120 classes; trains on the even setups.",
        }
    )
    PATTERNS = (_CLIP,)
    CLASSES = tuple(f"A{action:03}" for action in range(1, 121))

    def known_clips(self) -> int:
        return 56_880 if self.builder_config_name.startswith("60") else 114_480

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        size, _, protocol = self.builder_config_name.partition("_")
        for clip in tree.find(_CLIP):
            if size == "120" or int(clip["setup"]) <= _LAST_SETUP_OF_60:
                yield Example(
                    id=clip["id"],
                    label=numbered(self.CLASSES[: int(size)], clip["action"], clip),
                    read=partial(read_frames, None, Frames(clip, r"MDepth-\d+\.png")),
                    subjects=(clip["person"],),
                    split="train" if _TRAINS[protocol](clip) else "test",
                )
