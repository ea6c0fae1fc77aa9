"""Altered copies of training clips are known, and other takes are not."""

import io
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from PIL import Image

import lcnn_jax
from lcnn_jax import read_clip
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.errors import RunError
from lcnn_jax.preprocessing.copies import Originals, fingerprint
from tests.helpers import toy_data
from tests.helpers.recordings import write_video


def as_jpeg(frames):
    def one(frame):
        Image.fromarray(frame).save(file := io.BytesIO(), "jpeg")
        return np.asarray(Image.open(file))

    return np.stack([one(frame) for frame in frames])


def in_eight_bits(frames):
    return frames if frames.dtype == np.uint8 else np.rint(frames * (255 / 4500)).astype(np.uint8)


def resized(frames, scale):
    size = round(frames.shape[2] * scale), round(frames.shape[1] * scale)
    return np.stack(
        [Image.fromarray(frame).resize(size, Image.Resampling.NEAREST) for frame in frames]
    )


def altered(frames, folder):
    yield frames[len(frames) // 4 : -3]
    yield np.concatenate([frames[:1].repeat(20, 0), frames])
    yield frames // 2
    yield frames[::2]
    yield resized(frames, 0.7)
    yield as_jpeg(in_eight_bits(frames))
    yield write_video(folder / "copy.mp4", in_eight_bits(resized(frames[2:], 2)), "libx264")


def assert_copies_alone_are_found(takes, stream, folder, every):
    prints = [fingerprint(read_clip(**{stream: frames}), stream) for frames in takes]
    originals = Originals(prints, stream)
    assert [originals.of(each) for each in prints] == [[at] for at in range(len(takes))]
    for at in range(0, len(takes), every):
        found = [
            originals.of(fingerprint(read_clip(**{stream: copy}), stream))
            for copy in altered(takes[at], folder)
        ]
        assert found == [[at]] * 7


@pytest.mark.parametrize("stream", ["rgb", "depth"])
def test_generated_takes_by_two_people(stream, tmp_path):
    dataset = generate_dataset(num_classes=2, num_subjects=2, takes=4)
    assert_copies_alone_are_found([e.read().frames(stream) for e in dataset], stream, tmp_path, 8)


def test_real_takes_of_slight_actions_by_one_person(real_data, tmp_path):
    paths = [
        path
        for action in (1, 19, 21, 24)
        for path in real_data.glob(f"utd-mhad/Depth/a{action}_s3_*")
    ]
    takes = [np.moveaxis(scipy.io.loadmat(path)["d_depth"], 2, 0) for path in sorted(paths)]
    assert_copies_alone_are_found(takes, "depth", tmp_path, 5)


def test_a_stretch_of_a_clip_with_more_frames_than_are_kept_and_not_its_neighbour():
    frames = np.concatenate(
        [e.read().depth for e in generate_dataset(num_classes=2, num_subjects=2, takes=1)]
    )
    whole, first, second, shifted = (
        fingerprint(read_clip(depth=frames, start_frame=start, end_frame=end), "depth")
        for start, end in ((0, 200), (30, 110), (105, 185), (23, 190))
    )
    assert [Originals([whole], "depth").of(each) for each in (first, second, shifted)] == [[0]] * 3
    assert Originals([first], "depth").of(second) == []


def trimmed_metres(example):
    return replace(
        example, read=lambda: read_clip(depth=example.read().depth[2:] / 1000), split="test"
    )


def test_evaluation_leaves_copies_out_also_of_what_init_saw(toy_run, tmp_path):
    data = toy_data.dataset()
    copies = data.subset(map(trimmed_metres, data))
    result = lcnn_jax.evaluate(toy_run, copies)
    assert (result.count, result.training_clips_left_out, result.familiar_subjects) == (6, 12, ())

    others = toy_data.dataset(train=range(20, 26), test=[])
    lcnn_jax.train(others, tmp_path, init=toy_run, **toy_data.SMALL)
    renamed = replace(
        copies.subset(replace(e, subjects=("3", "9", "21")) for e in copies), name="x"
    )
    result = lcnn_jax.evaluate(tmp_path, renamed)
    assert (result.count, result.familiar_subjects) == (6, ("21", "3"))

    stored = bytearray((tmp_path / "fingerprints.npz").read_bytes())
    stored[len(stored) // 2] ^= 1
    (tmp_path / "fingerprints.npz").write_bytes(stored)
    with pytest.raises(RunError, match=r"damaged.*CRC"):
        lcnn_jax.evaluate(tmp_path, renamed)


def test_check_finds_a_copy_on_the_other_side():
    data = toy_data.dataset()
    copy = replace(trimmed_metres(data.examples[0]), id="copy")
    (problem,) = lcnn_jax.check(data.subset([*data, copy])).problems
    assert problem.kind == "leak" and "down0 (train), copy (test)" in problem.message
