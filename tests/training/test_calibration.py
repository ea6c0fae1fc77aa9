"""What `train` learns from held-out folds of generated gestures, and the outputs that show it."""

import csv
import json
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.training import calibrate
from tests.helpers import toy_joints
from tests.helpers.page import Page
from tests.helpers.toy_joints import clip, gesture

SMALL = toy_joints.SMALL | {"epochs": 60, "calibration_folds": 3}
TAUGHT = toy_joints.dataset(train=range(9), test=range(9, 15))
DATA = TAUGHT.subset(replace(e, label="down") if e.id == "out-up4" else e for e in TAUGHT)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    epochs = []
    folder = tmp_path_factory.mktemp("calibrated") / "run"
    assert lcnn_jax.train(DATA, folder, after_epoch=epochs.append, **SMALL).history == epochs
    return folder


@pytest.fixture(scope="module")
def model(run):
    return lcnn_jax.load(run)


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_wrong_label_is_the_suspect(run, model):
    calibration = model.calibration
    assert (calibration.folds, calibration.by_subject) == (3, True)
    assert calibration.accuracy == pytest.approx(26 / 27)
    assert calibration.answers[0][:3] == ("out-up4", "down", "out-up")
    assert calibration.suspects == calibration.answers[:1]
    assert [row["suspect"] for row in table(run / "held-out.csv")] == ["TRUE"] + ["FALSE"] * 26


def test_what_was_not_taught_is_unknown(model):
    taught = model.predict(each.read() for each in DATA.side("test"))
    assert sum(each.known for each in taught) >= 14
    for each in taught:
        assert sum(each.probabilities.values()) == pytest.approx(1)
        assert each.probability == max(each.probabilities.values())
    random = np.random.default_rng(0)
    changes = (
        lambda joints: joints[:1] + random.normal(0, 0.004, joints.shape),
        lambda joints: random.normal(size=joints.shape),
        lambda joints: joints[:, ::-1],
    )
    assert [e.known for e in model.predict(clip("down", 9, each) for each in changes)] == [
        False
    ] * 3


def test_an_interrupted_calibration_keeps_its_folds(run, model, tmp_path, monkeypatch):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "calibration.npz").unlink()
    learn, learnt, stops = calibrate._epochs_without, [], [1]

    def learn_or_stop(fold, *arguments):
        learnt.append(fold)
        if fold in stops:
            raise KeyboardInterrupt
        return learn(fold, *arguments)

    monkeypatch.setattr(calibrate, "_epochs_without", learn_or_stop)
    with pytest.raises(KeyboardInterrupt):
        lcnn_jax.train(DATA, copy, **SMALL)
    (found,) = lcnn_jax.load(copy).predict([clip("down", 9)])
    assert (found.probabilities, found.known) == (None, None)
    del learnt[:], stops[:]
    for _ in range(2):
        again = lcnn_jax.train(DATA, copy, **SMALL)
    assert sorted(learnt) == [1, 2] and not (copy / "fold-answers.npz").exists()
    assert again.predict([clip("down", 9)]) == model.predict([clip("down", 9)])


def test_a_damaged_calibration_is_refused(run, tmp_path):
    path = shutil.copytree(run, tmp_path / "run") / "calibration.npz"
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(lcnn_jax.RunError, match=r"calibration\.npz"):
        lcnn_jax.load(path.parent)


def test_evaluate_counts_untaught_clips_and_the_report_shows_all_this(model, tmp_path):
    odd = lcnn_jax.Example(
        "odd", "<odd>", lambda: clip("down", 9, lambda j: j[:, ::-1]), split="test"
    )
    evaluation = lcnn_jax.evaluate(model, DATA.subset([*DATA, odd]), report=tmp_path / "all.html")
    trust = evaluation.to_dict()["trust"]
    assert (evaluation.count, trust["untaught"], trust["untaught_called_unknown"]) == (18, 1, 1)
    page = Page((tmp_path / "all.html").read_text())
    assert "<odd>" in page.text["header"] and "1 of 1 untaught" in page.text["trust"]
    assert "out-up4" in page.text["suspects"] and page.text["parts"].count("Part 2") == 3

    alone = lcnn_jax.evaluate(model, DATA.subset([odd]), report=tmp_path / "odd.html")
    assert alone.to_dict()["accuracy"] is None and "1 of 1 untaught" in alone.summary()


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "new").mkdir()
    toy_joints.write_table(folder / "=1.csv", gesture("up-out", 20))
    np.save(folder / "2.npy", gesture("down", 21))
    (folder / "2.mp4").write_bytes(b"what the tracker saw")
    return folder


def test_from_files_to_a_spreadsheet_and_a_video(run, model, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    flags = ["--fps", "30", "--json", "--csv", "../all.csv"]
    assert main(["predict", str(run), "=1.csv", "2.npy", *flags]) == 0
    objects, rows = json.loads(capsys.readouterr().out), table(folder.parent / "all.csv")
    assert [(row["file"], row["answer"]) for row in rows] == [
        ("'=1.csv", "up-out"),
        ("2.npy", "down"),
    ]
    for row, found in zip(rows, objects, strict=True):
        ranked = sorted(found["probabilities"], key=found["probabilities"].get)
        assert (row["runner_up"], row["known"]) == (ranked[-2], str(found["known"]).upper())
        assert row["probability"] == f"{found['probabilities'][found['label']]:.2f}"
        part = found["segments"][1]
        assert row["part2_start_seconds"] == f"{part['start_seconds']:.1f}"
        assert int(row["part2_duration_frames"]) == part["end_frame"] - part["start_frame"]
    assert [each.label for each in model.predict(["=1.csv", folder / "2.npy"])] == [
        "up-out",
        "down",
    ]

    assert main(["predict", str(run), "2.npy", "--fps", "25", "--video", "../2.mp4"]) == 0
    with av.open(folder.parent / "2.mp4") as video:
        frames = list(video.decode(video=0))
    assert [each.time for each in frames] == pytest.approx(np.arange(len(gesture("down", 21))) / 25)
    corners = np.array([each.to_ndarray(format="rgb24")[-2, 2] for each in frames], int)
    assert np.count_nonzero(np.abs(np.diff(corners, axis=0)).sum(axis=1) > 99) in (1, 2, 3)


def test_embed_gives_each_clip_and_step(run, model, folder, tmp_path):
    assert (
        main(["embed", str(run), str(folder), "--fps", "30", "--out", str(tmp_path / "a.npz")]) == 0
    )
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert arrays["answers"].tolist() == ["down", "up-out"]
        steps = lcnn_jax.prepare(clip("down", 21), model.config)
        found = lcnn_jax.infer(model.params, steps[None], model.config)
        np.testing.assert_allclose(arrays["clip_features"][0], found.features[0], atol=1e-4)
        own = arrays["step_clips"] == 0
        np.testing.assert_array_equal(arrays["step_inputs"][own], steps[steps[:, 0] > 0, 1:])
        assert arrays["step_features"].shape == (len(own), 32)
        np.testing.assert_allclose(arrays["step_seconds"], arrays["step_frames"] / 30, atol=0.034)
