import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.drawing.filmstrip import filmstrip, save_figure
from lcnn_jax.runs.prediction import Prediction, Segment
from tests.helpers import toy_data
from tests.helpers.run_folders import assert_same_weights


@pytest.fixture
def lcnn(capsys):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return toy_data.write_manifest(tmp_path_factory.mktemp("clips"))


def test_the_command_trains_as_python_does_from_files_and_from_a_build(
    lcnn, manifest, toy_run, tmp_path
):
    built = ("--data-dir", tmp_path / "built")
    assert "train: 12" in lcnn("build", "manifest/toy", "--source", manifest, *built).out
    for name, data in (("files", [manifest]), ("build", ["manifest/toy", *built])):
        log = lcnn("train", *data, "--out", tmp_path / name, *toy_data.SMALL_FLAGS).err
        assert "radius" in log and "margin" in log
        assert_same_weights(lcnn_jax.load(tmp_path / name), lcnn_jax.load(toy_run))


@pytest.fixture
def run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run", ignore=shutil.ignore_patterns("reports"))


def test_evaluate_writes_json_alone_and_names_its_report_elsewhere(lcnn, manifest, run):
    out, err = lcnn("evaluate", run, manifest, "--json")
    result = json.loads(out)
    assert (result["accuracy"], result["mean_class_accuracy"], result["count"]) == (1, 1, 6)
    assert result["accuracy_interval"] == pytest.approx([0.6097, 1], abs=1e-4)
    assert result["subject_accuracy"] == {"6": 1, "7": 1, "8": 1}
    (report,) = (run / "reports").iterdir()
    assert report.name == "clips-test.html" and str(report) in err


def test_the_report_can_be_moved_or_skipped(lcnn, manifest, run, tmp_path):
    lcnn("evaluate", run, manifest, "--no-report")
    lcnn("evaluate", run, manifest, "--report", tmp_path / "new" / "mine.html")
    assert list(tmp_path.rglob("*.html")) == [tmp_path / "new" / "mine.html"]


def test_figures_survive_a_report_that_cannot_be_written(lcnn, manifest, run):
    (run / "reports").touch()  # Permissions would not stop a test that runs as root.
    (run / "full.html").symlink_to("/dev/full")
    for flags, status in (((), 0), (("--report", run / "full.html"), 1)):
        out, err = lcnn("evaluate", run, manifest, "--json", *flags, status=status)
        assert json.loads(out)["count"] == 6
        assert str(run) in err and "--report FILE" in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--report clips.csv", "clips.csv: the report needs a file whose name ends in .html"),
        ("--init other", "--init goes with --cross-validate"),
        ("--cross-validate --fold 1", "--fold does not go with --cross-validate"),
        ("--cross-validate 0", "folds must be a whole number of at least 2"),
        ("--cross-validate 7", "but there are 6"),
    ],
)
def test_evaluate_refuses_impossible_flags_and_writes_nothing(flags, cause, lcnn, manifest, run):
    before = set(run.iterdir())
    out, err = lcnn("evaluate", run, manifest, *flags.split(), status=1)
    assert not out and cause in err and set(run.iterdir()) == before


def test_predict_keeps_the_order_of_its_input(lcnn, manifest, toy_run):
    found = json.loads(lcnn("predict", toy_run, manifest, "--json").out)
    assert [each["label"] for each in found] == ["down", "right"] * 9
    assert set(found[0]["segments"][0]) == {"start_frame", "end_frame"}


def test_predict_answers_the_rest_and_names_every_bad_file(lcnn, toy_run, tmp_path):
    manifest = toy_data.write_manifest(tmp_path)
    (tmp_path / "down0.npy").unlink()
    (tmp_path / "right3.npy").write_text("junk")
    np.save(tmp_path / "colour.npy", np.ones((5, 20, 20, 3), np.uint8))
    header, *rows = manifest.read_text().splitlines()
    manifest.write_text("\n".join([f"{header},rgb", *rows, ",down,1,test,colour.npy"]))
    out, err = lcnn("predict", toy_run, manifest, "--json", status=1)
    found = json.loads(out)
    assert len(found) == 16 and all(each["id"].startswith(each["label"]) for each in found)
    for cause in (
        "down0.npy: no such file",
        "right3.npy: is damaged",
        "colour.npy: the model needs",
    ):
        assert cause in err


def test_predict_cuts_a_raw_file_and_draws_it(lcnn, toy_run, tmp_path):
    savemat(
        tmp_path / "clip.mat", {"d": np.moveaxis(toy_data.sliding_block("down", 9, 200), 0, -1)}
    )
    arguments = ("--depth", tmp_path / "clip.mat", "--fps", 25, "--plot", tmp_path / "clip.png")
    (found,) = json.loads(lcnn("predict", toy_run, *arguments, "--json").out)
    first, second = found["segments"]
    assert found["label"] == max(found["scores"], key=found["scores"].get) == "down"
    assert (first["start_frame"], second["end_frame"], second["end_seconds"]) == (0, 200, 8)
    assert first["end_frame"] == second["start_frame"] == round(25 * first["end_seconds"])
    assert Image.open(tmp_path / "clip.png").width > 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give either DATA"),
        (["--depth", "absent.mat"], "absent.mat: no such file"),
        (["absent.csv"], "absent.csv is not a file"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(arguments, cause, lcnn, toy_run):
    out, err = lcnn("predict", toy_run, *arguments, "--json", status=1)
    assert not out and cause in err and err.count("\n") == 1


def test_a_class_name_is_drawn_as_text(tmp_path):
    label = r"$\not a formula{$"
    prediction = Prediction(label, {label: 1.0, "b": 0.0}, (Segment(0, 14),))
    save_figure(filmstrip(toy_data.example("down", 0).read(), prediction), tmp_path / "strip.svg")
    assert label in (tmp_path / "strip.svg").read_text()


def test_help_needs_no_array_library():
    script = (
        "import sys; from lcnn_jax.command.main import main\n"
        "try: main(['train', '--help'])\n"
        "finally: assert not {'jax', 'numpy'} & set(sys.modules)"
    )
    assert "--preset" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_the_demo_learns_finds_boundaries_and_says_that_its_clips_are_generated(lcnn, tmp_path):
    output = lcnn("demo", "--out", tmp_path).out
    assert lcnn("demo", "--out", tmp_path).out == output
    accuracy, boundary_error, equal_cuts_error = (
        float(re.search(rf"{words} ([\d.]+)%", output)[1])
        for words in ("Accuracy", "Boundaries are", "equal cuts are")
    )
    assert "generated clips" in output and (tmp_path / "filmstrip.png").exists()
    assert "Generated clips" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert accuracy > 80 and boundary_error < equal_cuts_error
