import numpy as np
import pytest
from scipy.io import loadmat, savemat

from lcnn_jax.errors import DataError
from lcnn_jax.reading.read import read_clip
from tests.builders.trees import (
    archive,
    assert_sides_are_apart,
    build,
    by_id,
    depth_numbers,
    hudaact_recording,
    put,
    put_frames,
    utd_depth,
)
from tests.helpers.recordings import assert_same_clip, colour_clip, depth_clip, write_video


def ids(dataset, side):
    return list(by_id(dataset.side(side)))


@pytest.mark.parametrize("packing", [None, "zip"])
def test_utd_mhad_with_colour_of_another_length(source, packing):
    for name in ("a1_s1_t1", "a10_s2_t1", "a27_s7_t4", "a2_s8_t1"):
        utd_depth(source, name, frames=8)
        write_video(put(source / "RGB" / f"{name}_color.avi", ""), colour_clip(6), "mjpeg")
    for folder in ("Depth", "RGB") if packing else ():
        archive(source / folder, packing)

    dataset = build("utd_mhad", source)

    assert dataset.classes == (
        "swipe-left",
        "swipe-right",
        "draw-circle-counter-clockwise",
        "squat",
    )
    assert ids(dataset, "train") == ["a1_s1_t1", "a27_s7_t4"]
    assert_sides_are_apart(dataset)
    clip = dataset.examples[0].read()
    assert (clip.rgb.shape, clip.depth.shape) == ((6, 24, 32, 3), (6, 6, 8))


def test_utd_mhad_refuses_colour_for_only_some_clips(source):
    utd_depth(source, "a1_s1_t1")
    utd_depth(source, "a1_s1_t2")
    put(source / "RGB/a1_s1_t1_color.avi", "")
    with pytest.raises(DataError, match=r"a1_s1_t2_depth\.mat has no colour"):
        build("utd_mhad", source)


def test_utd_mhad_stores_a_real_file_as_prediction_reads_it(real_data, source):
    real = real_data / "utd-mhad/Depth/a1_s1_t1_depth.mat"
    (source / real.name).symlink_to(real)
    (example,) = build("utd_mhad", source)
    assert_same_clip(example.read(), read_clip(depth=real))
    assert example.read().source_frames == loadmat(real)["d_depth"].shape[2]


def test_ut_interaction_on_real_videos(real_data, source):
    for name in ("0_1_4.avi", "10_2_1.avi", "11_2_3.avi"):
        (source / name).symlink_to(real_data / "ut-interaction/segmented_set1" / name)
    put(source / "60_11_0.avi", "a clip of set 2")

    dataset = build("ut_interaction", source)

    assert [(e.label, e.fold) for e in dataset] == [("punch", 1), ("hug", 2), ("point", 2)]
    assert_same_clip(dataset.examples[0].read(), read_clip(rgb=source / "0_1_4.avi"))


def test_hudaact_from_exported_frames(source):
    for name in ("USER10/S15_C13_U10_B1", "USER10/S15_C13_U10_SBG", "USER2/S3_C1_U2_BG2"):
        hudaact_recording(source, name)

    dataset = build("hudaact", source)

    labels = [(example.label, example.fold) for example in dataset]
    assert labels == [("go-to-bed", 2), ("background", 2), ("background", 1)]
    assert depth_numbers(dataset.examples[0]) == [9, 10]
    assert_sides_are_apart(dataset)
    hudaact_recording(source, "S3_C1_U2_Z1")
    with pytest.raises(DataError, match="activity Z is not one of"):
        build("hudaact", source)


def test_hudaact_says_how_to_export_recordings(source):
    put(source / "USER10/S15_C13_U10_B1.oni", "x")
    with pytest.raises(DataError, match="Export each with OpenNI"):
        build("hudaact", source)


def msr_bin(frames):
    count, height, width = frames.shape
    return np.array([count, width, height], "<i4").tobytes() + frames.astype("<i4").tobytes()


@pytest.mark.parametrize("packing", [None, "zip"])
def test_msr_action3d_reads_both_kinds_under_both_splits(source, packing):
    frames = depth_clip()
    for subject in (1, 2, 7):
        put(source / f"Depth/a01_s{subject:02}_e01_sdepth.bin", msr_bin(frames))
    savemat(source / "Depth/a20_s10_e03_sdepth.mat", {"depth": frames.transpose(1, 2, 0) * 1.0})
    if packing:
        archive(source / "Depth", packing)

    odd, first = (build(f"msr_action3d/{name}", source) for name in ("odd_subjects", "first_five"))

    assert ids(odd, "train") == ["a01_s01_e01", "a01_s07_e01"]
    assert ids(first, "train") == ["a01_s01_e01", "a01_s02_e01"]
    assert odd.classes == ("high-arm-wave", "pick-up-and-throw")
    for example in odd:
        np.testing.assert_array_equal(example.read().depth, frames, strict=True)


@pytest.mark.parametrize(
    ("name", "cut", "message"),
    [("a01", -4, "does not fit its header"), ("a21", None, "class 21 is not between 1 and 20")],
)
def test_msr_action3d_faults_are_named(source, name, cut, message):
    put(source / f"{name}_s01_e01_sdepth.bin", msr_bin(depth_clip())[:cut])
    with pytest.raises(DataError, match=message):
        build("msr_action3d", source)


NTU = ("S001C001P001R001A001", "S002C002P003R001A060", "S018C003P045R002A120")


@pytest.mark.parametrize("packing", [None, "zip"])
@pytest.mark.parametrize(
    ("config", "train", "test"),
    [
        ("60_cross_subject", [0], [1]),
        ("60_cross_view", [1], [0]),
        ("120_cross_subject", [0, 2], [1]),
        ("120_cross_setup", [1, 2], [0]),
    ],
)
def test_ntu_rgbd_splits(source, packing, config, train, test):
    for name in NTU:
        put_frames(source / "nturgb+d_depth_masked" / name, "MDepth-{:08}.png", (1, 2, 3), 16)
        put_frames(source / "nturgb+d_depth" / name, "Depth-{:08}.png", (7,), 16)
    if packing:
        archive(source / "nturgb+d_depth_masked", packing)

    dataset = build(f"ntu_rgbd/{config}", source)

    assert ids(dataset, "train") == [NTU[number] for number in train]
    assert ids(dataset, "test") == [NTU[number] for number in test]
    assert dataset.classes[:2] == ("A001", "A060")
    assert depth_numbers(dataset.examples[0]) == [1, 2, 3]
