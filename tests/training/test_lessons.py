"""What each step of an annotated recording is taught. A frame's value is its own number."""

import numpy as np
import pytest

import lcnn_jax
from lcnn_jax import ChainConfig, DataError
from lcnn_jax.data.folds import subject_folds
from lcnn_jax.preprocessing.marks import GAP, INSIDE, NEIGHBOUR, PART, UNKNOWN
from lcnn_jax.training.lessons import lessons_from, require_possible_times
from lcnn_jax.training.named_parts import named_parts

INPUT = ChainConfig(num_classes=2, value_shape=(1,), training_steps=40).input


@pytest.fixture
def listed(tmp_path):
    for name in ("day", "eve"):
        np.save(tmp_path / f"{name}.npy", np.arange(1000.0)[:, None])

    def open_rows(*rows, header="label,start_frame,end_frame,part,split"):
        lines = (row if ".npy" in row else f"day.npy,{row}" for row in rows)
        (tmp_path / "rows.csv").write_text("\n".join([f"features,{header}", *lines]))
        return lcnn_jax.open_dataset(tmp_path / "rows.csv").side("train")

    return open_rows


def windows(training, partly=False):
    """For each, the marks by frame."""
    found = []
    for lesson in lessons_from(training, INPUT, partly):
        clip = lesson.in_context()
        window = INPUT.for_training(INPUT.prepare(clip), lesson.marks(clip, INPUT.count(clip)))
        found.append(dict(window[:, ::-1].round().astype(int).tolist()))
    return found


def test_a_row_its_neighbour_and_the_time_between(listed):
    first, second, *between = windows(listed("a,100,120", "b,118,130"))
    assert first == {
        at: INSIDE if 100 <= at < 120 else NEIGHBOUR + 1 if at >= 120 else GAP
        for at in range(90, 130)
    }
    assert (second[117], second[118], second[130]) == (NEIGHBOUR, INSIDE, GAP)
    taught = {at for each in (first, second, *between) for at, mark in each.items() if mark == GAP}
    assert len(taught) > 0.95 * 970 and not taught & set(range(100, 130))


def test_nothing_is_taught_of_a_test_row_or_the_time_round_it(listed):
    found = windows(listed("a,100,120,,train", "b,125,140,,train", "a,145,160,,test"))
    assert {mark for each in found for at, mark in each.items() if at >= 140} == {UNKNOWN}
    assert found[0][122] == GAP


def test_partly_annotated_rows_teach_no_gaps(listed):
    training = listed("a,100,120", "b,300,320", "b,300,310,reach")
    clip, timed = lessons_from(training, INPUT, True)
    assert not clip.spans and [mark for _, mark in timed.spans][-2:] == [INSIDE, PART]
    assert GAP not in dict(timed.spans).values()


def test_a_still_activity_at_the_end_is_not_taught_as_rest(listed):
    lesson = lessons_from(listed("a,990,1000", "b,0,50"), INPUT, False)[0]
    clip = lesson.in_context()
    marks = INPUT.for_training(INPUT.prepare(clip), lesson.marks(clip, INPUT.count(clip)))[:, 0]
    assert marks.tolist() == [GAP] * 15 + [INSIDE] * 10 + [UNKNOWN] * 15


def test_parts_take_their_order_from_all_the_rows(listed):
    training = listed(
        *("a,0,20", "a,15,20,end", "a,0,10,begin", "a,100,120", "a,110,114,middle", "b,200,220")
    )
    assert named_parts(training) == {"a": (("begin", "middle", "end"), (0.5, 0.2, 0.25))}
    first, second, *_ = windows(training)
    assert (first[9], first[12], first[15], second[111]) == (PART, INSIDE, PART + 2, PART + 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ("a,0,20", "a,0,10,up", "a,10,15,down", "a,15,20,up"),
            "line 2: .* once each, in one order",
        ),
        (("a,0,20", "a,30,40,up"), "line 3: this part lies outside every row of 'a'"),
        (("a,990,1010", "b,0,9", "b,2000,2010"), r"(?s)2 problems.*990-1010 goes past.*2000-2010"),
    ],
)
def test_what_cannot_be_meant_is_named(listed, rows, message):
    with pytest.raises(DataError, match=message):
        require_possible_times(training := listed(*rows))
        named_parts(training)


def test_seconds_beside_frames_must_agree(listed):
    header = "label,start_frame,end_frame,start_seconds,end_seconds,fps"
    rows = "'=a,10,20,1.0,2.0,10", "b,,,3,4,10", "b,50,60,5,7,10"
    same, added, corrected = listed(*rows, header=header)
    assert (same.label, same.read().start_frame, added.read().start_frame) == ("=a", 10, 30)
    with pytest.raises(DataError, match="line 4: frames 50-60 and 5-7 s are different times"):
        corrected.read()


@pytest.mark.parametrize("subjects", ["", "abcd"])
def test_a_recording_stays_on_one_side_of_a_fold(listed, subjects):
    rows = (f"{name}.npy,a,{at},{at + 9}" for name in ("day", "eve") for at in (0, 50))
    named = (f"{row},{subjects[at : at + 1]}" for at, row in enumerate(rows))
    folds = subject_folds(listed(*named, header="label,start_frame,end_frame,subject"))
    assert [each.fold for each in folds] == [1, 1, 2, 2]
