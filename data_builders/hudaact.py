"""RGBD-HuDaAct: twelve daily activities and background, from frames exported from `.oni`."""

from collections.abc import Iterator
from functools import partial

from data_builders.base.entry_clips import Frames, read_frames
from data_builders.base.layout_builder import LayoutBuilder, paired
from data_builders.base.source_tree import SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.errors import DataError

_RECORDING = r"(?P<id>S\d+_C\d+_U(?P<user>\d+)_(?P<code>[A-Za-z]+)\d*)"
_RGB = _RECORDING + "/rgb"
_DEPTH = _RECORDING + "/depth"
_FRAME = r"(?i).*\d\.(png|jpe?g|p[gp]m|tiff?|bmp)"
_ACTIVITIES = {
    "L": "enter-room",
    "E": "leave-room",
    "P": "phone-call",
    "B": "go-to-bed",
    "G": "get-up",
    "I": "sit-down",
    "T": "stand-up",
    "O": "mop",
    "M": "eat",
    "D": "put-on-jacket",
    "N": "take-off-jacket",
    "K": "drink",
    **dict.fromkeys(("BG", "SBG", "CB", "SCB"), "background"),
}


class Hudaact(LayoutBuilder):
    """RGBD-HuDaAct, in folds that each hold out one subject."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Ask the first author of RGBD-HuDaAct for the .oni recordings. Export each with OpenNI to "
        "numbered images in a folder of its name, such as S15_C13_U10_B1/rgb/1.png and "
        "S15_C13_U10_B1/depth/1.png, and put those in one folder."
    )
    CITATION = """@incollection{ni2013rgbd,
      title={{RGBD-HuDaAct}: A Color-Depth Video Database for Human Daily Activity Recognition},
      author={Ni, Bingbing and Wang, Gang and Moulin, Pierre},
      booktitle={Consumer Depth Cameras for Computer Vision},
      doi={10.1007/978-1-4471-4640-7_10}, year={2013}}"""
    PATTERNS = (_RGB, _DEPTH)
    CLASSES = tuple(dict.fromkeys(_ACTIVITIES.values()))

    def known_clips(self) -> int:
        return 1189

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        recordings = paired(tree.find(_RGB), tree.find(_DEPTH))
        users = sorted({int(entry["user"]) for entry, _, _ in recordings})
        for entry, rgb, depth in recordings:
            if entry["code"] not in _ACTIVITIES:
                codes = ", ".join(_ACTIVITIES)
                raise DataError(f"{entry.name}: activity {entry['code']} is not one of {codes}")
            user = int(entry["user"])
            streams = Frames(rgb, _FRAME) if rgb else None, Frames(depth, _FRAME) if depth else None
            yield Example(
                id=entry["id"],
                label=_ACTIVITIES[entry["code"]],
                read=partial(read_frames, *streams),
                subjects=(str(user),),
                fold=users.index(user) + 1,
            )
