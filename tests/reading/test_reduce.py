from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcnn_jax.errors import DataError
from lcnn_jax.reading.formats import arrays
from lcnn_jax.reading.read import read_clip
from lcnn_jax.reading.reduce import MAX_FRAMES, reduce_streams
from lcnn_jax.reading.stream import Stream
from lcnn_jax.reading.versions import Corrections
from tests.helpers.recordings import assert_same_clip, colour_clip, counting_depth, depth_clip

sides = st.integers(16, 400)


def array_stream(frames, name):
    return arrays.array_stream(frames, name, Corrections())


def timed(frames, fps, name="timed"):
    return replace(array_stream(frames, name), times=np.arange(len(frames) + 1) / fps)


def test_a_clip_of_five_frames_keeps_them_all():
    rgb, depth = colour_clip(5), depth_clip(5)
    clip = read_clip(rgb, depth, fps=10)
    np.testing.assert_array_equal(clip.rgb, rgb)
    np.testing.assert_array_equal(clip.depth, depth)
    np.testing.assert_allclose(clip.times, [0, 0.1, 0.2, 0.3, 0.4])
    assert (clip.source_frames, clip.duration) == (5, 0.5)


def test_only_the_kept_frames_of_a_long_clip_are_read():
    asked = []

    def read(positions):
        asked.extend(positions)
        return (np.full((6, 8), position + 1) for position in positions)

    clip = reduce_streams(None, Stream("long", 100_000, read))
    assert asked == clip.positions.tolist()
    np.testing.assert_allclose(asked, np.linspace(0, 99_999, MAX_FRAMES), atol=0.5)
    np.testing.assert_array_equal(clip.depth[:, 0, 0], clip.positions + 1)
    assert clip.times is None


@given(st.integers(1, 400), st.integers(0, 1000), st.floats(0, 3))
def test_frames_are_never_repeated_whatever_the_clock(count, seed, unevenness):
    intervals = np.random.default_rng(seed).lognormal(0, unevenness, count)
    times = np.append(0, intervals.cumsum())
    clip = reduce_streams(None, replace(array_stream(counting_depth(count), "x"), times=times))
    assert len(clip.positions) == min(count, MAX_FRAMES)
    assert (np.diff(clip.positions) > 0).all()
    assert (clip.positions[0], clip.positions[-1]) == (0, count - 1)
    np.testing.assert_array_equal(clip.times, times[clip.positions])


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((480, 640), (120, 160)),
        ((640, 480), (160, 120)),
        ((1080, 1920), (90, 160)),
        ((424, 512), (120, 145)),
        ((60, 80), (60, 80)),
    ],
)
def test_frames_shrink_to_fit_and_keep_their_shape(size, expected):
    clip = read_clip(np.full((1, *size, 3), 255, np.uint8), depth_clip(1, *size))
    assert clip.rgb.shape[1:3] == clip.depth.shape[1:] == expected
    assert (clip.rgb == 255).all()


@given(sides, sides)
def test_colour_is_the_area_average(height, width):
    frames = colour_clip(1, height, width)
    shrunk = read_clip(frames).rgb[0]
    expected = frames[0].astype(float)
    for axis in (0, 1):
        source, target = expected.shape[axis], shrunk.shape[axis]
        edges = np.linspace(0, source, target + 1)[:, None]
        weights = np.diff(np.clip(edges - np.arange(source), 0, 1), axis=0) * target / source
        expected = np.moveaxis(np.tensordot(weights, expected, (1, axis)), 0, axis)
    assert np.abs(shrunk - expected).max() < 0.501


@given(sides, sides, st.integers(1, 3))
def test_reducing_twice_changes_nothing(height, width, frames):
    clip = read_clip(colour_clip(frames, height, width), depth_clip(frames, height, width) / 7)
    assert_same_clip(read_clip(clip.rgb, clip.depth), clip)


@pytest.mark.parametrize("order", ["C", "F"])
def test_each_depth_pixel_is_a_measured_value_of_its_block(order):
    depth = depth_clip(1, 360, 480) * (np.random.default_rng(1).random((1, 360, 480)) < 0.2)
    shrunk = read_clip(depth=np.asarray(depth, order=order)).depth[0]
    blocks = depth[0].reshape(120, 3, 160, 3).transpose(0, 2, 1, 3).reshape(120, 160, 9)
    assert (blocks == shrunk[..., None]).any(axis=2).all()
    np.testing.assert_array_equal(shrunk == 0, ~blocks.any(axis=2))
    centres = blocks[..., 4]
    np.testing.assert_array_equal(shrunk[centres > 0], centres[centres > 0])


