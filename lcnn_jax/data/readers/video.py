"""Video files, through FFmpeg's libraries. Frames are counted and timed, never taken on trust."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lcnn_jax.data.limits import check_frame_count, check_frame_size
from lcnn_jax.data.readers.containers import check_avi_chunks, check_avi_length, check_matroska
from lcnn_jax.data.readers.failures import reading
from lcnn_jax.data.stream import Stream
from lcnn_jax.errors import DataError

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".nut"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".ogv", ".gif"),
}

# Only self-contained files: FFmpeg would otherwise follow playlists to other files and hosts.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,avi,matroska,nut,mpeg,mpegts,asf,flv,ogg,gif",
}
_FRAME_A_PACKET_CODECS = {"h264", "hevc", "vp9", "av1"}
_CONTAINERS_WITH_TIMESTAMPS = {"mov", "matroska"}
_NO_TIMESTAMP = -(2**63)


@dataclass(frozen=True)
class _Packets:
    """A track's compressed frames, in file order. Times are in the track's own ticks."""

    timestamps: np.ndarray
    is_key: np.ndarray
    is_shown: np.ndarray
    last_duration: int


def video_stream(path: Path) -> Stream:
    """A stream over a local video file, upright and timed by its timestamps."""
    with _open(path) as (container, track):
        check_frame_size(track.height, track.width, str(path))
        if container.format.name == "avi":
            check_avi_length(path)
        packets = _list_packets(container, track, path)
        if container.format.name == "avi" and len(packets.timestamps) != track.frames:
            check_avi_chunks(path)
        if container.format.name.startswith("matroska"):
            check_matroska(path)
        tick, rate = float(track.time_base or 0), float(track.guessed_rate or 0)
        shown = _shown_packets(packets) if _has_a_frame_a_packet(container, track) else None
    if shown is not None:
        timestamps = packets.timestamps[shown]
        read = partial(_read_by_timestamp, path, packets, shown)
    else:
        timestamps = _decoded_timestamps(path)
        read = partial(_read_in_order, path)
    check_frame_count(len(timestamps), str(path))
    times = _clock(timestamps, packets.last_duration, tick, rate)
    return Stream(str(path), len(timestamps), read, times)


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    import av

    with reading(str(path), "a video"):
        # The prefix keeps a name with a colon from being taken for a protocol.
        address = f"file:{path.absolute()}"
        with av.open(address, container_options=_OPEN_OPTIONS, metadata_errors="replace") as file:
            cover = av.stream.Disposition.attached_pic
            tracks = [track for track in file.streams.video if not track.disposition & cover]
            if len(tracks) != 1:
                raise DataError(f"{path}: has {len(tracks)} video tracks, and must have one")
            if tracks[0].codec_context is None:
                raise DataError(f"{path}: its video is in a format that FFmpeg cannot decode")
            if _is_frame_by_frame(tracks[0]):
                tracks[0].codec_context.options = {"err_detect": "crccheck+explode"}
            yield file, tracks[0]


def _is_frame_by_frame(track: VideoStream) -> bool:
    codec = track.codec_context.codec
    return codec.intra_only or codec.name in ("ffv1", "png")


def _has_a_frame_a_packet(container: InputContainer, track: VideoStream) -> bool:
    """Whether packets tell the frames and their times. If not, only decoding does."""
    return _is_frame_by_frame(track) or (
        track.codec_context.codec.canonical_name in _FRAME_A_PACKET_CODECS
        and container.format.name.split(",")[0] in _CONTAINERS_WITH_TIMESTAMPS
    )


def _list_packets(container: InputContainer, track: VideoStream, path: Path) -> _Packets:
    timestamps, is_key, is_shown = array("q"), array("b"), array("b")
    latest, last_duration, end = _NO_TIMESTAMP, 0, 0.0
    for packet in container.demux():
        timestamp = _NO_TIMESTAMP if packet.pts is None else packet.pts
        # Sound counts too: it may outlast the picture, and the container's duration covers both.
        if packet.pts is not None and packet.time_base:
            base = packet.time_base
            end = max(end, (timestamp + (packet.duration or 0)) * base.numerator / base.denominator)
        if packet.stream_index != track.index or not packet.size:
            continue
        if packet.is_corrupt:
            raise DataError(f"{path}: is cut short or damaged at frame {len(timestamps)}")
        timestamps.append(timestamp)
        is_key.append(packet.is_keyframe)
        is_shown.append(not packet.is_discard)
        check_frame_count(len(timestamps), str(path))
        if timestamp >= latest:
            latest, last_duration = timestamp, packet.duration or 0
    check_frame_count(len(timestamps), str(path))
    declared = (container.duration or 0) / 1e6
    allowed = max(0.02 * declared, 2.5 * end / max(len(timestamps), 10))
    if container.format.name != "avi" and end > 0 and declared - end > allowed:
        raise DataError(f"{path}: is cut short: it ends at {end:.2f} s of {declared:.2f} s")
    return _Packets(
        np.array(timestamps), np.array(is_key, bool), np.array(is_shown, bool), last_duration
    )


def _shown_packets(packets: _Packets) -> np.ndarray | None:
    """Each frame's packet, in the order of showing; None if the timestamps cannot be relied on."""
    order = np.argsort(packets.timestamps, kind="stable")
    rising = packets.timestamps[order]
    starts_cleanly = packets.is_key[0] and order[0] == 0 and rising[0] != _NO_TIMESTAMP
    if not starts_cleanly or (np.diff(rising) == 0).any():
        return None
    return order[packets.is_shown[order]]


