import zipfile

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats.folders import files_stream
from lcnn_jax.reading.formats.frame_order import in_order
from lcnn_jax.reading.formats.names import is_stray
from lcnn_jax.reading.read import read_clip
from lcnn_jax.reading.reduce import reduce_streams
from lcnn_jax.reading.versions import Corrections
from tests.helpers.recordings import (
    assert_same_clip,
    colour_clip,
    counting_colour,
    counting_depth,
    cut_short,
    depth_clip,
    shown_positions,
    write_frames,
)

PATTERNS = ["{}.png", "{:06}.PNG", "cam2_{}.tif", "f{}_16bit.png", "img.{}.png", "a ({}).TIFF"]


@given(st.sets(st.integers(0, 2000), min_size=1, max_size=8), st.sampled_from(PATTERNS))
def test_frames_come_in_numeric_order_and_strays_are_ignored(tmp_path_factory, numbers, pattern):
    depth = depth_clip(len(numbers))
    folder = write_frames(tmp_path_factory.mktemp("clip"), depth, pattern, sorted(numbers))
    for stray in [".DS_Store", "._1.png", "Thumbs.db", "skeleton.txt"]:
        (folder / stray).write_bytes(b"stray")
    assert_same_clip(read_clip(depth=folder), read_clip(depth=depth))


def test_frames_named_by_seconds_come_in_order(tmp_path):
    write_frames(tmp_path, counting_depth(4), numbers=["9.75", "10.125", "10.5", "11.0"])
    assert read_clip(depth=tmp_path).depth[:, 0, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "patterns",
    [("RGB_{}.png", "Depth_{}.png"), ("{}-color.png", "{}-depth.png"), ("{}.png", "{}_depth.tif")],
)
def test_colour_and_depth_in_one_folder_are_told_apart(tmp_path, patterns):
    rgb, depth = colour_clip(11), depth_clip(11)
    write_frames(tmp_path, rgb, patterns[0])
    write_frames(tmp_path, depth, patterns[1])
    assert_same_clip(read_clip(tmp_path, tmp_path), read_clip(rgb, depth))
    assert_same_clip(read_clip(tmp_path), read_clip(rgb))
    assert_same_clip(read_clip(depth=tmp_path), read_clip(depth=depth))


def test_a_run_of_dropped_frames_does_not_put_depth_out_of_step(tmp_path):
    kept = [*range(3), *range(7, 20)]
    write_frames(tmp_path / "rgb", counting_colour(20))
    write_frames(tmp_path / "depth", counting_depth(20)[kept], numbers=kept)
    clip = read_clip(tmp_path / "rgb", tmp_path / "depth")
    assert shown_positions(clip.rgb).tolist() == list(range(20))
    assert (clip.depth[:, 0, 0] - 1).tolist() == [0, 1, 2, 2, 2, 7, 7, *range(7, 20)]


def test_colour_counted_from_one_pairs_with_depth_counted_from_zero(tmp_path):
    write_frames(tmp_path / "rgb", colour_clip(20), numbers=range(1, 21))
    write_frames(tmp_path / "depth", depth_clip(20))
    clip = read_clip(tmp_path / "rgb", tmp_path / "depth")
    assert_same_clip(clip, read_clip(colour_clip(20), depth_clip(20)))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "has no frames"),
        (["left_1.png", "right_1.png"], "cannot tell which series .* left_#.png, right_#.png"),
        (["1.png", "2.png", "cover.png"], "cannot tell which series"),
        (["1.png", "01.png"], "cannot tell the order of 01.png and 1.png"),
        (["s1_1.png", "s1_2.png", "s2_1.png"], "a folder holds one clip"),
        (["Depth_1.png"], "has no rgb series"),
    ],
)
def test_a_folder_that_is_not_one_clip_is_refused(tmp_path, names, cause):
    write_frames(tmp_path, colour_clip(len(names)), "{}", names)
    with pytest.raises(DataError, match=cause):
        read_clip(tmp_path)


def test_one_series_cannot_be_both_streams(tmp_path):
    with pytest.raises(DataError, match="both colour and depth"):
        read_clip(write_frames(tmp_path, depth_clip()), tmp_path)


