import struct
import tracemalloc

import av
import numpy as np
import pytest

from lcnn_jax.errors import DataError
from lcnn_jax.reading import limits
from lcnn_jax.reading.read import open_stream, read_clip
from tests.helpers.recordings import (
    assert_same_clip,
    colour_clip,
    counting_colour,
    cut_short,
    depth_clip,
    shown_positions,
    write_video,
)

OPEN_GROUPS = {"x264-params": "keyint=12:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}


def remux(source, target, keep=slice(None), shift=0):
    """Copies packets without decoding, as trimming tools do."""
    with av.open(source) as old, av.open(target, "w") as new:
        track = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux() if packet.size][keep]:
            ticks = round(shift / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, track
            new.mux(packet)
    return target


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("clip.mp4", "libx264", OPEN_GROUPS),
        ("clip.MOV", "libx264", {}),
        ("clip.mkv", "libx264", OPEN_GROUPS),
        ("clip.avi", "libx264", {}),
        ("clip.ts", "libx264", {}),
        ("clip.mp4", "libx265", {"x265-params": "keyint=12:log-level=none:pools=none"}),
        ("clip.webm", "libvpx-vp9", {"g": "12", "deadline": "realtime"}),
        ("clip.avi", "mpeg4", {"bf": "2"}),
        ("clip.avi", "mjpeg", {}),
    ],
)
def test_the_frames_are_those_at_the_reported_positions(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, counting_colour(150), codec, codec_options=options)
    clip = read_clip(path)
    assert clip.source_frames == 150
    np.testing.assert_array_equal(shown_positions(clip.rgb), clip.positions)
    np.testing.assert_allclose(clip.times, clip.positions / 30, atol=1e-3)
    assert clip.duration == pytest.approx(5, abs=2e-3)
    far_apart = [10, 11, 35, 36, 71, 149]
    frames = np.stack(list(open_stream(path, "rgb").read(far_apart)))
    assert shown_positions(frames).tolist() == far_apart


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_a_variable_rate_is_sampled_and_reported_by_timestamps(tmp_path, name):
    milliseconds = np.append(np.arange(0, 3000, 10), np.arange(3000, 6001, 40))
    frames = counting_colour(len(milliseconds))
    path = write_video(tmp_path / name, frames, "libx264", milliseconds=milliseconds)
    clip = read_clip(path)
    np.testing.assert_array_equal(shown_positions(clip.rgb), clip.positions)
    np.testing.assert_allclose(clip.times, milliseconds[clip.positions] / 1000)
    np.testing.assert_allclose(clip.times, np.linspace(0, 6, 116), atol=0.021)


@pytest.mark.parametrize("claimed", [0, 7, 5000])
def test_the_frame_count_in_a_header_is_not_trusted(tmp_path, claimed):
    path = write_video(tmp_path / "clip.avi", counting_colour(20), "mpeg4")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, claimed)
    struct.pack_into("<I", data, data.index(b"strh") + 40, claimed)
    path.write_bytes(data)
    clip = read_clip(path)
    assert shown_positions(clip.rgb).tolist() == list(range(20))
    assert clip.duration == pytest.approx(20 / 30)


def test_a_live_recording_needs_no_count_or_duration(tmp_path):
    path = write_video(tmp_path / "live.mkv", depth_clip(9), file_options={"live": "1"})
    assert_same_clip(read_clip(depth=path), read_clip(depth=depth_clip(9)))


def test_sound_that_outlasts_the_picture_is_no_fault(tmp_path):
    path = write_video(tmp_path / "clip.mkv", colour_clip(), sound_seconds=2)
    assert read_clip(path).duration == pytest.approx(0.2, abs=2e-3)


@pytest.mark.parametrize(("shift", "first"), [(-5 / 30, 5), (10, 0)])
def test_trimmed_and_delayed_videos_start_at_their_first_shown_frame(tmp_path, shift, first):
    whole = write_video(tmp_path / "whole.mp4", counting_colour(30), "libx264")
    clip = read_clip(remux(whole, tmp_path / "moved.mp4", shift=shift))
    assert shown_positions(clip.rgb).tolist() == list(range(first, 30))
    assert clip.times[0] == 0


