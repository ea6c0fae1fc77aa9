"""Video files, through FFmpeg's libraries. Frames are counted and timed, never taken on trust."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.reading.clip import StreamName
from lcnn_jax.reading.formats.containers import check_avi_chunks, check_avi_length, check_matroska
from lcnn_jax.reading.formats.failures import reading
from lcnn_jax.reading.formats.names import choose_by_name
from lcnn_jax.reading.formats.video_pixels import pixel_converter
from lcnn_jax.reading.limits import check_frame_count, check_frame_size
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".nut", ".mxf", ".dv", ".y4m"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob", ".wmv", ".asf", ".flv", ".ogv", ".gif"),
    *(".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".ivf"),
}

_CONTAINERS = "mov,avi,matroska,nut,mxf,dv,yuv4mpegpipe,mpeg,mpegts,asf,flv,ogg,gif,ivf"
BARE_STREAMS = ("h264", "hevc", "mjpeg", "jpeg_pipe")
# Only self-contained files: FFmpeg would otherwise follow playlists to other files and hosts.
OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join([_CONTAINERS, *BARE_STREAMS]),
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


class _Track(NamedTuple):
    """The video track of a file that holds one stream."""

    path: Path
    kind: StreamName


class _Frames(NamedTuple):
    """What a track shows. `shown` is each frame's packet, if the packets tell."""

    packets: _Packets
    shown: np.ndarray | None
    length: int
    times: np.ndarray | None
    pixel_aspect: Fraction | None


def video_stream(path: Path, kind: StreamName, corrections: Corrections) -> Stream:
    """A stream over a local video file, as a player shows it and timed by its timestamps.

    Of several video tracks, it takes the one whose title names `kind`.
    """
    track, status = _Track(path, kind), path.stat()
    frames = _list_frames(track, (status.st_ino, status.st_size, status.st_ctime_ns))

    def read(positions: Sequence[int]) -> Iterator[np.ndarray]:
        convert = None
        with _open(track) as opened:
            for frame in _decode(*opened, frames, positions, path):
                convert = convert or pixel_converter(
                    frame, frames.pixel_aspect, kind, str(path), corrections
                )
                yield convert(frame)

    return Stream(str(path), frames.length, read, frames.times)


def track_titles(path: Path) -> list[str]:
    """Those of a file with several video tracks."""
    with _open_container(path) as container:
        tracks = _video_tracks(container)
        return list(tracks) if len(tracks) > 1 else []


@lru_cache(maxsize=8)  # A manifest may cut hundreds of clips from one long file.
def _list_frames(source: _Track, _stamp: tuple[int, ...]) -> _Frames:
    path = source.path
    with _open(source) as (container, track):
        check_frame_size(track.height, track.width, str(path))
        if container.format.name == "avi":
            check_avi_length(path)
        packets = _list_packets(container, track, path)
        if container.format.name == "avi" and len(packets.timestamps) != track.frames:
            check_avi_chunks(path)
        if container.format.name.startswith("matroska"):
            check_matroska(path)
        tick, rate = float(track.time_base or 0), float(track.guessed_rate or 0)
        if container.format.name in BARE_STREAMS:  # FFmpeg makes up a rate where none is stated.
            tick, rate = 0, float(track.codec_context.framerate or 0)
        shown = _shown_packets(packets) if _has_a_frame_a_packet(container, track) else None
        aspect = track.sample_aspect_ratio
    timestamps = _decoded_timestamps(source) if shown is None else packets.timestamps[shown]
    check_frame_count(len(timestamps), str(path))
    times = _clock(timestamps, packets.last_duration, tick, rate)
    return _Frames(packets, shown, len(timestamps), times, aspect)


@contextmanager
def _open_container(path: Path) -> Iterator[InputContainer]:
    import av

    with reading(str(path), "a video"):
        try:
            # The prefix keeps a name with a colon from being taken for a protocol.
            address = f"file:{path.absolute()}"
            file = av.open(address, container_options=OPEN_OPTIONS, metadata_errors="replace")
        except ValueError:
            if path.suffix.lower() in VIDEO_SUFFIXES:
                raise
            raise DataError(
                f"{path}: is in a format that is not read. Give a video, a folder of frames, a "
                "TIFF stack, or a NumPy, MATLAB or HDF5 file"
            ) from None
        with file:
            yield file


@contextmanager
def _open(source: _Track) -> Iterator[tuple[InputContainer, VideoStream]]:
    path, kind = source
    with _open_container(path) as container:
        tracks = _video_tracks(container)
        if not tracks:
            raise DataError(f"{path}: has no video track")
        title, *others = tracks
        track = tracks[choose_by_name(tracks, kind, str(path), "video track") if others else title]
        if track.codec_context is None:
            raise DataError(f"{path}: its video is in a format that FFmpeg cannot decode")
        if _is_frame_by_frame(track):
            track.codec_context.options = {"err_detect": "crccheck+explode"}
        yield container, track


def _video_tracks(container: InputContainer) -> dict[str, VideoStream]:
    import av

    return {
        f"{track.index} {track.metadata.get('title', '')}".strip(): track
        for track in container.streams.video
        if not track.disposition & av.stream.Disposition.attached_pic
    }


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


def _decoded_timestamps(source: _Track) -> np.ndarray:
    with _open(source) as (container, track):
        frames = _decode_all(container, track)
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


def _decode(
    container: InputContainer,
    track: VideoStream,
    frames: _Frames,
    positions: Sequence[int],
    path: Path,
) -> Iterator[VideoFrame]:
    """Where the packets tell the frames, it decodes only from the key frame before each one."""
    if frames.shown is None:
        return _pick(zip(count(), _decode_all(container, track)), positions, positions, path)
    wanted = frames.shown[np.asarray(positions, int)]
    stored = (packet for packet in container.demux(track) if packet.size)
    decoded = _decode_needed(track, stored, _needed_packets(frames.packets, wanted))
    timestamps = frames.packets.timestamps[wanted].data
    return _pick(((frame.pts, frame) for frame in decoded), timestamps, positions, path)


def _decode_all(container: InputContainer, track: VideoStream) -> Iterator[VideoFrame]:
    # An empty packet only holds the last frame for longer, but a decoder refuses it.
    for packet in container.demux(track):
        if packet.size:
            yield from track.codec_context.decode(packet)
    yield from track.codec_context.decode(None)


def _needed_packets(packets: _Packets, wanted: np.ndarray) -> np.ndarray:
    keys = np.flatnonzero(packets.is_key)
    needed = np.zeros(len(packets.timestamps), bool)
    for packet in wanted:
        key = np.searchsorted(keys, packet, side="right") - 1
        # A frame stored after a key frame but shown before it depends on the previous group.
        while packets.timestamps[keys[key]] > packets.timestamps[packet]:
            key -= 1
        needed[keys[key] : packet + 1] = True
    return needed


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
) -> Iterator[VideoFrame]:
    """The frames with the wanted keys."""
    for wanted_key, position in zip(wanted, positions, strict=True):
        for key, frame in frames:
            if frame.is_corrupt:
                raise DataError(f"{path}: is damaged at or before frame {position}")
            if key == wanted_key:
                break
        else:
            raise DataError(f"{path}: is damaged: frame {position} cannot be decoded")
        yield frame
