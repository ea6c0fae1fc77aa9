"""Files as sensors and tools save them give the clip that a clean file does."""

import struct
import sys
from datetime import datetime, timedelta
from fractions import Fraction

import av
import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from lcnn_jax import open_dataset, read_clip
from lcnn_jax.errors import DataError
from tests.helpers.recordings import (
    assert_same_clip,
    counting_colour,
    counting_depth,
    frames_last,
    shown_positions,
    write_frames,
    write_matlab_73,
    write_video,
)
from tests.stored.scenes import room

RGB, DEPTH = room(20, 48, 64)
CLEAN_RGB, CLEAN_DEPTH = read_clip(RGB), read_clip(depth=DEPTH)


def write_tracks(path, tracks):
    """Each track is its title, codec, pixel format, frames, and settings of its codec."""
    with av.open(str(path), "w", options={"allow_raw_vfw": "1"}) as file:
        streams = []
        for title, codec, pixel_format, frames, settings in tracks:
            height, width = frames.shape[1:3]
            stream = file.add_stream(codec, 30, width=width, height=height, pix_fmt=pixel_format)
            stream.metadata["title"] = title
            for name, value in settings.items():
                setattr(stream.codec_context, name, value)
            streams.append((stream, frames))
        for position in range(len(frames)):
            for stream, frames in streams:
                deep = stream.pix_fmt if stream.pix_fmt == "gray10le" else "gray16le"
                layout = (
                    ("rgb24" if frames.itemsize == 1 else "rgb48le") if frames.ndim == 4 else deep
                )
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(frames[position]), layout)
                frame.pts = position
                file.mux(stream.encode(frame))
        for stream, _ in streams:
            file.mux(stream.encode(None))
    return path


def assert_looks_like(rgb, clean, tolerance=4):
    assert rgb.shape == clean.shape
    assert np.abs(rgb.astype(int) - clean).mean() < tolerance


