"""MSR Action3D: twenty gaming actions by ten people, in depth only."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from data_builders.base.builder import configs
from data_builders.base.entry_clips import matlab_depth, with_video
from data_builders.base.layout_builder import LayoutBuilder, numbered
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.formats.arrays import array_stream
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.versions import Corrections

_CLIP = r"(?P<id>a(?P<action>\d\d)_s(?P<subject>\d\d)_e\d\d)_sdepth\."
_BIN = _CLIP + "bin"
_MAT = _CLIP + "mat"
_TRAINING_SUBJECTS = {"odd_subjects": (1, 3, 5, 7, 9), "first_five": (1, 2, 3, 4, 5)}


class MsrAction3d(LayoutBuilder):
    """MSR Action3D, under either of the two splits that papers call cross-subject."""

    name = "msr_action3d"
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put the depth files of MSR Action3D (a01_s01_e01_sdepth.bin and so on, or .mat copies of "
        "them), which Wanqing Li distributes, in one folder, unpacked or in a zip or tar archive."
    )
    CITATION = """@inproceedings{li2010action,
      title={Action Recognition Based on a Bag of {3D} Points},
      author={Li, Wanqing and Zhang, Zhengyou and Liu, Zicheng},
      booktitle={CVPR Workshops}, year={2010}}"""
    BUILDER_CONFIGS = configs(
        {name: f"Trains on subjects {subjects}." for name, subjects in _TRAINING_SUBJECTS.items()}
    )
    PATTERNS = (_BIN, _MAT)
    CLASSES = (
        *("high-arm-wave", "horizontal-arm-wave", "hammer", "hand-catch", "forward-punch"),
        *("high-throw", "draw-x", "draw-tick", "draw-circle", "hand-clap", "two-hand-wave"),
        *("side-boxing", "bend", "forward-kick", "side-kick", "jogging", "tennis-swing"),
        *("tennis-serve", "golf-swing", "pick-up-and-throw"),
    )

    def known_clips(self) -> int:
        return 567

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        # The original .bin comes last, so it wins over a .mat copy.
        files = {file["id"]: file for file in (*tree.find(_MAT), *tree.find(_BIN))}
        for id, file in sorted(files.items()):
            trains = int(file["subject"]) in _TRAINING_SUBJECTS[self.builder_config_name]
            yield Example(
                id=id,
                label=numbered(self.CLASSES, file["action"], file),
                read=partial(_read, file),
                subjects=(file["subject"],),
                split="train" if trains else "test",
            )


def _read(file: Entry) -> Clip:
    if file.name.endswith(".mat"):
        return with_video(None, matlab_depth(file))
    return with_video(None, array_stream(_read_bin(file), file.name, Corrections()))


def _read_bin(file: Entry) -> np.ndarray:
    """Little-endian 32-bit integers: frames, width and height, then every pixel in row order."""
    with reading(file.name, "a depth file"):
        content = file.file().read_bytes()
    frames, width, height = (int.from_bytes(content[i : i + 4], "little") for i in (0, 4, 8))
    size = 4 * frames * width * height
    if size == 0 or len(content) != 12 + size:
        raise DataError(
            f"{file.name} has {len(content)} bytes, which does not fit its header's "
            f"{frames} frames of {width}x{height}: it is cut short, or not from MSR Action3D"
        )
    return np.frombuffer(content, "<i4", offset=12).reshape(frames, height, width)
