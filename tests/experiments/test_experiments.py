"""What the experiments train and report, with a stand-in for training and scoring."""

import json
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

import lcnn_jax
from experiments import ablation, boundaries, cad120, merged, ut_interaction, utd_mhad
from experiments.harness import record, report
from experiments.harness.plan import Recipe
from experiments.harness.summary import Summary
from experiments.studies import published, reproduction
from lcnn_jax import Dataset, Example, read_clip
from lcnn_jax.errors import RunError
from lcnn_jax.metrics.evaluation import Evaluation, Outcome
from lcnn_jax.runs.folder import RunFolder


def dataset(name="clips", classes="abcd", *, folds=False, subjects=4, shade=9, generated=False):
    def read():
        return read_clip(np.full((4, 6, 8, 3), shade, np.uint8), np.ones((4, 6, 8), np.uint16))

    examples = [
        Example(
            f"{label}/{subject}",
            label,
            read,
            (str(subject),),
            **({"fold": subject} if folds else {"split": "train" if subject % 2 else "test"}),
        )
        for subject, label in product(range(1, subjects + 1), classes)
    ]
    return Dataset(name, tuple(classes), tuple(examples), generated)


class Lab:
    """Notes each call. A model gets the first `right(call)` test clips right."""

    def __init__(self, folder, capsys):
        self.out, self.capsys = folder / "out", capsys
        self.data, self.trained, self.figures = dataset(), {}, {}
        self.right = lambda call: 99
        self.while_training = lambda call: None

    def train(self, data, out, *, fold, **keywords):
        out.mkdir(parents=True, exist_ok=True)
        (out / "run.json").touch()
        call = SimpleNamespace(name=out.name, data=data, fold=fold, predict=list, **keywords)
        call.history = [{"epoch": 1, "loss": 1.0, "accuracy": 0.5, "monitored_accuracy": 0.5}]
        self.while_training(call)
        assert out.name not in self.trained
        self.trained[out.name] = call
        return call

    def evaluate(self, call, clips, fold):
        outcomes = []
        for index, e in enumerate(clips):
            wrong = clips.classes[clips.classes.index(e.label) - 1]
            cuts = (29, 58, 87) if getattr(call, "equal_segments", False) else e.boundaries
            answer = e.label if index < self.right(call) else wrong
            outcomes.append(Outcome(e.id, e.label, answer, (0, *cuts, 116), e.boundaries))
        return Evaluation(clips.classes, tuple(outcomes), clips.generated)

    def run(self, module, *arguments):
        status = module.main([*map(str, arguments), "--out", str(self.out)])
        assert status == 0, self.capsys.readouterr().err
        self.report = (self.out / "report.md").read_text(encoding="utf-8")
        return json.loads((self.out / "results.json").read_bytes())

    def refusal(self, module, *arguments):
        assert module.main([*map(str, arguments), "--out", str(self.out)]) == 1
        return self.capsys.readouterr().err

    def row(self, first):
        rows = [
            [cell.strip() for cell in line.split("|")[1:-1]] for line in self.report.split("\n")
        ]
        return next(row[1:] for row in rows if row[:1] == [first])

    def files(self):
        return {path: path.read_bytes() for path in self.out.rglob("*.*") if path.name != ".lock"}


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    lab = Lab(tmp_path, capsys)
    monkeypatch.setattr(lcnn_jax, "train", lab.train)
    monkeypatch.setattr(lcnn_jax, "evaluate", lab.evaluate)
    monkeypatch.setattr(lcnn_jax, "load", lambda run: lab.trained[run.name])
    monkeypatch.setattr(RunFolder, "description", lambda run: None)
    monkeypatch.setattr(report, "save_figure", lambda f, path: lab.figures.update({path.stem: f}))
    for method in ("of", "built"):
        monkeypatch.setattr(Recipe, method, lambda *_, **__: Recipe(lambda: lab.data))
    return lab


def test_folds_are_pooled_and_set_beside_the_papers_figures(lab):
    lab.data = dataset("cad120", ("having-meal", "taking-food"), folds=True)
    lab.right = lambda call: 1 if call.fold == 4 else 2

    results = lab.run(cad120)

    assert (results["accuracy"], results["count"]) == (7 / 8, 8)
    assert results["confusion"] == [[4, 0], [1, 3]]
    assert [fold["accuracy"] for fold in results["folds"]] == [1, 1, 1, 0.5]
    assert results["over_folds"]["accuracy"]["deviation"] == 0.25
    assert lab.row("taking-food") == ["75.0%", "91.7%"]
    assert lab.row("Mean over classes") == ["87.5%", "90.1%"]
    assert "74.7%" in lab.report
    for call in lab.trained.values():
        assert (call.preset, call.monitor) == ("paper", lab.data.side("test", call.fold))


