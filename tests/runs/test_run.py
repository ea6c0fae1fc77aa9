import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.errors import DataError, RunError
from lcnn_jax.runs.description import hash_arrays
from lcnn_jax.support.files import exclusive
from tests.helpers import toy_data
from tests.helpers.model_cases import MeanFrame
from tests.helpers.run_folders import assert_same_weights, contents, edit_description
from tests.helpers.toy_data import PAPER, SMALL


def test_a_run_records_its_settings_and_every_epoch(toy_run):
    stored = json.loads((toy_run / "run.json").read_text())
    assert stored["classes"] == ["down", "right"]
    assert stored["model"]["channels"] == ["depth"]
    assert stored["training"]["network_rate"] == 0.003
    rows = list(csv.DictReader((toy_run / "metrics.csv").read_text().splitlines()))
    assert [row["epoch"] for row in rows] == list("123456")
    weights = lcnn_jax.load(toy_run).params["params"]["classifier"]["kernel"]
    assert float(rows[-1]["margin"]) == pytest.approx(1 / np.linalg.norm(weights, axis=0).max())
    assert 0 < float(rows[-1]["radius"]) < 16  # the diameter of tanh's cube in 64 dimensions


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), RunError)],
)
def test_an_interrupted_run_resumes_to_the_same_weights(failure, raised, toy_run, tmp_path, caplog):
    with toy_data.saves_failing_after(3, failure), pytest.raises(raised):
        lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)
    before = lcnn_jax.load(tmp_path).history
    assert "unfinished, at epoch 3" in caplog.text

    resumed = lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)
    assert resumed.history[:3] == before  # with their times, so they were not run again
    assert_same_weights(resumed, lcnn_jax.load(toy_run))


def test_repeating_a_finished_run_changes_nothing(toy_run):
    before = contents(toy_run)
    lcnn_jax.train(toy_data.dataset(), toy_run, **SMALL)
    assert contents(toy_run) == before


@pytest.mark.parametrize(
    ("data", "changes", "cause"),
    [
        (toy_data.dataset(), {"seed": 1}, "seed was 0, and is now 1"),
        (toy_data.dataset(), {"epochs": 7}, "epochs was 6"),
        (toy_data.dataset(), {"equal_segments": True}, "equal_segments"),
        (toy_data.dataset(), {"subnetwork": MeanFrame()}, "name was lite"),
        (toy_data.dataset(train=range(1, 7), test=[]), {}, "different clips"),
        (toy_data.dataset(labels=("down", "across")), {}, "different classes"),
    ],
)
def test_a_different_command_leaves_a_run_alone(data, changes, cause, toy_run):
    before = contents(toy_run)
    with pytest.raises(RunError, match=cause):
        lcnn_jax.train(data, toy_run, **(SMALL | changes))
    assert contents(toy_run) == before


def test_a_folder_of_other_files_is_not_trained_into(tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.raises(RunError, match="not a run"):
        lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_commands_cannot_share_a_run(tmp_path):
    with exclusive(tmp_path), pytest.raises(RunError, match="another command"):
        lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)


def test_every_unusable_clip_is_named_and_the_folder_stays_free(tmp_path):
    def missing(name):
        return lcnn_jax.Example(name, "down", lambda: lcnn_jax.read_clip(depth=name), split="train")

    good = toy_data.dataset()
    with pytest.raises(DataError, match=r"(?s)2 problems.*one\.npy.*two\.npy"):
        lcnn_jax.train(
            good.subset([*good, missing("one.npy"), missing("two.npy")]), tmp_path, **SMALL
        )
    assert not contents(tmp_path)


