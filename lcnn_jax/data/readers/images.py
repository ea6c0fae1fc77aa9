"""A clip saved as one image a frame."""

import io
import re
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

import numpy as np

from lcnn_jax.data.limits import check_frame_count, check_frame_size
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm"}

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM")
_STRAY_NAMES = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r"}
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "F"}


def image_stream(files: Sequence[Traversable], name: str) -> Stream:
    """A stream over image files that are already in order, on disk or in an archive."""
    check_frame_count(len(files), name)

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        return (_decode(files[at], f"{name}: {files[at].name}") for at in positions)

    return Stream(name, len(files), read)


def frame_number(name: str) -> int:
    """The last number in a file's name: 12 for `cam2_0012.png`."""
    numbers = re.findall(r"\d+", PurePosixPath(name).stem)
    if not numbers:
        raise DataError(f"{name}: a frame's name must include its number")
    return int(numbers[-1])


def is_stray(name: str) -> bool:
    """Whether a name, or any part of a path in an archive, is hidden or a file manager's."""
    return any(
        part.startswith(".") or part.lower() in _STRAY_NAMES for part in PurePosixPath(name).parts
    )


def _decode(file: Traversable, name: str) -> np.ndarray:
    from PIL import Image, ImageOps, UnidentifiedImageError

    with reading(name, "an image"):
        with file.open("rb") as source:
            data = source.read()
        if not data:
            raise DataError(f"{name}: is empty")
        try:
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
        except UnidentifiedImageError:
            raise DataError(f"{name}: is damaged, or is not a PNG, JPEG or TIFF image") from None
        except Image.DecompressionBombError:
            raise DataError(f"{name}: has far more pixels than a frame may have") from None
        check_frame_size(image.height, image.width, name)
        # A phone's JPEG may carry a preview as a second picture.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise DataError(f"{name}: holds several pictures; save one file a frame")
        is_deep = any(re.search(r";16[BLN]", str(tile.args)) for tile in image.tile)
        if is_deep and len(image.getbands()) > 1:
            return _decode_deep_colour(data, str(image.format).lower())
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))


def _decode_deep_colour(data: bytes, codec: str) -> np.ndarray:
    """Pillow would cut 16-bit images of several channels to 8 bits."""
    import av

    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    (frame,) = decoder.decode(av.Packet(data)) + decoder.decode(None)
    is_grey = len(frame.format.components) < 3
    return frame.to_ndarray(format="gray16le" if is_grey else "rgb48le")
