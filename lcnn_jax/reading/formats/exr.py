"""OpenEXR frames, in which phones and renderers save depth."""

import io
from importlib.resources.abc import Traversable

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import named_stream
from lcnn_jax.reading.limits import check_frame_size

_DISPLAY_GAMMA = 2.2


def exr_frame(file: Traversable, name: str, kind: StreamName) -> np.ndarray:
    try:
        import OpenEXR
    except ImportError as error:
        raise DataError(
            f"{name}: reading EXR needs the exr extra. In a checkout, run: pip install '.[exr]'"
        ) from error

    with reading(name, "an EXR image"):
        data = file.read_bytes()
        for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts:
            (left, top), (right, bottom) = part.header["dataWindow"]
            check_frame_size(int(bottom) - int(top) + 1, int(right) - int(left) + 1, name)
        channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
        planes = {key: channel.pixels for key, channel in channels.items()}
    distances = [key for key in planes if key == "Z" or named_stream(key) == "depth"]
    colours = (
        ["R", "G", "B"] if planes.keys() >= set("RGB") else [key for key in planes if key != "A"]
    )
    chosen = distances[:1] if kind == "depth" and distances else colours
    if len(chosen) != 1 and chosen != ["R", "G", "B"]:
        raise DataError(f"{name}: cannot tell which channel to read, of {', '.join(planes)}")
    frame = np.stack([planes[key] for key in chosen], axis=-1).astype(np.float32)
    # Colour is stored as linear light.
    return frame if kind == "depth" else frame.clip(0, 1) ** (1 / _DISPLAY_GAMMA)