def test_frames_that_lost_their_key_frame_in_a_cut_are_not_counted(tmp_path):
    frames = counting_colour(48)
    whole = write_video(tmp_path / "whole.mp4", frames, "libx264", codec_options=OPEN_GROUPS)
    clip = read_clip(remux(whole, tmp_path / "cut.mkv", keep=slice(9, None)))
    assert shown_positions(clip.rgb).tolist() == list(range(12, 48))


@pytest.mark.parametrize("share", [0.5, 0.85])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("cut.mkv", "ffv1", {}),
        ("cut.avi", "mpeg4", {}),
        ("cut.mp4", "libx264", {"movflags": "faststart"}),
    ],
)
def test_a_file_that_ends_early_is_refused(tmp_path, name, codec, options, share):
    path = write_video(tmp_path / name, colour_clip(40), codec, file_options=options)
    with pytest.raises(DataError, match=f"{name}: is cut short"):
        read_clip(cut_short(path, share))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("bad.webm", "libvpx-vp9", {"deadline": "realtime"}),
        ("bad.avi", "ffv1", {}),
        ("bad.mkv", "ffv1", {}),
        ("bad.mp4", "libx264", {}),
        ("bad.avi", "mpeg4", {}),
        ("bad.avi", "mjpeg", {}),
    ],
)
def test_a_hole_in_the_middle_is_refused(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, colour_clip(40, 48, 64), codec, codec_options=options)
    data = bytearray(path.read_bytes())
    start, length = len(data) // 2, len(data) // 10
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    with pytest.raises(DataError, match=f"{name}: is .*(damaged|cut short)"):
        read_clip(path)


def test_one_changed_bit_of_lossless_depth_is_noticed(tmp_path):
    path = write_video(tmp_path / "depth.mkv", depth_clip(20))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(DataError, match="is damaged: the frames from byte"):
        read_clip(depth=path)


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "part.mkv", colour_clip())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile part.mkv\n")
    with pytest.raises(DataError, match=r"list\.mp4: is damaged, or is not a video"):
        read_clip(tmp_path / "list.mp4")


def test_a_name_is_never_taken_for_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mkv", colour_clip(3))
    with pytest.raises(DataError, match="no such file"):
        read_clip("concat:a.mkv")
    write_video(tmp_path / "concat:a.mkv", colour_clip(4))
    assert read_clip("concat:a.mkv").source_frames == 4


def test_too_many_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SOURCE_FRAMES", 5)
    with pytest.raises(DataError, match="more than 5 frames"):
        open_stream(write_video(tmp_path / "long.mkv", colour_clip(6)), "rgb")


def test_a_hundred_thousand_frames_are_read_in_bounded_memory(tmp_path):
    frames = counting_colour(10)
    group = write_video(tmp_path / "group.mp4", frames, "libx264", codec_options={"bf": "0"})
    with av.open(group) as old, av.open(tmp_path / "long.mp4", "w") as new:
        track = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux() if packet.size]
        for position in range(100_000):
            packet = packets[position % 10]
            packet.pts = packet.dts = position * packet.duration
            packet.stream = track
            new.mux_one(packet)
    tracemalloc.start()
    clip = read_clip(tmp_path / "long.mp4")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (clip.source_frames, clip.positions[-1]) == (100_000, 99_999)
    np.testing.assert_array_equal(shown_positions(clip.rgb), clip.positions % 10)
    assert peak < 20 * 2**20


def test_real_videos_whose_headers_count_frames_that_are_not_there(real_data):
    clip = read_clip(real_data / "ut-interaction/segmented_set1/0_1_4.avi")
    assert (clip.source_frames, clip.rgb.shape) == (108, (108, 118, 160, 3))
    assert (np.diff(clip.times) > 0).all()
    clip = read_clip(real_data / "samples/kth/person01_jogging_d1_uncomp.avi")
    assert (clip.source_frames, clip.duration) == (415, pytest.approx(16.6))