def _decoded_timestamps(path: Path) -> np.ndarray:
    with _open(path) as (container, track):
        frames = container.decode(track)
        stamps = (_NO_TIMESTAMP if frame.pts is None else frame.pts for frame in frames)
        # Frames come out in the right order, but an AVI's timestamps need not.
        return np.sort(np.fromiter(stamps, np.int64))


def _clock(
    timestamps: np.ndarray, last_duration: int, tick: float, rate: float
) -> np.ndarray | None:
    if timestamps[0] == _NO_TIMESTAMP or not tick or timestamps[-1] == timestamps[0]:
        return np.arange(len(timestamps) + 1) / rate if rate else None
    starts = (timestamps - timestamps[0]) * tick
    return np.append(starts, starts[-1] + (last_duration * tick or starts[-1] / (len(starts) - 1)))


def _read_in_order(path: Path, positions: Sequence[int]) -> Iterator[np.ndarray]:
    with _open(path) as (container, track):
        frames = zip(count(), container.decode(track))
        yield from _pick(frames, positions, positions, path)


def _read_by_timestamp(
    path: Path, packets: _Packets, shown: np.ndarray, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    """Decodes only from the key frame before each wanted frame."""
    wanted = shown[list(positions)]
    keys = np.flatnonzero(packets.is_key)
    needed = np.zeros(len(packets.timestamps), bool)
    for packet in wanted:
        key = np.searchsorted(keys, packet, side="right") - 1
        # A frame stored after a key frame but shown before it depends on the previous group.
        while packets.timestamps[keys[key]] > packets.timestamps[packet]:
            key -= 1
        needed[keys[key] : packet + 1] = True
    with _open(path) as (container, track):
        stored = (packet for packet in container.demux(track) if packet.size)
        frames = ((frame.pts, frame) for frame in _decode_needed(track, stored, needed))
        yield from _pick(frames, packets.timestamps[wanted].tolist(), positions, path)


def _decode_needed(
    track: VideoStream, packets: Iterator[Packet], needed: np.ndarray
) -> Iterator[VideoFrame]:
    decoder = track.codec_context
    ends_run = needed & ~np.append(needed[1:], False)
    for packet, is_needed, is_last in zip(packets, needed, ends_run, strict=False):
        if is_needed:
            yield from decoder.decode(packet)
        if is_last:
            yield from decoder.decode(None)
            decoder.flush_buffers()


def _pick(
    frames: Iterator[tuple[int | None, VideoFrame]],
    wanted: Sequence[int],
    positions: Sequence[int],
    path: Path,
) -> Iterator[np.ndarray]:
    """The upright pixels of the frames with the wanted keys."""
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()
    for wanted_key, position in zip(wanted, positions, strict=True):
        for key, frame in frames:
            if frame.is_corrupt:
                raise DataError(f"{path}: is damaged at or before frame {position}")
            if key == wanted_key:
                break
        else:
            raise DataError(f"{path}: is damaged: frame {position} cannot be decoded")
        pixels = converter.reformat(frame, format=_pixel_format(frame), threads=1).to_ndarray()
        yield np.rot90(pixels, round(frame.rotation / 90))


def _pixel_format(frame: VideoFrame) -> str:
    """The plain format that keeps every bit of the frame."""
    name, components = frame.format.name, frame.format.components
    if name.startswith("gray"):
        return name
    return "rgb48le" if max(component.bits for component in components) > 8 else "rgb24"
