import re

import pytest

from lcnn_jax.errors import DataError
from tests.builders.trees import (
    archive,
    assert_sides_are_apart,
    build,
    by_id,
    depth_numbers,
    put,
    utkinect_recording,
)


@pytest.mark.parametrize("packing", [None, "zip"])
def test_the_real_label_file(real_data, source, packing, caplog):
    labels = (real_data / "samples/utkinect/actionLabel.txt").read_bytes()
    put(source / "actionLabel.txt", labels)
    for name, block in re.findall(r"(s\d\d_e\d\d)([^_]*?)(?=s\d\d_e|\Z)", labels.decode()):
        numbers = {*map(int, re.findall(r"\d+", block)), 3556}
        utkinect_recording(source, name, sorted(numbers))
    for folder in ("RGB", "depth") if packing else ():
        archive(source / folder, packing)

    dataset = build("utkinect", source)

    examples = by_id(dataset)
    assert len(dataset) == 199 and "s10_e02/carry" not in examples
    assert depth_numbers(examples["s01_e01/walk"]) == [252, 390]
    assert depth_numbers(examples["s03_e01/push"])[0] == 3556
    assert len(dataset.folds) == len(dataset.classes) == 10
    assert_sides_are_apart(dataset)
    assert not caplog.records


def test_an_action_takes_the_recorded_frames_within_its_range(source):
    utkinect_recording(source, "s01_e01", (6, 8, 12, 100, 102))
    put(source / "actionLabel.txt", "s01_e01\nwalk:  7 100 \ncarry: NaN NaN\n\n")

    (walk,) = build("utkinect", source)

    assert depth_numbers(walk) == [8, 12, 100]
    assert walk.read().depth[0].tolist() == [[8, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 31800]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "has no actionLabel.txt"),
        ("s01_e01\nwalk: 6\n", "line 2"),
        ("s02_e01\nwalk: 6 8\n", "does not mention s01_e01"),
        ("s01_e01\nwalk: 20 30\n", "frames 20-30: there is no frame"),
        ("s01_e01\nwalk: 6 8\n", "depthImg8.xml: is damaged"),
    ],
)
def test_faults_are_named(source, labels, message):
    utkinect_recording(source, "s01_e01", (6, 8))
    put(source / "depth/s01_e01/depthImg8.xml", "<opencv_storage><depthImg8>")
    if labels:
        put(source / "actionLabel.txt", labels)
    with pytest.raises(DataError, match=message):
        build("utkinect", source)
