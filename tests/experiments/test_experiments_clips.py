from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

from experiments.harness.division import training_folds, with_test_side
from experiments.synthetic.joined import joined_dataset
from experiments.synthetic.perturbations import change_speed, clutter, rescale_depth, shift
from lcnn_jax import Dataset, Example, read_clip
from lcnn_jax.data.folds import subject_folds
from lcnn_jax.errors import DataError, SettingError


def take(action, subject):
    """Its pixels tell its action, its subject and the frame's number."""
    depth = np.ones((20 + action, 6, 8), np.uint16)
    depth[:, 0, 0], depth[:, 0, 1], depth[:, 0, 2] = action, subject, range(1, len(depth) + 1)
    return read_clip(depth=depth)


@pytest.fixture
def actions():
    examples = [
        Example(f"{a}/{s}", str(a), partial(take, a, s), (str(s),), "train" if s < 4 else "test")
        for a, s in product(range(1, 7), range(1, 5))
    ]
    return Dataset("actions", tuple("123456"), tuple(examples))


@pytest.fixture
def person():
    depth = np.zeros((12, 60, 80), np.uint16)
    depth[:, 15:55, 35:45] = 2800
    depth[:, 20, 40] = 2500 + np.arange(12)
    return read_clip(depth=depth)


def test_a_joined_clip_is_four_whole_takes_of_its_subject_cut_where_it_says(actions):
    joined = joined_dataset(actions, num_classes=5, clips_per_subject=2)

    assert len({example.id for example in joined}) == 5 * 4 * 2
    assert len({example.boundaries for example in joined}) > 30
    for example in joined:
        pieces = np.split(example.read().depth[:, 0, :3], example.boundaries)
        assert example.split == ("test" if example.subjects == ("4",) else "train")
        assert len(set(example.label.split(" > "))) == 4
        for action, piece in zip(example.label.split(" > "), pieces, strict=True):
            assert (piece[:, :2] == [int(action), int(example.subjects[0])]).all()
            assert piece[0, 2] <= 2 and piece[-1, 2] >= 20 + int(action) - 1
            assert 0.07 < len(piece) / sum(map(len, pieces)) < 0.58


def test_joining_depends_on_the_seed_but_not_on_who_else_is_present(actions):
    joined = joined_dataset(actions)

    assert joined_dataset(actions.side("train")) == joined.side("train")
    assert joined_dataset(actions, seed=1).classes != joined.classes


def test_a_subject_who_lacks_an_action_has_no_clip_of_its_sequences(actions):
    joined = joined_dataset(actions.subset(e for e in actions if e.id != "2/1"))
    labels = {example.label for example in joined if example.subjects == ("1",)}
    assert labels == {label for label in joined.classes if "2" not in label} != set(joined.classes)


def test_joining_refuses_what_it_cannot_do(actions):
    with pytest.raises(DataError, match="needs subjects"):
        joined_dataset(actions.subset(replace(example, subjects=()) for example in actions))
    with pytest.raises(SettingError, match="at most 360"):
        joined_dataset(actions, num_classes=361)


def test_rescaling_shifting_and_retiming(person):
    assert np.array_equal(rescale_depth(person, 8).depth, person.depth * 8)
    assert rescale_depth(person, 100).depth.max() == 280_000
    moved = shift(person, right=0.1, down=-0.1).depth
    assert np.array_equal(moved, np.roll(person.depth, (-6, 8), axis=(1, 2)))
    assert not shift(person, down=0.1).depth[:, :21].any()
    assert np.array_equal(change_speed(person, 2).depth, person.depth[::2])
    assert np.array_equal(change_speed(person, 0.5).depth, person.depth.repeat(2, axis=0))


@pytest.mark.parametrize("unit", [1, 8])
def test_clutter_is_a_still_room_behind_the_person_with_flickering_faults(person, unit):
    clip = rescale_depth(person, unit)
    depth = np.ma.masked_equal(clutter(clip).depth, 0) / unit
    body = person.depth > 0

    assert 0.03 < depth.mask.mean() < 0.07 and not depth.mask.all(axis=0).any()
    assert 5 < (depth - person.depth)[body].std() < 20
    assert depth[:, :10].min() > 2800 + 200 and depth.max() < 2800 + 2200
    assert depth[:, -1].mean() < 2800  # the floor in front of the feet
    assert depth.std(axis=0).max() < 80
    assert np.array_equal(clutter(clip).depth, clutter(clip).depth)


def test_rooms_vary_by_clip_and_by_seed(person):
    clips = clutter(person), clutter(person, seed=1), clutter(shift(person, right=0.1))
    rooms = [np.median(clip.depth[:, :45, :30], axis=0) for clip in clips]
    assert all(np.abs(room - rooms[0]).mean() > 50 for room in rooms[1:])


def test_subject_folds_replace_the_split_and_keep_subjects_whole(actions):
    folds = subject_folds(actions, 2)

    assert Counter((e.fold, e.split) for e in folds) == {(1, None): 12, (2, None): 12}
    assert len({(example.subjects, example.fold) for example in folds}) == 4
    with pytest.raises(DataError, match="there are 4"):
        subject_folds(actions, 5)


def test_only_an_undivided_dataset_is_given_folds(actions):
    assert with_test_side(actions) == actions
    assert with_test_side(actions.side("train")).folds == (1, 2, 3)


def test_training_folds_fall_back_on_the_datasets_own_when_everyone_acts_together(actions):
    linked = actions.subset(replace(e, subjects=("a", "b")) for e in subject_folds(actions, 4))
    assert training_folds(linked, held_out=2).folds == (1, 3, 4)