def test_eight_bit_grey_depth_in_three_channels(tmp_path):
    depth = (depth_clip() // 32).astype(np.uint8)
    write_frames(tmp_path, np.stack([depth] * 3, axis=3))
    assert_same_clip(read_clip(depth=tmp_path), read_clip(depth=depth))


@pytest.mark.parametrize("codec", ["png", "tiff"])
def test_sixteen_bit_grey_depth_in_three_channels_keeps_every_bit(tmp_path, codec):
    depth = depth_clip(2)
    for number, frame in enumerate(np.stack([depth] * 3, axis=3)):
        encoder = av.CodecContext.create(codec, "w")
        encoder.height, encoder.width = frame.shape[:2]
        encoder.pix_fmt = "rgb48be" if codec == "png" else "rgb48le"
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(frame, "rgb48le")) + encoder.encode()
        (tmp_path / f"{number}.{codec}").write_bytes(bytes(packet))
    assert_same_clip(read_clip(depth=tmp_path), read_clip(depth=depth))


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_false_colour_depth_is_refused_but_is_good_colour(tmp_path, mode):
    levels = (depth_clip(1)[0] // 32).astype(np.uint8)
    palette = np.stack([np.arange(256), np.full(256, 60), 255 - np.arange(256)], 1).astype(np.uint8)
    image = Image.fromarray(levels)
    image.putpalette(palette.tobytes())
    image.convert(mode).save(tmp_path / "1.png")
    with pytest.raises(DataError, match="False colour does not keep distances"):
        read_clip(depth=tmp_path)
    np.testing.assert_array_equal(read_clip(tmp_path).rgb[0], palette[levels])


def test_a_photograph_is_turned_as_its_tag_says(tmp_path):
    frame, tags = colour_clip(1)[0], Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(np.rot90(frame)).save(tmp_path / "1.png", exif=tags)
    np.testing.assert_array_equal(read_clip(tmp_path).rgb[0], frame)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize(("share", "cause"), [(0, "is empty"), (0.7, "is damaged")])
def test_a_broken_frame_is_named(tmp_path, suffix, share, cause):
    write_frames(tmp_path, colour_clip(), "{}." + suffix)
    cut_short(tmp_path / f"3.{suffix}", share)
    with pytest.raises(DataError, match=f"3.{suffix}: {cause}"):
        read_clip(tmp_path)


@pytest.mark.parametrize(
    ("size", "cause"),
    [((10, 8), "frame 6 .* is 10x8, but the first is 32x24"), ((9000, 1), "8192")],
)
def test_a_frame_of_the_wrong_size_is_refused(tmp_path, size, cause):
    write_frames(tmp_path, colour_clip(6))
    Image.new("RGB", size).save(tmp_path / "6.png")
    with pytest.raises(DataError, match=cause):
        read_clip(tmp_path)


def test_a_stack_of_pages_is_not_taken_for_one_frame(tmp_path):
    first, *rest = map(Image.fromarray, depth_clip())
    first.save(tmp_path / "1.tif", save_all=True, append_images=rest)
    with pytest.raises(DataError, match="holds several pictures"):
        read_clip(depth=tmp_path)


def test_frames_are_read_inside_an_archive(tmp_path):
    folder = write_frames(tmp_path / "clip", depth_clip(11), "s01_depth_{}.png")
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, f"clip/{file.name}")
        archive.writestr("__MACOSX/clip/s01_depth_1.png", "stray")
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        files = [zipfile.Path(archive, name) for name in archive.namelist() if not is_stray(name)]
        files = in_order(files, "set.zip", Corrections()).files
        stream = files_stream(files, "set.zip", "depth", Corrections())
        assert_same_clip(reduce_streams(None, stream), read_clip(depth=depth_clip(11)))


def test_real_jpeg_depth_loads_beside_its_colour(real_data):
    rgb, depth = (real_data / f"samples/rgbd-frames/{s}/subject11_r0" for s in ("rgb", "depth"))
    clip = read_clip(rgb, depth)
    assert (clip.rgb.shape, clip.depth.shape) == ((80, 120, 160, 3), (80, 120, 160))
    with pytest.raises(DataError, match="it is in colour"):
        read_clip(depth=rgb)
