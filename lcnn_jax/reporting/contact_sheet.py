"""Draws prepared clips side by side, so that a person can see what the network will."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from lcnn_jax.files import write_atomically

if TYPE_CHECKING:
    from lcnn_jax.model.config import ModelConfig

COLUMNS = 3

_FRAMES = 6
_SOFTWARE = "lcnn check"
_DPI = 100
# In pixels.
_FRAME_WIDTH, _TALLEST_FRAME, _SEAM = 84, 168, 2
_MARGIN, _HEADING, _CAPTION = 20, 52, 30
# In characters.
_CAPTION_LENGTH, _LABEL_LENGTH, _TITLE_LENGTH = 66, 36, 130


class Strip(NamedTuple):
    label: str
    name: str
    picture: np.ndarray


def strip_picture(video: np.ndarray, config: ModelConfig) -> np.ndarray:
    """Evenly spaced frames of a prepared clip as RGB bytes, with a row for each channel."""
    height, width = config.frame_size
    size = (_FRAME_WIDTH, min(math.ceil(_FRAME_WIDTH * height / width), _TALLEST_FRAME))
    shown = video[((np.arange(_FRAMES) + 0.5) / _FRAMES * len(video)).astype(int)]
    rows = []
    for channel in config.channels:
        planes = shown[..., config.planes_of(channel)]
        if config.standardise:
            planes = (planes - planes.min()) / (np.ptp(planes) or 1)
        if channel == "depth":
            planes = matplotlib.colormaps["viridis"](planes[..., 0])[..., :3] * (planes > 0)
        frames = np.broadcast_to(planes.clip(0, 1) * 255, (*planes.shape[:3], 3)).astype(np.uint8)
        rows.append(np.hstack([_framed(frame, size) for frame in frames]))
    return np.vstack(rows)


# Class names are the user's text, not formulas.
@matplotlib.rc_context({"text.parse_math": False, "font.size": 9})
def save_contact_sheet(
    cells: Sequence[Strip | None], title: str, config: ModelConfig, path: Path
) -> None:
    """Lays the cells out in rows of `COLUMNS`. At least one must hold a strip."""
    strip_height, strip_width = next(cell for cell in cells if cell).picture.shape[:2]
    width = _MARGIN + COLUMNS * (strip_width + _MARGIN)
    height = _HEADING + math.ceil(len(cells) / COLUMNS) * (strip_height + _CAPTION) + _MARGIN
    figure = Figure((width / _DPI, height / _DPI), _DPI)

    def write(left: int, baseline: int, text: str, **style: Any) -> None:
        figure.text(left / width, 1 - baseline / height, text, **style)

    write(_MARGIN, 28, _tail(title, _TITLE_LENGTH), size=13, weight="bold")
    write(_MARGIN, 48, _legend(config), color="#555555")
    for index, cell in enumerate(cells):
        if cell:
            row, column = divmod(index, COLUMNS)
            left = _MARGIN + column * (strip_width + _MARGIN)
            top = _HEADING + _CAPTION + row * (strip_height + _CAPTION)
            figure.figimage(cell.picture, left, height - top - strip_height, origin="upper")
            label = _tail(cell.label, _LABEL_LENGTH)
            name = _tail(cell.name, _CAPTION_LENGTH - len(label))
            write(left, top - 6, label, weight="bold")
            write(left + strip_width - _SEAM, top - 6, name, ha="right", size=8, color="#555555")
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="png", dpi=_DPI, metadata={"Software": _SOFTWARE})
    write_atomically(path, picture.getvalue())


def is_contact_sheet(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get("Software") == _SOFTWARE
    except (OSError, Image.DecompressionBombError):
        return False


def _framed(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    resized = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))
    return np.pad(resized, ((0, _SEAM), (0, _SEAM), (0, 0)), constant_values=255)


def _legend(config: ModelConfig) -> str:
    height, width = config.frame_size
    region = "cropped to the activity" if config.crop else "uncropped"
    text = (
        f"{_FRAMES} of each clip's {config.num_frames} frames, {width}x{height}, {region}. "
        f"Channels: {', '.join(config.channels)}."
    )
    return text + (" Near is bright, and missing depth black." * ("depth" in config.channels))


def _tail(text: str, length: int) -> str:
    """The end of a name, which tells most. A file's name need not be valid Unicode."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= length else "…" + text[1 - length :]
