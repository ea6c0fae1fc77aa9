"""The versions of reading and preparing. A run keeps the one that it was trained with.

Whatever changes the result for a file that an earlier version accepted needs a new version, and a
`Correction` if it is a change of reading. `tests/stored` holds version 1 to its results.
"""

from dataclasses import dataclass, field
from enum import Enum

PREPROCESSING_VERSION = 2


class Correction(Enum):
    """What reading attends to, after the version that first did."""

    MIRROR_TAG = 2, "mirror tag"
    PIXEL_ASPECT = 2, "pixel aspect ratio"
    HDR = 2, "HDR colours"
    DEEP_VALUES = 2, "10- or 12-bit values"
    NETPBM_VALUES = 2, "stored PGM or PPM values"
    BYTE_ORDER = 2, "order of depth's two bytes"
    NO_READING_MARK = 2, "mark for missing depth"
    RAW_KINECT = 2, "raw Kinect values"
    NANOSECONDS = 2, "nanoseconds in frame names"
    FRAME_AXIS = 2, "order of axes"
    UNPAIRED_FRAMES = 2, "frames that have only colour or only depth"

    def __init__(self, since: int, subject: str) -> None:
        self.since, self.subject = since, subject


@dataclass
class Corrections:
    """Decides which corrections one reading makes, and remembers those that its source needs."""

    version: int = PREPROCESSING_VERSION
    needed: set[Correction] = field(default_factory=set)

    def make(self, correction: Correction) -> bool:
        """Notes that the source needs this correction, and says whether to make it."""
        self.needed.add(correction)
        return self.version >= correction.since

    @property
    def omitted(self) -> list[str]:
        return sorted(each.subject for each in self.needed if each.since > self.version)

    def warnings(self, name: str) -> list[str]:
        if not self.omitted:
            return []
        return [
            f"{name}: this run reads files as in its training, without regard to their "
            f"{' or '.join(self.omitted)}. A new run reads this one rightly."
        ]
