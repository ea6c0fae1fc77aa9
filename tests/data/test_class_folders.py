import pickle

import numpy as np
import pytest
import scipy.io

from lcnn_jax.data.sources import open_dataset
from lcnn_jax.errors import DataError
from lcnn_jax.reading.read import read_clip
from tests.helpers.recordings import (
    assert_same_clip,
    colour_clip,
    depth_clip,
    frames_last,
    write_frames,
    write_video,
)

RGB, DEPTH = colour_clip(3), depth_clip(3)
GREY = RGB[..., 0]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("not decoded")


def test_clips_are_listed_in_natural_order_without_strays(tmp_path):
    touch(tmp_path, "a10/1.mp4", "a2/10.AVI", "a2/9/1.png", "a2/notes.txt", "a2/._9.avi")
    touch(tmp_path, "README.md", ".DS_Store", "__MACOSX/a2/1.mp4", "a2/Thumbs.db")
    dataset = open_dataset(tmp_path)
    assert dataset.classes == ("a2", "a10")
    assert [(example.id, example.label) for example in dataset] == [
        ("a2/9", "a2"),
        ("a2/10.AVI", "a2"),
        ("a10/1.mp4", "a10"),
    ]


def test_pairs_are_read_from_a_folder_each(tmp_path):
    wave = tmp_path / "wave"
    write_frames(wave / "1/rgb", RGB)
    write_frames(wave / "1/depth", DEPTH)
    write_frames(wave / "2/Depth", DEPTH)
    write_video(wave / "2/rgb.mkv", RGB)
    np.save(wave / "2/skeleton.npy", np.ones((3, 20, 3)))
    write_frames(wave / "3", RGB, "RGB_{}.png")
    write_frames(wave / "3", DEPTH, "Depth_{}.png")
    np.savez(wave / "4.npz", rgb=RGB, depth=DEPTH)
    dataset = open_dataset(tmp_path)
    assert len(dataset) == 4
    for example in dataset:
        assert_same_clip(pickle.loads(pickle.dumps(example.read))(), read_clip(RGB, DEPTH))


@pytest.mark.parametrize(
    ("name", "write", "kind", "frames"),
    [
        ("a.mkv", write_video, "rgb", RGB),
        ("a.mkv", write_video, "rgb", GREY),
        ("a.npy", np.save, "rgb", RGB / 255),
        ("a_rgb.npy", np.save, "rgb", GREY / 255),
        ("a.mkv", write_video, "depth", DEPTH),
        ("a_depth.mkv", write_video, "depth", GREY),
        ("a", write_frames, "rgb", RGB),
        ("a", write_frames, "depth", DEPTH),
        ("a.npy", np.save, "depth", DEPTH / 1000),
        ("a.mat", lambda path, x: scipy.io.savemat(path, {"x": frames_last(x)}), "depth", GREY),
    ],
)
def test_a_lone_source_is_colour_or_depth_by_its_name_and_bits(tmp_path, name, write, kind, frames):
    (tmp_path / "wave").mkdir()
    write(tmp_path / "wave" / name, frames)
    (example,) = open_dataset(tmp_path)
    assert_same_clip(example.read(), read_clip(**{kind: frames}))


def test_every_problem_is_reported_at_once(tmp_path):
    touch(tmp_path, "loose.mp4", "empty/notes.txt", "flat/1.png", "train/wave/1.mp4", "wave/1.oni")
    touch(tmp_path, "wave/2_rgb.avi", "wave/2_depth.mat", "wave/3/depth.mat", "wave/3/ir.avi")
    (tmp_path / "wave/4.mp4").touch()
    with pytest.raises(DataError, match="has 8 problems") as caught:
        open_dataset(tmp_path)
    for problem in [
        "loose.mp4: is in no class folder",
        "empty: has no clips",
        "flat: holds images",
        "wave: cannot tell colour from depth among 1.mp4",
        "1.oni: is not a video",
        "2_depth.mat and 2_rgb.avi look like one recording",
        "3: cannot tell colour from depth among depth.mat, ir.avi",
        "4.mp4: is empty",
    ]:
        assert problem in str(caught.value)


def test_a_folder_without_classes_is_refused(tmp_path):
    touch(tmp_path, "1.mp4")
    with pytest.raises(DataError, match="has no subfolders"):
        open_dataset(tmp_path)


def test_a_folder_of_splits_is_one_divided_dataset(tmp_path):
    touch(tmp_path, "Train/wave/1.mp4", "Train/sit/1.mp4", "val/wave/1.mp4", "test/sit/1/1.png")
    dataset = open_dataset(tmp_path)
    assert dataset.classes == ("sit", "wave")
    assert [(example.id, example.label, example.split) for example in dataset] == [
        ("test/sit/1", "sit", "test"),
        ("Train/sit/1.mp4", "sit", "train"),
        ("Train/wave/1.mp4", "wave", "train"),
        ("val/wave/1.mp4", "wave", "validation"),
    ]
    touch(tmp_path, "val/loose.mp4")
    with pytest.raises(DataError, match=r"loose\.mp4: is in no class folder"):
        open_dataset(tmp_path)


def test_splits_beside_another_folder_are_not_taken_for_classes(tmp_path):
    touch(tmp_path, "train/wave/1.npy", "train/wave/2.npy", "test/wave/1.npy", "runs/a/1.png")
    with pytest.raises(DataError, match="move away runs"):
        open_dataset(tmp_path)
