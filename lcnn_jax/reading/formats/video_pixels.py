"""A decoded video frame's pixels, as a player would show them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.limits import check_frame_size
from lcnn_jax.reading.versions import Correction, Corrections

if TYPE_CHECKING:
    from av import VideoFrame

# ITU-T H.273's numbers for the transfer functions PQ and HLG, and for ordinary video.
_HDR_TRANSFERS, _BT_709 = (16, 18), 1
_NEARLY_SQUARE = 0.01

_of_this_thread = threading.local()


def pixel_converter(
    first: VideoFrame,
    aspect: Fraction | None,
    kind: StreamName,
    name: str,
    corrections: Corrections,
) -> Callable[[VideoFrame], np.ndarray]:
    """For the frames of a track that begins with `first`, and whose pixels have this `aspect`."""
    from av.video.reformatter import VideoReformatter

    converter, format_name = VideoReformatter(), _plain_format(first)
    options: dict[str, Any] = {}
    is_partly_deep = format_name.startswith("gray") and 8 < first.format.components[0].bits < 16
    if kind == "rgb" and first.color_trc in _HDR_TRANSFERS and corrections.make(Correction.HDR):
        # Its table of colours takes seconds to make, so it serves all of a thread's clips.
        converter = vars(_of_this_thread).setdefault("tone_mapper", converter)
        format_name, options = "rgb24", {"dst_color_trc": _BT_709, "dst_color_primaries": _BT_709}
    elif kind == "rgb" and is_partly_deep and corrections.make(Correction.DEEP_VALUES):
        format_name = "gray"
    stretch = float(aspect or 1)
    if abs(stretch - 1) < _NEARLY_SQUARE or not corrections.make(Correction.PIXEL_ASPECT):
        stretch = 1
    turns = round(first.rotation / 90)
    is_mirrored, mirrored_turns = _mirroring(first)
    is_mirrored = is_mirrored and corrections.make(Correction.MIRROR_TAG)

    def convert(frame: VideoFrame) -> np.ndarray:
        pixels = converter.reformat(frame, format=format_name, threads=1, **options).to_ndarray()
        if stretch != 1:
            pixels = _with_square_pixels(pixels, stretch, name)
        return np.rot90(pixels[:, ::-1], mirrored_turns) if is_mirrored else np.rot90(pixels, turns)

    return convert


def _plain_format(frame: VideoFrame) -> str:
    """The plain format that keeps every bit of the frame."""
    name, components = frame.format.name, frame.format.components
    if name.startswith("gray"):
        return name
    return "rgb48le" if max(component.bits for component in components) > 8 else "rgb24"


def _mirroring(frame: VideoFrame) -> tuple[bool, int]:
    """Whether the display matrix mirrors, and the quarter turns to the left that follow if so."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 0
    # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a * d < b * c, round(np.degrees(np.arctan2(b, -a)) / 90)


def _with_square_pixels(pixels: np.ndarray, aspect: float, name: str) -> np.ndarray:
    """Repeats columns or rows, which loses nothing and averages no depth."""
    axis, scale = (1, aspect) if aspect > 1 else (0, 1 / aspect)
    size = list(pixels.shape[:2])
    size[axis] = round(size[axis] * scale)
    check_frame_size(size[0], size[1], name)
    return pixels.take(
        (2 * np.arange(size[axis]) + 1) * pixels.shape[axis] // (2 * size[axis]), axis
    )
