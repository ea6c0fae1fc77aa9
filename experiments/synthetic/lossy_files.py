"""Depth in millimetres, saved in 8 bits as people do."""

from pathlib import Path

import av
import numpy as np
from PIL import Image

_FARTHEST = 4500


def as_h264(depth: np.ndarray, folder: Path, effort: str = "medium") -> Path:
    """With x264's default quality."""
    with av.open(str(folder / "clip.mp4"), "w") as file:
        track = file.add_stream("libx264", 30, width=depth.shape[2], height=depth.shape[1])
        track.codec_context.thread_count = 1
        track.codec_context.options = {"preset": effort}
        for frame in _eight_bits(depth):
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(track.encode(None))
    return folder / "clip.mp4"


def as_jpeg(depth: np.ndarray, folder: Path) -> Path:
    """With Pillow's default quality."""
    for number, frame in enumerate(_eight_bits(depth)):
        Image.fromarray(frame).save(folder / f"{number}.jpg")
    return folder


def _eight_bits(depth: np.ndarray) -> np.ndarray:
    return np.rint(depth * (255 / _FARTHEST)).clip(0, 255).astype(np.uint8)
