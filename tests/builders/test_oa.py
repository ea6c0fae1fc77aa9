from collections import Counter

import pytest

from lcnn_jax.errors import DataError
from tests.builders.trees import assert_sides_are_apart, build, by_id, oa_clip, put


def test_class_folders_of_both_sets_are_dealt_into_folds_by_subject(source):
    for subject in range(1, 11):
        oa_clip(source, "Taking_Water", f"s{subject}_take1")
        oa_clip(source, "eating", f"s{subject:02}_take1")
        oa_clip(source, "chatting", f"s{subject}s{(subject + 4) % 10 + 1}_take1")

    alone, together = build("oa/oa1", source), build("oa/oa2", source)

    assert (alone.classes, together.classes) == (("eating", "taking-water"), ("chatting",))
    assert Counter(example.fold for example in alone) == dict.fromkeys(range(1, 6), 4)
    assert together.folds == (1, 2, 3, 4, 5)
    assert by_id(together)["chatting/s1s6_take1"].subjects == ("s01", "s06")
    assert_sides_are_apart(alone)
    assert_sides_are_apart(together)


def write_manifest(source, columns, rows):
    for number in range(len(rows)):
        oa_clip(source, "clips", str(number))
    lines = [f"clips/{number}/depth,chatting,{row}\n" for number, row in enumerate(rows)]
    put(source / "oa2.csv", f"depth,label,{columns}\n" + "".join(lines))


def test_people_linked_through_a_partner_share_a_fold(source):
    write_manifest(source, "subject", ["a+b", "c+d", "b+c", "e+f", "g+h", "i+j", "k+l"])
    dataset = build("oa/oa2", source)
    assert [example.fold for example in dataset] == [1, 1, 1, 2, 3, 4, 5]


def test_a_manifest_may_give_the_folds(source):
    write_manifest(source, "subject,fold", ["a+b,2", "c+d,1"])
    assert [example.fold for example in build("oa/oa2", source)] == [2, 1]


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        ("subject", ["a+b", "b+c", "d+e"], "there are 2: a b c; d e"),
        ("subject,fold", ["a+b,1", "b+c,2"], "subject b is in folds 1 and 2"),
        ("fps", ["30"], "needs subjects"),
    ],
)
def test_folds_that_could_share_a_subject_are_refused(source, columns, rows, message):
    write_manifest(source, columns, rows)
    with pytest.raises(DataError, match=message):
        build("oa/oa2", source)


def test_a_class_that_the_paper_lacks_is_refused(source):
    oa_clip(source, "eatin", "s01")
    with pytest.raises(DataError, match="no class eatin"):
        build("oa", source)
