import json
import shutil
import statistics
from dataclasses import replace

import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.errors import DataError, RunError, SettingError
from lcnn_jax.evaluation import cross_validation
from lcnn_jax.runs.description import hash_arrays
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.runs.plain_settings import plain
from lcnn_jax.runs.seen import SeenClips
from lcnn_jax.training.presets import RECIPES
from tests.helpers import toy_data
from tests.helpers.page import Page

# Each of two folds trains on as many clips as `toy_run`, so nothing is compiled anew.
DATA = toy_data.dataset(train=range(12), test=range(12, 15))


@pytest.fixture
def run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run", ignore=shutil.ignore_patterns("reports"))


@pytest.fixture
def trainings(monkeypatch, toy_run):
    """The calls of `train`, which gives back `toy_run` as if it had seen nothing."""
    calls, model = [], lcnn_jax.load(toy_run)

    def train(data, out, *, fold, **keywords):
        calls.append({"data": data, "out": out, "fold": fold, **keywords})
        return replace(
            model, description=replace(model.description, fold=fold), seen=SeenClips("", {}, dict)
        )

    monkeypatch.setattr(cross_validation, "train", train)
    return calls


def redescribe(run, **changes):
    description = replace(RunFolder(run).description(), **changes)
    (run / "run.json").write_text(description.to_json())


def test_folds_repeat_the_settings_leak_nothing_and_resume(run, monkeypatch, capsys):
    def change(example):
        if example.split == "test":
            return replace(example, read=lambda: pytest.fail("a test clip was read"))
        # Subjects 0 and 1 fall in different folds.
        return replace(example, read=DATA.examples[0].read) if example.id == "down1" else example

    def interrupt(*_):
        raise KeyboardInterrupt

    data = DATA.subset(map(change, DATA))
    monkeypatch.setattr(lcnn_jax, "open_dataset", lambda *_, **__: data)
    command = ["evaluate", str(run), "toy", "--cross-validate", "2", "--json"]
    folds = [RunFolder(run / "cross-validation" / "toy-2-folds" / f"fold{n}") for n in (1, 2)]
    with monkeypatch.context() as patch:
        patch.setattr(cross_validation, "evaluate", interrupt)
        assert main(command) == 130
    assert [fold.exists for fold in folds] == [True, False]
    first_history = folds[0].checkpoint().history  # It has each epoch's duration.
    assert main(command) == 0
    assert folds[0].checkpoint().history == first_history

    result, original = json.loads(capsys.readouterr().out), RunFolder(run).description()
    assert (result["count"], result["training_clips_left_out"]) == (22, 2)
    assert (result["test_clips_set_aside"], result["familiar_subjects"]) == (6, [])
    for fold, figures in zip(folds, result["folds"], strict=True):
        trained = fold.description()
        assert (trained.model, trained.training) == (original.model, original.training)
        assert sorted(map(int, [*trained.subjects, *figures["subject_accuracy"]])) == [*range(12)]
        assert figures.keys() - result.keys() == {"fold"}

    page = Page((run / "reports" / "toy-2-folds.html").read_text(encoding="utf-8"))
    assert "Set aside: the test side's 6 clips" in page.text["header"]
    assert [row[-1] for row in page.rows["folds"][1:]] == ["0, 2, 4, 6, 8, 10", "1, 3, 5, 7, 9, 11"]

    other = data.subset(data.examples[2:])
    with pytest.raises(RunError, match=r"fold1 holds a run of a different command"):
        lcnn_jax.cross_validate(run, other, folds=2)


def test_a_datasets_own_folds_are_pooled_by_clip_unless_a_number_is_given(run, trainings, tmp_path):
    def fold(example):
        label = "down" if example.id in ("right0", "right1") else example.label
        return replace(example, label=label, split=None, fold=1 + (int(example.subjects[0]) > 2))

    data = DATA.subset(map(fold, DATA.examples[:18]))
    result = lcnn_jax.cross_validate(run, data, out=tmp_path / "out", report=tmp_path / "r.html")

    assert [call["out"] for call in trainings] == [tmp_path / "out" / f"fold{n}" for n in (1, 2)]
    assert (result.accuracy, [f.accuracy for f in result.folds.values()]) == (16 / 18, [4 / 6, 1])
    spread = result.to_dict()["over_folds"]["accuracy"]
    expected = (5 / 6, statistics.stdev([4 / 6, 1]))
    assert (spread["mean"], spread["deviation"]) == pytest.approx(expected)
    assert "Fold 1: 66.7% on 6 clips of subjects 0, 1, 2" in result.summary()
    assert "83.3% ± 23.6" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert [f.count for f in lcnn_jax.cross_validate(run, data, folds=3).folds.values()] == [6] * 3


