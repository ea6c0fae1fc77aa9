"""Features give the same values however they were saved."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from lcnn_jax import DataError, open_dataset, read_clip
from tests.helpers import toy_data
from tests.reading.pose_files.make import NAMES, poses

POSE_FILES = Path(__file__).parent / "pose_files"
RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(12, 5)).round(3).astype(np.float32)
JOINTS = RANDOM.normal(size=(12, 6, 3)).round(3).astype(np.float32)


def read(source, **keywords):
    return read_clip(features=source, **keywords).features


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["session/values"] = values


SAVERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values, ">f8")),
    "a.npz": lambda path, values: np.savez(path, values, times=np.arange(12), fps=30),
    "named.npz": lambda path, values: np.savez(path, boxes=np.ones((12, 4)), features=values),
    "a.mat": lambda path, values: savemat(path, {"x": values, "fps": 30}),
    "a.h5": write_hdf5,
}


@pytest.mark.parametrize("values", [TABLE, JOINTS, JOINTS[..., :2]], ids=["table", "3D", "2D"])
@pytest.mark.parametrize("name", SAVERS)
def test_arrays(name, values, tmp_path):
    SAVERS[name](tmp_path / name, values)
    np.testing.assert_array_equal(read(tmp_path / name), values)


def test_matlab_joints_may_have_their_frames_last(tmp_path):
    savemat(tmp_path / "a.mat", {"d_skel": JOINTS.transpose(1, 2, 0)})
    np.testing.assert_array_equal(read(tmp_path / "a.mat"), JOINTS)


def test_one_value_for_each_frame(tmp_path):
    savemat(tmp_path / "a.mat", {"speed": TABLE[:, 0]})
    np.savetxt(tmp_path / "a.csv", TABLE[:, 0], "%.3f")
    for source in (TABLE[:, 0], tmp_path / "a.mat", tmp_path / "a.csv"):
        np.testing.assert_array_equal(read(source), TABLE[:, :1])


def lines(values, delimiter=",", first=lambda row: []):
    rows = ([*first(at), *(f"{each:.3f}" for each in row)] for at, row in enumerate(values))
    return "\n".join(delimiter.join(map(str, row)) for row in rows) + "\n"


TEXTS = {
    "bare": lines(TABLE),
    "named": "a,b,c,d,e\n" + lines(TABLE),
    "spaces": lines(TABLE, "  "),
    "tabs": "a\tb\tc\td\te\n" + lines(TABLE, "\t"),
    "commented": "# a,b,c,d,e\n" + lines(TABLE),
    "German Excel": "\ufeffa;b;c;d;e\r\n" + lines(TABLE, ";").replace(".", ",") + ";;;;\r\n",
    "pandas": ",0,1,2,3,4\n" + lines(TABLE, first=lambda row: [row]),
    "R": '"","V1","V2","V3","V4","V5"\n' + lines(TABLE, first=lambda row: [f'"{row + 1}"']),
    "with times": "Frame,Time (s),label,a,b,c,d,e\n"
    + lines(TABLE, first=lambda row: [row + 1, row / 30, "walk"]),
    "trailing commas": lines(TABLE).replace("\n", ",\n"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_tables_as_they_are_saved(name, tmp_path):
    (tmp_path / "a.csv").write_text(TEXTS[name], encoding="utf-8")
    np.testing.assert_array_equal(read(tmp_path / "a.csv"), TABLE)


def test_an_empty_line_of_a_single_column_is_a_missing_value(tmp_path):
    (tmp_path / "a.csv").write_text("speed\n1.5\n\n2.5\n")
    np.testing.assert_array_equal(read(tmp_path / "a.csv"), [[1.5], [np.nan], [2.5]])


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        ("nose_x nose_y nose_z tail_x tail_y tail_z", (2, 3)),
        ("noseX noseY earX earY tailX tailY", (3, 2)),
        ("x0 y0 x1 y1 x2 y2", (3, 2)),
        ("acc_x acc_y acc_z gyro_x gyro_y gyro_z", (6,)),
        ("ax ay az gx gy gz", (6,)),
        ("nose_x nose_y tail_x tail_y speed angle", (6,)),
    ],
)
def test_columns_named_as_coordinates_are_points(names, shape, tmp_path):
    values = JOINTS[:, :2].reshape(12, 6)
    (tmp_path / "a.csv").write_text(names.replace(" ", ",") + "\n" + lines(values))
    np.testing.assert_array_equal(read(tmp_path / "a.csv"), values.reshape(12, *shape))


@pytest.mark.parametrize("name", sorted(path.name for path in POSE_FILES.glob("*_[ot]*.*")))
def test_pose_files(name):
    if name.endswith(".slp"):
        pytest.importorskip("sleap_io")
    wanted = poses()[:, 0] if "one" in name else poses().reshape(6, -1, 2)
    clip = read_clip(features=POSE_FILES / name)
    order = slice(None)
    if name.startswith("sleap"):  # Its CSV sorts the points by name.
        order = [clip.feature_names.index(each + track) for track in ("", " 2") for each in NAMES]
    np.testing.assert_array_equal(clip.features[:, order], wanted.astype(np.float32))


def test_lost_points_are_missing_and_a_plain_zero_is_not():
    joints, table = JOINTS.copy(), TABLE.copy()
    joints[1, 2], joints[2, 3, 0], joints[3, 4, 1], joints[4, 5, 0] = 0, np.nan, np.inf, 0
    assert np.argwhere(np.isnan(read(joints)).all(axis=2)).tolist() == [[1, 2], [2, 3], [3, 4]]
    assert np.isnan(read(joints)).sum() == 9
    table[1], table[2, 2] = 0, -np.inf
    assert np.argwhere(np.isnan(read(table))).tolist() == [[2, 2]]


def test_a_third_coordinate_that_is_a_confidence_is_no_place():
    pixels = 300 + 80 * JOINTS[..., :2]
    confidence = RANDOM.uniform(0.6, 1, (12, 6, 1))
    confidence[5, 1] = 0.01
    found = read(np.concatenate([pixels, confidence], axis=2))
    pixels[5, 1] = np.nan
    np.testing.assert_array_equal(found, pixels)


def test_a_stretch_keeps_all_of_its_own_frames():
    values = RANDOM.normal(size=(900, 2)).astype(np.float32)
    clip = read_clip(features=values, fps=30, start=2, end=20)
    np.testing.assert_array_equal(clip.features, values[60:600])
    assert (clip.start_frame, clip.source_frames, clip.duration) == (60, 540, 18)


def test_beside_video_they_span_the_same_time():
    depth, values = toy_data.sliding_block("down", 0), np.arange(56.0)
    clip = read_clip(depth=depth, features=values, start_frame=7)
    assert clip.streams == ("depth", "features")
    np.testing.assert_array_equal(clip.features[:, 0], values[28:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3\n", "line 3: has 1 cells"),
        ("a,b\n1,2\n3,walk\n", "line 3: 'walk' is not a number"),
        ("a,b\n", "no frames"),
        ("", "is empty"),
        ("a,b\nNA,\nnan,NA\n", "every value is missing"),
        ("frame,a\n0,1\n0,2\n", "several rows for one frame"),
        ("frame,a\n0,1\n1e12,2\n", "frames"),
        ("time,label\n0,1\n", "no column of features"),
    ],
)
def test_a_bad_table_is_named(text, message, tmp_path):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(DataError, match=f"bad.csv.*{message}"):
        read(tmp_path / "bad.csv")


def test_a_bad_array_is_named_and_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]), allow_pickle=True)
    np.save(tmp_path / "words.npy", np.array([["a"]]))
    np.save(tmp_path / "wide.npy", np.ones((2, 200, 200), np.uint8))
    np.savez(tmp_path / "two.npz", a=TABLE, b=TABLE)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "wide.npy").read_bytes()[:300])
    (tmp_path / "a.xyz").write_text("1")
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match=path.name):
            read(path)


@pytest.mark.parametrize(
    "values",
    [TABLE, JOINTS, JOINTS[:, None], RANDOM.normal(size=(12, 49, 64))],
    ids=["table", "joints", "people", "tokens"],
)
def test_features_are_never_taken_for_depth(values, tmp_path):
    for label in "ab":
        (tmp_path / label).mkdir()
        np.save(tmp_path / label / "1.npy", values)
    with pytest.raises(DataError, match="features"):
        read_clip(depth=tmp_path / "a/1.npy")
    assert {each.read().streams for each in open_dataset(tmp_path)} == {("features",)}
