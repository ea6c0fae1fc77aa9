import csv
from collections import Counter
from pathlib import Path

import pytest

from lcnn_jax.errors import DataError
from tests.builders import trees
from tests.builders.trees import archive, build, by_id, depth_numbers, sbu_take


@pytest.mark.parametrize("packing", [None, "zip"])
def test_the_real_listing(real_data, source, packing, caplog):
    with (real_data / "samples/sbu/clips.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        first, last = int(row["first_frame"]), int(row["last_frame"])
        numbers = range(first, last + 1) if row["set"] == "s01s02" else (first, last)
        sbu_take(source, row["set"], row["class"], row["take"], numbers)
    (source / "s02s03/05").mkdir()
    for folder in list(source.iterdir()) if packing else ():
        archive(folder, packing)

    dataset = build("sbu", source)

    assert dataset.name == "sbu/clean"
    assert [len(dataset.side("test", fold)) for fold in dataset.folds] == [55, 52, 56, 54, 65]
    counts = Counter(example.label for example in dataset)
    assert [counts[name] for name in dataset.classes] == [42, 43, 40, 41, 18, 21, 39, 38]
    assert (counts["shaking-hands"], counts["hugging"], counts["punching"]) == (18, 21, 38)
    trees.assert_sides_are_apart(dataset, by_subject=False)
    first = by_id(dataset)["s01s02/01/001"]
    assert depth_numbers(first) == list(range(55, 100))
    assert (first.subjects, first.read().duration) == (("s01", "s02"), 3.0)
    assert not caplog.records


def test_clean_and_noisy_archives_in_one_folder_stay_apart(source):
    sbu_take(source, "s01s02", "01", "001", range(50, 54))
    Path(archive(source / "s01s02", "zip")).rename(source / "s01s02_noisy.zip")
    sbu_take(source, "s01s02", "01", "001", (51, 52))
    archive(source / "s01s02", "zip")

    assert depth_numbers(*build("sbu/clean", source)) == [51, 52]
    assert depth_numbers(*build("sbu/noisy", source)) == [50, 51, 52, 53]


def test_clean_files_are_never_taken_for_the_other_cut(source):
    sbu_take(source, "s01s02", "01", "001")
    with pytest.raises(DataError, match="folder with 'noisy' in its name"):
        build("sbu/noisy", source)


def test_a_set_without_a_fold_is_refused(source):
    sbu_take(source, "s09s09", "01", "001")
    with pytest.raises(DataError, match="not one of SBU's 21 sets"):
        build("sbu", source)