def test_the_test_side_joins_only_on_request(run, trainings):
    assert lcnn_jax.cross_validate(run, DATA).count == 24 and len(trainings) == 4
    result = lcnn_jax.cross_validate(run, DATA, include_test=True)
    assert result.count == 30 and "The test side's 6 clips are in the folds" in result.summary()
    assert trainings[0]["out"] != trainings[4]["out"]


def test_a_class_that_a_fold_could_not_learn_is_refused_before_training(run, trainings):
    rare = toy_data.example("up", 1, split="train", subjects=("1",))
    with pytest.raises(DataError, match="toy: fold 1 has every clip of 'up'"):
        lcnn_jax.cross_validate(run, DATA.subset([*DATA, rare]), folds=2)
    assert not trainings


def test_a_run_needs_the_start_that_it_had(toy_run, tmp_path, trainings):
    tuned, unseen = tmp_path / "tuned", toy_data.dataset(train=range(6, 12), test=())
    lcnn_jax.train(unseen, tuned, init=toy_run, **toy_data.SMALL)

    with pytest.raises(SettingError, match=r"tuned started from another run's .* the same --init"):
        lcnn_jax.cross_validate(tuned, unseen, folds=2)
    with pytest.raises(SettingError, match="tuned started from other weights"):
        lcnn_jax.cross_validate(tuned, unseen, folds=2, init=tuned)
    with pytest.raises(SettingError, match="was trained without --init"):
        lcnn_jax.cross_validate(toy_run, unseen, folds=2, init=tuned)
    with pytest.raises(DataError, match="--init was trained on every clip of fold 1"):
        lcnn_jax.cross_validate(tuned, toy_data.dataset(), folds=2, init=toy_run)
    assert not trainings
    lcnn_jax.cross_validate(tuned, unseen, folds=2, init=toy_run)
    assert [call["init"].description for call in trainings] == [
        RunFolder(toy_run).description()
    ] * 2


def test_resnet18_needs_the_weights_that_it_had(run, trainings, monkeypatch):
    recipe = replace(RECIPES["resnet18"], frozen_weights=lambda folder: {"w": np.array(folder)})
    monkeypatch.setitem(RECIPES, "resnet18", recipe)
    model = plain(lcnn_jax.ModelConfig.resnet18(2))
    redescribe(run, preset="resnet18", model=model, init=hash_arrays(np.array("mine")))

    with pytest.raises(SettingError, match="the same --init and --pretrained"):
        lcnn_jax.cross_validate(run, DATA, folds=2, pretrained="others")
    lcnn_jax.cross_validate(run, DATA, folds=2, pretrained="mine")
    assert [(call["preset"], call["pretrained"]) for call in trainings] == [
        ("resnet18", "mine")
    ] * 2


def own_loss(weights, features, scores, labels):
    return scores.mean()


class OwnNetwork(lcnn_jax.SubNetwork):
    size: int = 3


def test_own_code_must_be_passed_again(run, trainings):
    description = RunFolder(run).description()
    own = {"subnetwork": OwnNetwork(), "loss": own_loss}
    redescribe(
        run,
        model=description.model | {"subnetwork": plain(OwnNetwork())},
        training=description.training | {"loss": plain(own_loss)},
    )
    for change, cause in (
        ({"subnetwork": None}, "from Python, with subnetwork=OwnNetwork"),
        ({"subnetwork": OwnNetwork(4)}, "size=3"),
        ({"loss": None}, "own_loss.* pass it as loss="),
        ({"loss": print}, "the loss own_loss, not print"),
    ):
        with pytest.raises(SettingError, match=cause):
            lcnn_jax.cross_validate(run, DATA, folds=2, **own | change)
    lcnn_jax.cross_validate(run, DATA, folds=2, **own)
    assert [{name: call[name] for name in own} for call in trainings] == [own] * 2


def test_a_run_that_cannot_hold_the_folds_names_the_way_out(run):
    (run / "cross-validation").touch()
    with pytest.raises(RunError, match=r"cross-validation.* with --out"):
        lcnn_jax.cross_validate(run, DATA, folds=2)
