import csv
from collections import Counter

import pytest

from lcnn_jax import read_clip
from lcnn_jax.errors import DataError
from tests.builders.trees import (
    archive,
    assert_sides_are_apart,
    build,
    by_id,
    cad120_video,
    depth_numbers,
    put,
)
from tests.helpers.recordings import assert_same_clip

LABELING = "Subject1_annotations/having_meal/labeling.txt"


@pytest.mark.parametrize("packing", [None, "gztar"])
def test_the_real_listing(real_data, source, packing, caplog):
    with (real_data / "samples/cad120/clips.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        cad120_video(source, row["subject"], row["activity"], row["id"])
    for folder in list(source.iterdir()) if packing else ():
        archive(folder, packing)
    put(source / "Subject1_rgbd_rawtext.tar.gz", "huge, so it must never be opened")

    dataset = build("cad120", source)

    assert {e.id: (e.subjects[0], e.label.replace("-", "_")) for e in dataset} == {
        row["id"]: (row["subject"], row["activity"]) for row in rows
    }
    assert Counter((e.fold, *e.subjects) for e in dataset) == dict.fromkeys(
        [(1, "1"), (2, "3"), (3, "4"), (4, "5")], 31
    )
    assert len(dataset.classes) == 10
    assert_sides_are_apart(dataset)
    assert depth_numbers(dataset.examples[-1]) == [1, 2, 3]
    assert "complete copy" not in caplog.text


@pytest.mark.parametrize(("packing", "bits"), [(None, 8), ("gztar", 16), ("zip", 16)])
def test_frames_go_by_number_and_annotations_become_boundaries(source, packing, bits):
    cad120_video(source, 1, "having_meal", "0510182019", range(1, 13), bits)
    cad120_video(source, 1, "having_meal", "0510182057")
    lines = ["1,4,reaching,movable", "5,10,null,a,b", "11,13,eating,a", "14,20,placing,a"]
    put(
        source / LABELING,
        "".join(f"0510182019,{line}\r\n" for line in lines) + "0505003751,1,9,moving,a\nEND\n",
    )
    for folder in list(source.iterdir()) if packing else ():
        archive(folder, packing)

    annotated, bare = build("cad120", source)

    assert depth_numbers(annotated) == list(range(1, 13))
    assert annotated.read().rgb[:, 0, 0, 0].tolist() == list(range(1, 13))
    assert (annotated.boundaries, bare.boundaries) == ((4, 10), ())


def test_a_dropped_frame_shifts_neither_the_pairs_nor_the_boundaries(source, caplog):
    video = cad120_video(source, 1, "having_meal", "0510182019", range(1, 7))
    (video / "RGB_2.png").unlink()
    put(source / LABELING, "0510182019,1,4,reaching,a\n0510182019,5,6,moving,a\n")

    (example,) = build("cad120", source)

    assert depth_numbers(example) == example.read().rgb[:, 0, 0, 0].tolist() == [1, 3, 4, 5, 6]
    assert example.boundaries == (3,)
    assert "has 1 clips, but a complete copy has 124" in caplog.text


def test_only_the_kept_frames_are_decoded(source):
    video = cad120_video(source, 1, "having_meal", "0510182019", range(1, 232))
    put(video / "RGB_2.png", "not a picture")
    assert depth_numbers(by_id(build("cad120", source))["0510182019"]) == list(range(1, 232, 2))


def test_a_malformed_annotation_is_named_with_its_line(source):
    cad120_video(source, 1, "having_meal", "0510182019")
    put(source / LABELING, "0510182019,1,2,reaching,a\n0510182019,x,3,moving,a\n")
    with pytest.raises(DataError, match=r"labeling\.txt, line 2"):
        build("cad120", source)


@pytest.mark.parametrize(
    ("subject", "activity", "message"),
    [(2, "having_meal", "subjects are 1, 3, 4, 5"), (1, "juggling", "no activity juggling")],
)
def test_foreign_folders_are_refused(source, subject, activity, message):
    cad120_video(source, subject, activity, "0510182019")
    with pytest.raises(DataError, match=message):
        build("cad120", source)


def test_frames_are_paired_as_read_clip_pairs_them(source):
    video = cad120_video(source, 1, "having_meal", "0510182019", range(1, 21))
    (video / "Depth_7.png").unlink()

    (example,) = build("cad120", source)

    assert depth_numbers(example) == [*range(1, 7), 6, *range(8, 21)]
    assert_same_clip(example.read(), read_clip(video, video))