def test_a_synthetic_run_is_marked_everywhere_and_monitors_its_validation_side(lab, monkeypatch):
    def generate(num_subjects, takes):
        return dataset("merged/50", subjects=num_subjects, generated=True)

    monkeypatch.setattr(reproduction, "generate_dataset", generate)
    results = lab.run(merged, "--synthetic")

    assert results["generated"] and results["paper"] is None and "paper's" not in lab.report
    assert report.GENERATED in lab.report and "37.3" not in lab.report
    assert [f.get_suptitle() for f in lab.figures.values()] == [report.GENERATED] * 2
    (call,) = lab.trained.values()
    assert {example.split for example in call.monitor} == {"validation"}
    assert "reads no files" in lab.refusal(merged, "--synthetic", "--source", "files")


def test_the_papers_class_figures_average_to_its_means():
    for name in ("cad120", "oa/oa1", "oa/oa2"):
        paper = published.published_for(dataset(name))
        assert np.mean(list(paper.classes.values())) == pytest.approx(paper.mean, abs=0.06)


def test_class_names_stay_text_in_the_report(lab):
    lab.data = dataset(classes=("<b>|*x*", "_[a](b)\n# c_d"))
    lab.run(cad120)
    assert r"| \<b\>\|\*x\* " in lab.report and r"| \_\[a\](b) \# c_d " in lab.report


def test_an_interrupted_experiment_resumes_and_adds_up_its_time(lab, monkeypatch):
    lab.data = dataset(folds=True)
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(record, "time", clock)

    def take_a_minute(call):
        clock.now += 60
        if clock.now == 180:
            raise KeyboardInterrupt

    lab.while_training = take_a_minute
    assert cad120.main(["--out", str(lab.out)]) == 130
    assert len(lab.trained) == 2 and not (lab.out / "results.json").exists()
    clock.now += 1000
    assert lab.run(cad120)["training_seconds"] == 300
    assert lab.run(cad120)["training_seconds"] == 300


def test_a_diverging_run_is_named_after_the_others_have_finished(lab):
    def diverge(call):
        if call.fold == 2:
            raise RunError("not finite")

    lab.data, lab.while_training = dataset(folds=True), diverge
    assert "paper-seed0-fold2: not finite" in lab.refusal(cad120)
    assert [call.fold for call in lab.trained.values()] == [1, 3, 4]


def test_a_different_command_leaves_the_folder_unchanged(lab):
    lab.run(cad120, "--epochs", 3)
    before = lab.files()

    assert "epochs was 3, and is now 4" in lab.refusal(cad120, "--epochs", 4)
    assert "no run paper-seed0" in lab.refusal(cad120, "--epochs", 3, "--seed", 1)
    assert "experiment was cad120" in lab.refusal(merged, "--epochs", 3)
    lab.data = dataset(shade=10)
    assert "different clips" in lab.refusal(cad120, "--epochs", 3)
    assert lab.files() == before


def test_a_folder_of_other_files_is_refused(lab):
    lab.out.mkdir()
    (lab.out / "report.md").write_text("mine")
    assert "is not an experiment" in lab.refusal(cad120)
    assert list(lab.files().values()) == [b"mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--study parts --max-parts 40", "30 parts need at least 31 anchors"),
        ("--study classifier --loss svm", "varies --loss"),
        ("--study channels --jobs 0", "jobs must be"),
        ("--study channels --seed 1 --seeds 2", "not both"),
    ],
)
def test_impossible_flags_are_refused_before_anything_is_written(lab, arguments, message):
    assert message in lab.refusal(ablation, "clips", "--segment-lengths", 1, 2, *arguments.split())
    assert not lab.out.exists()


def test_the_classifier_grid_grows_by_pretraining_without_repeating_runs(lab, tmp_path):
    lab.data = dataset("cad120")
    lab.right = lambda call: 2 * call.seed + 2
    command = ("cad120", "--study", "classifier", "--seeds", 0, 1, 2)
    lab.run(ablation, *command)
    results = lab.run(ablation, *command, "--init", tmp_path)

    grid = product(("softmax", "svm", "radius_margin"), (True, False), (None, tmp_path), range(3))
    assert {(c.loss, c.equal_segments, c.init, c.seed) for c in lab.trained.values()} == set(grid)
    assert len(results["rows"]) == 12
    figures = ["50.0% ± 25.0", "25.0, 50.0, 75.0", "50.0% ± 25.0"]
    assert lab.row("svm") == ["equal", "without", *figures, "57.5%"]
    assert all(bool(c.monitor) == (c.loss == "radius_margin") for c in lab.trained.values())
    assert len(lab.figures["curves"].axes[2].lines) == 4


