"""Finds damage in AVI and Matroska files, which FFmpeg would step over without an error."""

import re
import zlib
from pathlib import Path
from typing import IO

from lcnn_jax.errors import DataError

_SEGMENT, _CLUSTER, _CHECKSUM = 0x18538067, 0x1F43B675, b"\xbf\x84"


def check_avi_length(path: Path) -> None:
    """An AVI's duration is its header's frame count, which may be wrong; its byte count is not."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(header := file.read(8)) == 8 and header.startswith(b"RIFF"):
            length = int.from_bytes(header[4:], "little")
            end = file.tell() + length
            # A recorder that writes to a pipe cannot go back to fill in the length.
            if length != 0xFFFFFFFF and end > size + 8:
                raise DataError(f"{path}: is cut short: it has {size:,} of {end:,} bytes")
            file.seek(end + length % 2)


def check_avi_chunks(path: Path) -> None:
    """Walks the file's chunks, to tell lost frames from a header that counts too many."""
    with path.open("rb") as file:
        while len(header := file.read(8)) == 8:
            name, length = header[:4], int.from_bytes(header[4:], "little")
            if not re.fullmatch(rb"[ -~]{4}", name):
                raise DataError(f"{path}: is damaged: frames are lost at byte {file.tell() - 8:,}")
            # In a file under a gigabyte, the index follows the last frame.
            if name == b"idx1" and file.tell() < 10**9:
                return
            file.seek(4 if name in (b"RIFF", b"LIST") else length + length % 2, 1)


def check_matroska(path: Path) -> None:
    """Walks the file's elements, and checks each cluster of frames that has a checksum."""
    size = end = path.stat().st_size
    with path.open("rb") as file:
        while (start := file.tell()) < end:
            element, length = _read_element_header(file, path)
            if element == _SEGMENT:
                end = min(size, file.tell() + (length or size))
            elif element != _CLUSTER:
                file.seek(length or 0, 1)
            elif length is not None and file.tell() + length > size:
                raise DataError(f"{path}: is cut short, within the frames from byte {start:,}")
            elif length is not None and not _checksum_holds(file, length):
                raise DataError(f"{path}: is damaged: the frames from byte {start:,} have changed")


def _read_element_header(file: IO[bytes], path: Path) -> tuple[int, int | None]:
    """An element's identifier and length. A live recording leaves lengths unknown."""
    fields = []
    for _ in range(2):
        first = file.read(1)
        if first in (b"", b"\0"):
            raise DataError(f"{path}: is cut short or damaged at byte {file.tell():,}")
        fields.append(first + file.read(8 - first[0].bit_length()))
    unknown = 2 ** (7 * len(fields[1])) - 1
    length = int.from_bytes(fields[1]) & unknown
    return int.from_bytes(fields[0]), None if length == unknown else length


def _checksum_holds(file: IO[bytes], length: int) -> bool:
    """Leaves the file after the cluster or, if it has no checksum, at its first element."""
    start, first = file.tell(), file.read(6)
    if not first.startswith(_CHECKSUM):
        file.seek(start)
        return True
    checksum = 0
    for remaining in range(length - 6, 0, -(2**20)):
        checksum = zlib.crc32(file.read(min(remaining, 2**20)), checksum)
    return checksum == int.from_bytes(first[2:], "little")
