"""CAD-120: 124 long videos of ten household activities by four people."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from data_builders.base.entry_clips import Frames, read_frames
from data_builders.base.layout_builder import LayoutBuilder
from data_builders.base.source_tree import Entry, SourceTree
from lcnn_jax.data.dataset import Example
from lcnn_jax.errors import DataError

_VIDEO = r"Subject(?P<subject>\d+)_rgbd_images/(?P<activity>[^/]+)/(?P<id>\d{10})"
_LABELING = r"Subject\d+_annotations/[^/]+/labeling\.txt"
_SUBJECTS = ("1", "3", "4", "5")  # Fold k tests the k-th.


class Cad120(LayoutBuilder):
    """CAD-120, in four folds that each hold out one subject."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Put SubjectN_rgbd_images.tar.gz for N = 1, 3, 4 and 5 in one folder, unpacked or not; "
        "add SubjectN_annotations.tar.gz for sub-activity boundaries. Cornell's Robot Learning Lab "
        "published them at http://pr.cs.cornell.edu/humanactivities/data.php; if that is down, "
        "ask the authors."
    )
    CITATION = """@article{koppula2013learning,
      title={Learning Human Activities and Object Affordances from {RGB-D} Videos},
      author={Koppula, Hema S. and Gupta, Rudhir and Saxena, Ashutosh},
      journal={International Journal of Robotics Research}, year={2013}}"""
    PATTERNS = (_VIDEO, _LABELING)
    CLASSES = (
        *("arranging-objects", "cleaning-objects", "having-meal", "making-cereal"),
        *("microwaving-food", "picking-objects", "stacking-objects", "taking-food"),
        *("taking-medicine", "unstacking-objects"),
    )

    def known_clips(self) -> int:
        return 124

    def wants(self, path: str) -> bool:
        return "_rgbd_rawtext" not in path

    def examples(self, tree: SourceTree) -> Iterator[Example]:
        starts = _sub_activity_starts(tree.find(_LABELING))
        for video in tree.find(_VIDEO):
            label = video["activity"].replace("_", "-")
            if label not in self.CLASSES:
                raise DataError(f"{video.name}: CAD-120 has no activity {video['activity']}")
            if video["subject"] not in _SUBJECTS:
                raise DataError(f"{video.name}: CAD-120's subjects are {', '.join(_SUBJECTS)}")
            streams = Frames(video, r"RGB_\d+\.png"), Frames(video, r"Depth_\d+\.png")
            yield Example(
                id=video["id"],
                label=label,
                read=partial(read_frames, *streams),
                subjects=(video["subject"],),
                fold=_SUBJECTS.index(video["subject"]) + 1,
                boundaries=_boundaries(starts.get(video["id"], []), streams[0]),
            )


def _sub_activity_starts(files: Iterable[Entry]) -> dict[str, list[int]]:
    """The frame number at which each annotated sub-activity starts, by video."""
    starts = defaultdict(list)
    for file in files:
        for place, line in file.lines():
            if line == "END":
                continue
            id, *fields = (field.strip() for field in line.split(","))
            if len(fields) < 3 or not fields[0].isdecimal():
                raise DataError(f"{place}: expected id,start,end,sub-activity but found {line!r}")
            starts[id].append(int(fields[0]))
    return starts


def _boundaries(starts: list[int], colour: Frames) -> tuple[int, ...]:
    if not starts:
        return ()
    try:
        numbers = colour.numbered().numbers.tolist()
    except DataError:
        return ()  # Reading the clip fails likewise, and is reported with all the others.
    positions = {bisect_left(numbers, start) for start in sorted(starts)[1:]}
    # An annotation can run past the last frame.
    return tuple(sorted(position for position in positions if 0 < position < len(numbers)))
