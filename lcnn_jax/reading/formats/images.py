"""Image files: one a frame, or a TIFF with a page for each."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.limits import check_frame_count, check_frame_size
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Correction, Corrections

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm"}

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM")
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "F"}


def image_frame(
    file: Traversable, name: str, kind: StreamName, corrections: Corrections
) -> np.ndarray:
    with reading(name, "an image"):
        data = file.read_bytes()
    if not data:
        raise DataError(f"{name}: is empty")
    with _open(io.BytesIO(data), name) as image:
        # A phone's JPEG may carry a preview as a second picture.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise DataError(f"{name}: holds several pictures; save one file a frame")
        if kind == "depth" and _is_rescaled(image) and corrections.make(Correction.NETPBM_VALUES):
            return _netpbm_values(image, data)
        if _is_deep_colour(image):
            return _decode_deep_colour(data, str(image.format).lower())
        return _pixels(image)


def tiff_stream(path: Path, kind: StreamName) -> Stream:
    name = str(path)
    with _open(path, name) as image:
        count = getattr(image, "n_frames", 1)
        if kind == "depth" and _is_deep_colour(image):
            raise DataError(f"{name}: has several 16-bit channels; save depth as one grey channel")
    if count == 1:
        raise one_image(path)
    check_frame_count(count, name)

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        with _open(path, name) as image:
            for position in positions:
                image.seek(position)
                check_frame_size(image.height, image.width, name)
                yield _pixels(image)

    return Stream(name, count, read)


def one_image(path: Path) -> DataError:
    return DataError(f"{path}: is one image; give the folder that holds the clip's frames")


@contextmanager
def _open(source: Path | IO[bytes], name: str) -> Iterator[ImageFile]:
    from PIL import Image, UnidentifiedImageError

    with reading(name, "an image"):
        try:
            image = Image.open(source, formats=_FORMATS)
        except UnidentifiedImageError:
            raise DataError(
                f"{name}: is damaged, or is not an 8-bit, 16-bit or float32 image in PNG, JPEG, "
                "TIFF, BMP, PGM or PPM"
            ) from None
        except Image.DecompressionBombError:
            raise DataError(f"{name}: has far more pixels than a frame may have") from None
        with image:
            check_frame_size(image.height, image.width, name)
            yield image


def _pixels(image: ImageFile) -> np.ndarray:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))


def _is_rescaled(image: ImageFile) -> bool:
    """Pillow stretches a PGM or PPM to its header's `maxval`, which may differ between frames."""
    codec, _, _, arguments = image.tile[0]
    return codec in ("ppm", "ppm_plain") and isinstance(arguments, tuple) and image.mode != "1"


def _netpbm_values(image: ImageFile, data: bytes) -> np.ndarray:
    codec, _, offset, arguments = image.tile[0]
    assert isinstance(arguments, tuple)
    shape = (image.height, image.width, len(image.getbands()))
    dtype = np.dtype(">u2" if arguments[-1] > 255 else "u1")
    if codec == "ppm_plain":
        values = np.array(re.sub(rb"#.*", b"", data[offset:]).split(), dtype)
    else:
        values = np.frombuffer(data, dtype, np.prod(shape), offset)
    return values.reshape(shape).astype(dtype.newbyteorder("="))


def _is_deep_colour(image: ImageFile) -> bool:
    is_deep = any(re.search(r";16[BLN]", str(arguments)) for *_, arguments in image.tile)
    return is_deep and len(image.getbands()) > 1


def _decode_deep_colour(data: bytes, codec: str) -> np.ndarray:
    """Pillow would cut 16-bit images of several channels to 8 bits."""
    import av

    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    (frame,) = decoder.decode(av.Packet(data)) + decoder.decode(None)
    is_grey = len(frame.format.components) < 3
    return frame.to_ndarray(format="gray16le" if is_grey else "rgb48le")
