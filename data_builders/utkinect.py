"""UTKinect-Action3D: twenty long recordings, each cut into ten actions by a label file."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources.abc import Traversable
from xml.etree import ElementTree

import numpy as np

from data_builders.base.entry_clips import Frames, read_frames
from data_builders.base.layout_builder import LayoutBuilder, paired
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.stream import Stream

_RECORDING = r"(?P<id>s(?P<subject>\d\d)_e\d\d)"
_RGB = "RGB/" + _RECORDING
_DEPTH = "depth/" + _RECORDING
_LABELS = r"actionLabel\.txt"
_ACTIONS = {
    "walk": "walk",
    "sitDown": "sit-down",
    "standUp": "stand-up",
    "pickUp": "pick-up",
    "carry": "carry",
    "throw": "throw",
    "push": "push",
    "pull": "pull",
    "waveHands": "wave-hands",
    "clapHands": "clap-hands",
}
# As published, this range swallows other actions.
_CORRECTIONS = {("s03_e01", "push", (2556, 3622)): (3556, 3622)}


class Utkinect(LayoutBuilder):
    """UTKinect-Action3D, in ten folds that each hold out one subject."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put actionLabel.txt and the colour and depth archives from "
        "https://cvrc.ece.utexas.edu/KinectDatasets/HOJ3D.html in one folder, unpacked or not."
    )
    CITATION = """@inproceedings{xia2012view,
      title={View Invariant Human Action Recognition Using Histograms of {3D} Joints},
      author={Xia, Lu and Chen, Chia-Chih and Aggarwal, J. K.},
      booktitle={CVPR Workshops}, year={2012}}"""
    PATTERNS = (_RGB, _DEPTH, _LABELS)
    CLASSES = tuple(_ACTIONS.values())

    def known_clips(self) -> int:
        return 199

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        if not (label_files := tree.find(_LABELS)):
            raise self.missing_source(f"{self.sources['']} has no actionLabel.txt")
        ranges = _read_labels(label_files[0])
        for recording, rgb, depth in paired(tree.find(_RGB), tree.find(_DEPTH)):
            if recording["id"] not in ranges:
                raise DataError(f"{label_files[0].name} does not mention {recording['id']}")
            streams = (
                Frames(rgb, r"colorImg\d+\.jpg") if rgb else None,
                Frames(depth, r"depthImg\d+\.xml", _xml_stream) if depth else None,
            )
            for label, between in ranges[recording["id"]]:
                yield Example(
                    id=f"{recording['id']}/{label}",
                    label=label,
                    read=partial(read_frames, *streams, between=between),
                    subjects=(recording["subject"],),
                    fold=int(recording["subject"]),
                )


def _read_labels(file: Entry) -> dict[str, list[tuple[str, tuple[int, int]]]]:
    """Each recording's actions, with their first and last frame numbers."""
    ranges: dict[str, list[tuple[str, tuple[int, int]]]] = {}
    recording = None
    for place, line in file.lines():
        if re.fullmatch(_RECORDING, line):
            recording = line
            ranges.setdefault(recording, [])
            continue
        match = re.fullmatch(r"(\w+):\s*(?:(\d+)\s+(\d+)|NaN\s+NaN)", line)
        if not (match and recording and match[1] in _ACTIONS):
            raise DataError(f"{place}: expected a line like 's01_e01' or 'walk: 252 390': {line!r}")
        if match[2]:  # NaN marks an action that was not performed.
            between = int(match[2]), int(match[3])
            between = _CORRECTIONS.get((recording, match[1], between), between)
            ranges[recording].append((_ACTIONS[match[1]], between))
    return ranges


def _xml_stream(files: Sequence[Traversable], name: str) -> Stream:
    return Stream(name, len(files), lambda positions: (_read_xml(files[i]) for i in positions))


def _read_xml(file: Traversable) -> np.ndarray:
    with reading(str(file), "a depth image in OpenCV's XML"):
        image = ElementTree.fromstring(file.read_bytes())[0]
        height, width = (int(image.findtext(side, "")) for side in ("height", "width"))
        return np.array(image.findtext("data", "").split(), np.uint16).reshape(height, width)