@pytest.mark.parametrize(
    ("matrix", "stored"),
    [
        ((-1, 0, 0, 1), RGB[:, :, ::-1]),
        ((1, 0, 0, -1), RGB[:, ::-1]),
        ((0, 1, 1, 0), RGB.swapaxes(1, 2)),
        ((0, -1, -1, 0), RGB[:, ::-1, ::-1].swapaxes(1, 2)),
        ((0, 1, -1, 0), RGB[:, :, ::-1].swapaxes(1, 2)),
        ((0, -1, 1, 0), RGB[:, ::-1].swapaxes(1, 2)),
        ((-1, 0, 0, -1), RGB[:, ::-1, ::-1]),
    ],
)
def test_a_display_matrix_is_followed_mirror_and_all(matrix, stored, tmp_path):
    # ISO 14496-12 shows a stored pixel (x, y) at (ax + cy, bx + dy).
    path = write_tracks(tmp_path / "clip.mov", [("", "png", "rgb24", stored, {})])
    data, (a, b, c, d) = bytearray(path.read_bytes()), (each << 16 for each in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    assert_same_clip(read_clip(path), CLEAN_RGB)


@pytest.mark.parametrize(("aspect", "axis"), [(Fraction(2), 2), (Fraction(1, 2), 1)])
def test_pixels_that_are_not_square_are_made_so(aspect, axis, tmp_path):
    settings = {"sample_aspect_ratio": aspect}
    path = write_tracks(tmp_path / "clip.mov", [("", "png", "rgb24", RGB, settings)])
    assert_same_clip(read_clip(path), read_clip(RGB.repeat(2, axis)))


def test_ten_and_twelve_bit_grey_is_not_black(tmp_path):
    grey = RGB[..., 1].astype(np.uint16)
    clean = read_clip(RGB[..., 1]).rgb
    for scale in (4, 16):
        assert_looks_like(
            read_clip(write_frames(tmp_path / str(scale), grey * scale)).rgb, clean, 1.5
        )
    # A video states its bits, so a dark one stays dark.
    path = write_tracks(tmp_path / "dark.mkv", [("", "ffv1", "gray10le", grey, {})])
    assert_looks_like(read_clip(path).rgb, clean // 4, 1)
    np.testing.assert_array_equal(read_clip(depth=path).depth, grey)


def test_hdr_video_is_not_washed_out(tmp_path):
    # Greys under SMPTE ST 2084, with ordinary white at 203 nits.
    grey = np.broadcast_to(np.linspace(30, 190, 64), (3, 48, 64))
    light = ((grey / 255) ** 2.4 * 203 / 10_000) ** 0.1593
    coded = ((0.8359 + 18.8516 * light) / (1 + 18.6875 * light)) ** 78.8438
    frames = np.stack([(65535 * coded).astype(np.uint16)] * 3, axis=3)
    tags = {"color_trc": 16, "color_primaries": 9}
    clip = read_clip(write_tracks(tmp_path / "hdr.mkv", [("", "ffv1", "gbrp10le", frames, tags)]))
    error, untreated = (
        np.abs(each.rgb[..., 1] - grey).mean() for each in (clip, clip.as_read_by(1))
    )
    assert error < 8 < 18 < untreated


def test_azure_kinects_tracks_are_told_apart_by_title(tmp_path):
    (tmp_path / "wave").mkdir()
    tracks = [
        ("COLOR", "ffv1", "bgr0", RGB.repeat(2, 1).repeat(2, 2), {}),
        ("IR", "rawvideo", "gray16be", DEPTH[::-1], {}),
        ("DEPTH", "rawvideo", "gray16be", DEPTH, {}),
    ]
    path = write_tracks(tmp_path / "wave/take.mkv", tracks)
    bit_count = struct.pack("<2H", 1, 16)  # The format's tag follows it, and PyAV writes none.
    path.write_bytes(path.read_bytes().replace(bit_count + bytes(4), bit_count + b"b16g", 2))
    (example,) = open_dataset(tmp_path)
    for clip in (read_clip(path, path), example.read()):
        assert_same_clip(clip, read_clip(tracks[0][3], DEPTH))
    unnamed = write_tracks(tmp_path / "two.mkv", [("", "ffv1", "bgr0", RGB, {})] * 2)
    with pytest.raises(DataError, match=r"two\.mkv: cannot tell which video track"):
        read_clip(unnamed)


@pytest.mark.parametrize(
    ("name", "codec", "duration"), [("a.h264", "libx264", 1), ("a.mjpeg", "mjpeg", None)]
)
def test_a_bare_stream_has_a_rate_only_if_it_states_one(name, codec, duration, tmp_path):
    path = write_video(tmp_path / name, counting_colour(30), codec)
    clip = read_clip(path)
    assert (shown_positions(clip.rgb).tolist(), clip.duration) == (list(range(30)), duration)
    assert read_clip(path, fps=30).duration == 1


def netpbm(frame, magic="P5", order=">", largest=65535):
    header = f"{magic}\n# a comment\n{frame.shape[1]} {frame.shape[0]}\n{largest}\n".encode()
    if magic == "P2":
        return header + " ".join(map(str, frame.ravel())).encode()
    return header + frame.astype(f"{order}u2").repeat(3 if magic == "P6" else 1).tobytes()


def write_each(folder, name, contents):
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        (folder / name.format(number)).write_bytes(content)
    return folder


@pytest.mark.parametrize(
    "encode",
    [
        netpbm,
        lambda frame: netpbm(frame, order="<"),
        lambda frame: netpbm(frame, largest=frame.max()),
        lambda frame: netpbm(frame, "P6"),
        lambda frame: netpbm(frame, "P2", largest=frame.max()),
    ],
)
def test_pgm_and_ppm_depth_keeps_its_values(encode, tmp_path):
    assert_same_clip(
        read_clip(depth=write_each(tmp_path, "{}.pgm", map(encode, DEPTH))), CLEAN_DEPTH
    )


HIGH, LOW = (DEPTH >> 8).astype(np.uint8), DEPTH.astype(np.uint8)


@pytest.mark.parametrize(
    "stored",
    [
        np.stack([LOW, HIGH], axis=3),
        np.stack([HIGH, LOW], axis=3),
        np.stack([0 * LOW, HIGH, LOW], axis=3),
        DEPTH.byteswap(),
        np.where(DEPTH, DEPTH, np.uint16(65535)),
    ],
)
def test_depth_in_two_bytes_or_with_a_mark_for_missing_is_decoded(stored, tmp_path):
    assert_same_clip(read_clip(depth=stored), CLEAN_DEPTH)
    assert_same_clip(read_clip(depth=write_frames(tmp_path, stored)), CLEAN_DEPTH)


def test_two_channels_that_are_no_bytes_of_depth():
    opaque = np.stack([HIGH, np.full_like(HIGH, 255)], axis=3)
    assert_same_clip(read_clip(depth=opaque), read_clip(depth=HIGH))
    with pytest.raises(DataError, match="two 8-bit channels"):
        read_clip(depth=RGB[..., :2])


def test_raw_kinect_values_become_distances():
    # Stephane Magnenat's calibration, which is not the one that the reader uses.
    raw = np.rint(2842.5 * (np.arctan(DEPTH / 123.6) - 1.1863))
    depth = read_clip(depth=np.where(DEPTH, raw, 2047).astype(np.uint16)).depth
    np.testing.assert_allclose(depth, DEPTH, rtol=0.12)
    reaching_2047 = DEPTH.clip(0, 2047) - (DEPTH > 3000) * np.uint16(500)
    np.testing.assert_array_equal(read_clip(depth=reaching_2047).depth, reaching_2047)


def write_hdf5(path, frames):
    with h5py.File(path, "w") as file:
        file.create_dataset("take/frames", data=frames, compression="gzip")
        file["take/times"] = np.arange(len(frames))


ARRAY_WRITERS = {
    "a.npy": np.save,
    "a.npz": np.savez_compressed,
    "a.h5": write_hdf5,
    "a.mat": lambda path, frames: scipy.io.savemat(path, {"frames": frames}),
    "v73.mat": lambda path, frames: write_matlab_73(path, frames=frames),
}


@pytest.mark.parametrize("name", ARRAY_WRITERS)
def test_axes_in_any_usual_order(name, tmp_path):
    for frames in (DEPTH, frames_last(DEPTH), DEPTH[:, None]):
        ARRAY_WRITERS[name](tmp_path / name, frames)
        assert_same_clip(read_clip(depth=tmp_path / name), CLEAN_DEPTH)
    for axes in ((0, 1, 2, 3), (0, 3, 1, 2), (3, 0, 1, 2), (1, 2, 3, 0)):
        ARRAY_WRITERS[name](tmp_path / name, RGB.transpose(axes))
        assert_same_clip(read_clip(tmp_path / name), CLEAN_RGB)


def test_real_clips_are_found_with_their_frames_first_or_last(real_data):
    for path in sorted(real_data.glob("utd-mhad/Depth/*_s1_t1_*"))[::3]:
        stored, clean = scipy.io.loadmat(path)["d_depth"], read_clip(depth=path)
        assert_same_clip(read_clip(depth=stored), clean)
    for path in sorted(real_data.glob("shrec17-hands/*.npz"))[::10]:
        assert read_clip(depth=path).depth.shape == (32, 50, 50)


def test_one_hdf5_file_may_hold_both_streams_and_no_link_is_followed(tmp_path):
    (tmp_path / "wave").mkdir()
    with h5py.File(tmp_path / "wave/a.hdf5", "w") as file:
        file["color/data"], file["depth/data"] = RGB, DEPTH
    assert_same_clip(open_dataset(tmp_path).examples[0].read(), read_clip(RGB, DEPTH))
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["depth"] = h5py.ExternalLink(tmp_path / "wave/a.hdf5", "depth/data")
    with pytest.raises(DataError, match="holds no dataset"):
        read_clip(depth=tmp_path / "link.h5")


def test_a_tiff_stack_is_a_clip(tmp_path):
    for place, frames in {
        "wave/1.tif": DEPTH,
        "wave/2/rgb.tif": RGB,
        "wave/2/depth.tif": DEPTH,
    }.items():
        (tmp_path / place).parent.mkdir(exist_ok=True)
        first, *rest = map(Image.fromarray, frames)
        first.save(tmp_path / place, save_all=True, append_images=rest, compression="tiff_deflate")
    lone, pair = open_dataset(tmp_path)
    assert_same_clip(lone.read(), CLEAN_DEPTH)
    assert_same_clip(pair.read(), read_clip(RGB, DEPTH))


def test_a_folder_of_npy_frames_alone_or_beside_colour(tmp_path):
    take = write_frames(tmp_path / "wave/take", RGB, "color_{}.png")
    for number, frame in enumerate(DEPTH):
        np.save(take / f"depth_{number}.npy", frame)
        np.save(take / f"pose_{number}.npy", np.eye(4))
    assert_same_clip(read_clip(take, take), read_clip(RGB, DEPTH))
    assert_same_clip(open_dataset(tmp_path).examples[0].read(), read_clip(RGB, DEPTH))
    np.save(take / "depth_3.npy", DEPTH)
    with pytest.raises(DataError, match=r"depth_3\.npy: .* in a folder of frames each file is"):
        read_clip(depth=take)


@pytest.mark.parametrize(("channel", "dtype"), [("R", np.float16), ("Z", np.float32)])
def test_a_folder_of_exr_frames(channel, dtype, tmp_path):
    exr = pytest.importorskip("OpenEXR")
    metres = (DEPTH / 1000).astype(dtype)
    for number, frame in enumerate(metres):
        exr.File({}, {channel: frame}).write(str(tmp_path / f"{number}.exr"))
    assert_same_clip(read_clip(depth=tmp_path), read_clip(depth=metres))


def test_exr_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    with pytest.raises(DataError, match=r"0\.exr: reading EXR needs the exr extra"):
        read_clip(depth=write_each(tmp_path, "{}.exr", [b"v/1\x01"]))


def test_flow_beside_the_frames_is_passed_over(tmp_path):
    for name, frames in {"img": RGB, "flow_x": RGB[..., 0], "flow_y": RGB[..., 1]}.items():
        write_frames(tmp_path / "wave/1", frames, name + "_{:05}.png")
    assert_same_clip(open_dataset(tmp_path).examples[0].read(), CLEAN_RGB)


@pytest.mark.parametrize(
    "name",
    [
        lambda time: f"{int(time.timestamp())}.{time.microsecond * 1000}",
        lambda time: f"{int(time.timestamp())}_{time.microsecond * 1000}",
        lambda time: str(time.timestamp()),
        lambda time: f"{time:%Y%m%d_%H%M%S_%f}"[:-3],
        lambda time: f"cam2 {time:%Y-%m-%dT%H.%M.%S.%f}Z",
        lambda time: f"{time:%H-%M-%S}-{time.microsecond // 1000}",
    ],
)
def test_frames_named_by_time_come_in_order(name, tmp_path):
    start = datetime(2025, 3, 1, 14, 59, 59, 512_345)
    names = [name(start + timedelta(seconds=position / 30)) for position in range(50)]
    clip = read_clip(depth=write_frames(tmp_path, counting_depth(50), numbers=names))
    assert clip.depth[:, 0, 0].tolist() == list(range(1, 51))


def test_dated_frames_pass_midnight_but_two_takes_are_refused(tmp_path):
    names = ["20251231_235959_900", "20251231_235959_950", "20260101_000000_000"]
    write_frames(tmp_path, counting_depth(3), numbers=names)
    assert read_clip(depth=tmp_path).depth[:, 0, 0].tolist() == [1, 2, 3]
    write_frames(tmp_path, counting_depth(1), numbers=["20260101_000500_000"])
    with pytest.raises(DataError, match="jump by 300 s"):
        read_clip(depth=tmp_path)


@pytest.mark.parametrize("name", ["take.oni", "take.bag"])
def test_a_format_that_is_not_read_is_not_called_damaged(name, tmp_path):
    (tmp_path / name).write_bytes(b"#ROSBAG V2.0\n" + bytes(5000))
    with pytest.raises(DataError, match=f"{name}: is in a format that is not read"):
        read_clip(depth=tmp_path / name)
