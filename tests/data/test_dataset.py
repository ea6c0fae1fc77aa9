import pytest

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError


def dataset(**columns):
    ((name, values),) = columns.items()
    examples = (Example(str(i), "a", None, **{name: value}) for i, value in enumerate(values))
    return Dataset("toy", ("a",), tuple(examples))


def ids(side):
    return [example.id for example in side]


def test_a_fold_tests_on_its_clips_and_trains_on_the_rest():
    folded = dataset(fold=[1, 2, 1, 3])
    assert ids(folded.side("test", 1)) == ["0", "2"]
    assert ids(folded.side("train", 1)) == ["1", "3"]


def test_an_undivided_dataset_has_no_test_side():
    whole = dataset(split=[None, None])
    assert ids(whole.side("train")) == ["0", "1"]
    assert not whole.side("test")


@pytest.mark.parametrize("fold", [0, 3])
def test_folds_need_a_fold_that_exists(fold):
    with pytest.raises(DataError, match="has folds 1, 2"):
        dataset(fold=[1, 2]).side("train", fold)


def test_a_fold_is_refused_where_there_are_none():
    with pytest.raises(DataError, match="no folds"):
        dataset(split=["train", "test"]).side("train", 1)