def test_the_objective_study_varies_one_thing_and_trains_the_default_once(lab):
    rows = lab.run(ablation, "clips", "--study", "objective")["rows"]

    varied = ("equal_segments", "objective", "loss")
    changes = [{k: v for k, v in vars(c).items() if k in varied} for c in lab.trained.values()]
    assert changes == [
        {"equal_segments": True},
        {},
        {"objective": "per_class"},
        {"loss": "softmax"},
        {"loss": "svm"},
    ]
    assert len(rows) == 6 and rows[1]["variant"] == rows[5]["variant"]


def test_the_channels_study(lab):
    lab.run(ablation, "clips", "--study", "channels")
    assert [c.channels for c in lab.trained.values()] == [("grey",), ("depth",), ("grey", "depth")]


@pytest.mark.parametrize(("folds", "chosen"), [(False, [2]), (True, [3, 2, 2, 2])])
def test_parts_are_chosen_without_the_test_side_and_only_the_choice_is_tested(lab, folds, chosen):
    def right(call):
        best = 2 if "1" in {e.subjects[0] for e in call.data} else 3
        return 3 if call.num_parts >= best else 1

    lab.data, lab.right = dataset(folds=folds), right
    command = ("clips", "--study", "parts", "--max-parts", 3, "--preset", "lite")
    results = lab.run(ablation, *command)

    assert [choice["num_parts"] for choice in results["chosen"]] == chosen
    refits = [call for call in lab.trained.values() if "validation" not in call.name]
    assert [c.num_parts for c in sorted(refits, key=lambda c: c.fold or 0)] == chosen
    assert all(call.data == lab.data for call in refits)
    for refit in refits:
        training = {example.id for example in lab.data.side("train", refit.fold)}
        inner = [c for c in lab.trained.values() if f"validation{refit.fold or ''}-" in c.name]
        assert len(inner) == 3 * len(training) // 4
        assert all({example.id for example in call.data} == training for call in inner)
    assert results["test"]["count"] == (16 if folds else 8)
    assert lab.run(ablation, *command) == results


def test_presets_are_compared_in_one_table(lab):
    lab.data = dataset(folds=True)
    lab.right = lambda call: 4 if call.preset == "lite" else 1 + call.seed

    results = lab.run(ut_interaction, "--presets", "paper", "lite", "--seeds", 0, 1)["presets"]

    assert results["paper"]["accuracy"]["values"] == [0.25, 0.5]
    assert lab.row("lite")[:2] == ["100.0% ± 0.0", "100.0, 100.0"]
    assert results["lite"]["hardware"][0] in lab.report
    assert not any(call.monitor for call in lab.trained.values())


def test_robustness_reuses_the_models_and_retrains_only_on_clutter(lab):
    lab.right = lambda call: 6 if "cluttered" in call.data.name else 8
    command = ("--presets", "lite", "--seeds", 0)
    lab.run(utd_mhad, *command)
    results = lab.run(utd_mhad, *command, "--robustness")

    assert list(lab.trained) == ["lite-seed0", "lite-cluttered-seed0"]
    assert [row["change"] for row in results["robustness"]["lite"].values()] == [0] * 9 + [-0.25]
    assert lab.row("Background, holes and noise (retrained)") == ["75.0% (-25.0)"]


def test_boundaries_are_measured_on_joined_actions(lab):
    results = lab.run(boundaries, "clips", "--num-classes", 3, "--clips-per-subject", 2)

    equal = results["equal"]["boundary_error"]
    assert results["latent"]["boundary_error"]["paired"]["values"] == [0, 0, 0]
    assert equal["paired"] == equal["paired_equal_cuts"] and equal["paired"]["mean"] > 0.02
    assert (lab.row("latent")[-1], lab.row("equal")[-1]) == ("0.00", "1.00")
    assert results["latent"]["count"] == 3 * 2 * 2 and not results["generated"]


def test_a_run_that_stopped_early_keeps_its_last_figures_in_the_mean_curve():
    short, long = [{"epoch": 1, "loss": 4}], [{"epoch": 1, "loss": 2}, {"epoch": 2, "loss": 0}]
    runs = {(0, 1): record.Record(history=short), (0, 2): record.Record(history=long)}
    assert Summary(runs).mean_history == [{"epoch": 1, "loss": 3}, {"epoch": 2, "loss": 2}]