def test_a_stream_is_never_dropped_because_most_clips_lack_it(tmp_path):
    depth = toy_data.sliding_block("down", 20)
    both = replace(
        toy_data.example("down", 20, split="train"),
        read=lambda: lcnn_jax.read_clip((depth // 16).astype(np.uint8), depth),
    )
    with pytest.raises(DataError, match="most clips have only depth"):
        lcnn_jax.train(toy_data.dataset().subset([*toy_data.dataset(), both]), tmp_path, **SMALL)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    changes = {"subnetwork": MeanFrame(), "classifier_rate": 1e12}
    with pytest.raises(RunError, match="stopped being finite"):
        lcnn_jax.train(toy_data.dataset(), tmp_path, **(PAPER | changes))


def test_a_users_network_and_loss_train_and_load(tmp_path):
    def own_loss(weights, features, scores, labels):
        return lcnn_jax.losses.softmax(scores, labels).mean() + 100

    changes = {"subnetwork": MeanFrame(), "loss": own_loss, "epochs": 1}
    model = lcnn_jax.train(toy_data.dataset(), tmp_path, **(PAPER | changes))
    assert 100 < model.history[0]["loss"] < 105
    with pytest.raises(RunError, match=r"subnetwork=MeanFrame\("):
        lcnn_jax.load(tmp_path)
    assert_same_weights(model, lcnn_jax.load(tmp_path, subnetwork=MeanFrame()))
    child = lcnn_jax.train(
        toy_data.dataset(), tmp_path / "child", init=tmp_path, **(PAPER | changes)
    )
    assert child.description.init == hash_arrays(*jax.tree.leaves(model.params))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "run.json").unlink(), "is not a run"),
        (lambda run: (run / "run.json").write_text("{"), "damaged"),
        (lambda run: shutil.rmtree(run / "checkpoint"), "no weights yet"),
        (lambda run: shutil.rmtree(run / "checkpoint" / "6" / "state"), "damaged"),
        (lambda run: edit_description(run, lambda d: d.update(format_version=99)), "upgrade"),
        (lambda run: edit_description(run, lambda d: d["model"].update(num_parts=1)), "edited"),
        (lambda run: edit_description(run, lambda d: d["classes"].reverse()), "edited"),
        (lambda run: edit_description(run, lambda d: d["training"].update(new=1)), "upgrade"),
        (lambda run: edit_description(run, lambda d: d.update(preprocessing_version=9)), "upgrade"),
    ],
)
def test_a_damaged_run_is_named(damage, cause, toy_run, tmp_path):
    copy = shutil.copytree(toy_run, tmp_path / "copy")
    damage(copy)
    with pytest.raises(RunError, match=f"copy.*{cause}"):
        lcnn_jax.load(copy)


def test_no_flipped_bit_of_a_checkpoint_changes_an_answer(toy_run, tmp_path):
    copy = shutil.copytree(toy_run, tmp_path / "copy")
    largest = max((copy / "checkpoint").rglob("*"), key=lambda path: path.stat().st_size)
    whole, caught = largest.read_bytes(), 0
    for at in range(1000, len(whole), len(whole) // 12):
        largest.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        with pytest.raises(RunError, match=r"copy.*damaged") as failure:
            lcnn_jax.load(copy)
        caught += "checksum" in str(failure.value)
    assert caught  # Orbax by itself would have loaded these.


def test_a_run_copied_over_an_older_one_answers_with_its_own_weights(toy_run, tmp_path):
    old, data = shutil.copytree(toy_run, tmp_path / "old"), toy_data.dataset(labels=("a", "down"))
    with toy_data.saves_failing_after(2, KeyboardInterrupt()), pytest.raises(KeyboardInterrupt):
        lcnn_jax.train(data, tmp_path / "new", **SMALL)
    shutil.copytree(tmp_path / "new", old, dirs_exist_ok=True)
    assert_same_weights(lcnn_jax.load(old), lcnn_jax.load(tmp_path / "new"))
    lcnn_jax.train(data, old, **SMALL)
    assert_same_weights(lcnn_jax.load(old), lcnn_jax.train(data, tmp_path / "new", **SMALL))

    shutil.copy(toy_run / "run.json", old)
    with pytest.raises(RunError, match="from another run"):
        lcnn_jax.load(old)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"epoch": 3}, "no setting called epoch; did you mean epochs"),
        ({"epochs": "3"}, "epochs must be a whole number"),
        ({"network_rate": "0.1"}, "network_rate must be above 0"),
        ({"dropout": None}, "dropout must be at least 0"),
        ({"crop": "no"}, "crop must be True or False"),
        ({"augment": "false"}, "augment must be True or False"),
        ({"channels": 3}, "channels must be a tuple"),
        ({"channels": "depth"}, "channels must be a tuple"),
        ({"frame_size": 56}, "frame_size must be two numbers"),
        ({"num_parts": "4"}, "num_parts must be a whole number"),
        ({"subnetwork": MeanFrame}, "must be an instance"),
        ({"preset": "Lite"}, "preset must be one of"),
        ({"fold": "1"}, "fold must be a whole number"),
        ({"init": 3}, "must be a path"),
        ({"data": [1]}, "data must be a path"),
    ],
)
def test_a_mistyped_setting_is_named(keywords, cause, tmp_path):
    with pytest.raises(lcnn_jax.LcnnError, match=cause):
        lcnn_jax.train(**{"data": toy_data.dataset(), "out": tmp_path} | keywords)


def test_a_moved_run_predicts_on_another_number_of_devices(toy_run, tmp_path):
    shutil.copytree(toy_run, tmp_path / "moved")
    np.save(tmp_path / "clip.npy", toy_data.sliding_block("down", 30))
    command = [
        sys.executable,
        "-m",
        "lcnn_jax",
        "predict",
        "moved",
        "--depth",
        "clip.npy",
        "--json",
    ]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment)
    (here,) = lcnn_jax.load(toy_run).predict([lcnn_jax.read_clip(depth=tmp_path / "clip.npy")])
    assert json.loads(output)[0]["scores"] == pytest.approx(here.scores, abs=1e-5)