@given(sides, sides, st.sampled_from([0, np.nan, np.inf, -np.inf, -1, np.finfo(float).max]))
def test_metres_with_missing_values_reduce_as_millimetres_do(height, width, missing):
    millimetres = depth_clip(2, height, width)
    metres = read_clip(depth=np.where(millimetres > 0, millimetres / 1000, missing)).depth
    expected = (read_clip(depth=millimetres).depth / 1000).astype(np.float32)
    np.testing.assert_array_equal(metres, expected, strict=True)


@pytest.mark.parametrize("dtype", ["int16", "int64", "uint32", ">u2", "float32", "float64"])
def test_whole_depth_hashes_alike_in_any_type(dtype):
    depth = depth_clip(2, 130, 170)
    assert_same_clip(read_clip(depth=depth.astype(dtype)), read_clip(depth=depth))


def test_depth_beyond_sixteen_bits_is_kept():
    depth = depth_clip().astype(np.int32) * 1000
    np.testing.assert_array_equal(read_clip(depth=depth).depth, depth)


@pytest.mark.parametrize(
    "store",
    [
        lambda rgb: rgb / 255,
        lambda rgb: rgb.astype(np.float32),
        lambda rgb: rgb.astype(np.int64),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: np.concatenate([rgb, np.full_like(rgb[..., :1], 255)], axis=3),
    ],
    ids=["0 to 1", "float to 255", "int64", "16-bit", "alpha"],
)
def test_colour_is_the_same_on_any_scale_even_if_it_starts_dark(store):
    rgb = colour_clip(3, 130, 170)
    rgb[0] //= 255
    assert_same_clip(read_clip(store(rgb)), read_clip(rgb))


def test_grey_becomes_three_equal_channels():
    grey = colour_clip()[..., :1]
    assert_same_clip(read_clip(grey[..., 0]), read_clip(grey.repeat(3, axis=3)))


@pytest.mark.parametrize(
    ("values", "cause"), [(np.nan, "NaN"), (-1.0, "negative"), (1000.0, "must lie in")]
)
def test_colour_on_no_known_scale_is_refused(values, cause):
    with pytest.raises(DataError, match=cause):
        read_clip(np.full((2, 6, 8, 3), values))


@pytest.mark.parametrize("value", [0, np.nan, -1])
def test_depth_with_no_measurement_is_refused(value):
    with pytest.raises(DataError, match="has no depth"):
        read_clip(depth=np.full((3, 6, 8), value))


def test_depth_at_half_the_rate_is_stretched_over_the_colour():
    clip = read_clip(colour_clip(8), counting_depth(4))
    assert clip.depth[:, 0, 0].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert (clip.source_frames, clip.rgb.shape[1:3], clip.depth.shape[1:]) == (8, (24, 32), (6, 8))


def test_streams_with_clocks_are_aligned_by_time_rather_than_stretched():
    clip = reduce_streams(timed(colour_clip(20), 10), timed(counting_depth(66), 30))
    np.testing.assert_array_equal(clip.depth[:, 0, 0] - 1, 3 * np.arange(20))


def test_fps_times_the_stream_without_a_clock():
    rgb, depth = timed(colour_clip(20), 10), array_stream(counting_depth(66), "depth")
    clip = reduce_streams(rgb, depth, fps=30)
    np.testing.assert_array_equal(clip.depth[:, 0, 0] - 1, 3 * np.arange(20))
    assert clip.duration == 2


def test_colour_without_a_clock_borrows_that_of_depth():
    clip = reduce_streams(array_stream(colour_clip(4), "rgb"), timed(counting_depth(8), 4))
    np.testing.assert_allclose(clip.times, [0, 0.5, 1, 1.5])
    assert clip.depth[:, 0, 0].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("rgb", "depth", "cause"),
    [
        (timed(colour_clip(30), 30, "a"), timed(depth_clip(30), 15, "b"), "1.00 s and depth 2.00"),
        (array_stream(colour_clip(30), "a"), array_stream(depth_clip(9), "b"), "30 frames"),
        (array_stream(colour_clip(), "a"), array_stream(depth_clip(6, 32, 24), "b"), "its side"),
    ],
)
def test_streams_that_cannot_be_one_recording_are_refused(rgb, depth, cause):
    with pytest.raises(DataError, match=f"a and b cannot be one recording: .*{cause}"):
        reduce_streams(rgb, depth)


@pytest.mark.parametrize("fps", [0, -30, np.nan, np.inf])
def test_an_impossible_rate_is_refused(fps):
    with pytest.raises(DataError, match="fps must be a positive number"):
        read_clip(colour_clip(), fps=fps)


def test_a_rate_that_contradicts_the_timestamps_is_refused():
    assert reduce_streams(timed(colour_clip(6), 30), None, fps=29.97).duration == 0.2
    with pytest.raises(DataError, match="timestamps give 30 frames a second, not 15"):
        reduce_streams(timed(colour_clip(6), 30), None, fps=15)
