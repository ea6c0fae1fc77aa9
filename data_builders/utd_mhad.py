"""UTD-MHAD: 27 actions by 8 people, in optionally colour."""

from collections.abc import Iterator
from functools import partial

from data_builders.base.entry_clips import matlab_depth, with_video
from data_builders.base.layout_builder import LayoutBuilder, numbered, paired
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.reading.clip import Clip

_CLIP = r"(?P<id>a(?P<action>\d+)_s(?P<subject>\d+)_t\d+)"
_RGB = _CLIP + r"_color\.avi"
_DEPTH = _CLIP + r"_depth\.mat"
TRAINING_SUBJECTS = ("1", "3", "5", "7")


class UtdMhad(LayoutBuilder):
    """UTD-MHAD, trained on subjects 1, 3, 5 and 7 and tested on 2, 4, 6 and 8."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put Depth.zip, and RGB.zip if you want colour, from "
        "https://personal.utdallas.edu/~kehtar/UTD-MHAD.html in one folder, unpacked or not."
    )
    CITATION = """@inproceedings{chen2015utd,
      title={{UTD-MHAD}: A Multimodal Dataset for Human Action Recognition Utilizing a Depth
             Camera and a Wearable Inertial Sensor},
      author={Chen, Chen and Jafari, Roozbeh and Kehtarnavaz, Nasser},
      booktitle={ICIP}, year={2015}}"""
    PATTERNS = (_RGB, _DEPTH)
    CLASSES = (
        *("swipe-left", "swipe-right", "wave", "clap", "throw", "cross-arms", "basketball-shoot"),
        *("draw-x", "draw-circle-clockwise", "draw-circle-counter-clockwise", "draw-triangle"),
        *("bowling", "boxing", "baseball-swing", "tennis-swing", "arm-curl", "tennis-serve"),
        *("push", "knock", "catch", "pick-up-and-throw", "jog", "walk", "sit-to-stand"),
        *("stand-to-sit", "lunge", "squat"),
    )

    def known_clips(self) -> int:
        return 861

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        for entry, rgb, depth in paired(tree.find(_RGB), tree.find(_DEPTH)):
            yield Example(
                id=entry["id"],
                label=numbered(self.CLASSES, entry["action"], entry),
                read=partial(_read, rgb, depth),
                subjects=(entry["subject"],),
                split="train" if entry["subject"] in TRAINING_SUBJECTS else "test",
            )


def _read(rgb: Entry | None, depth: Entry | None) -> Clip:
    return with_video(rgb, matlab_depth(depth) if depth else None)
