import csv
import json

import numpy as np
import pytest

import lcnn_jax
from experiments import timeline as experiment
from lcnn_jax.command.main import main
from lcnn_jax.drawing.timeline_chart import timeline_figure
from lcnn_jax.long_recordings.activities import Activity, Timeline
from tests.helpers import toy_data

LABELS = ["right", "down", "right"]


@pytest.fixture
def recording(tmp_path):
    """Clips of 14 frames, each followed by 30 copies of its last."""
    clips = [toy_data.sliding_block(label, seed=20) for label in LABELS]
    held = [np.pad(clip, ((0, 30), (0, 0), (0, 0)), mode="edge") for clip in clips]
    np.save(tmp_path / "day.npy", np.concatenate(held))
    return tmp_path / "day.npy"


def timeline_of(labels, clock=None):
    activities = [
        Activity(label, 10 * row, 10 * row + 5, None, None, 1) for row, label in enumerate(labels)
    ]
    return Timeline("day", tuple(activities), np.zeros(100), clock)


def test_the_command_agrees_with_python_in_every_form(toy_run, recording, tmp_path, capsys):
    table, plot = tmp_path / "new/day.csv", tmp_path / "day.png"
    command = ["timeline", str(toy_run), "--depth", str(recording), "--fps", "10"]
    assert main([*command, "--json", "--csv", str(table), "--plot", str(plot)]) == 0
    found = json.loads(capsys.readouterr().out)

    assert [each["label"] for each in found] == LABELS
    assert [each["start_frame"] for each in found] == [0, 44, 88]
    assert [each["end_seconds"] for each in found] == pytest.approx([1.4, 5.8, 10.2], abs=0.25)
    assert found == [each.to_dict() for each in lcnn_jax.timeline(toy_run, depth=recording, fps=10)]
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = [each | {"depth": recording, "fps": 10.0} for each in found]
        assert list(csv.DictReader(file)) == [{k: str(v) for k, v in e.items()} for e in rows]
    assert plot.read_bytes().startswith(b"\x89PNG")

    assert main(command) == 0
    heading, *lines, first_total, _ = capsys.readouterr().out.splitlines()
    assert heading.endswith("day.npy: 3 activities in 132 frames (13.2 s)")
    assert all(label in line for label, line in zip(LABELS, lines, strict=True))
    seconds = sum(each["end_seconds"] - each["start_seconds"] for each in found[::2])
    assert first_total == f"{LABELS[0]}: 2 in {seconds:.1f} s"


def test_mistakes_are_explained(toy_run, tmp_path, capsys):
    assert main(["timeline", str(toy_run)]) == 1
    assert "--rgb, --depth or --features" in capsys.readouterr().err
    assert main(["timeline", str(toy_run), "--depth", str(tmp_path / "absent.mkv")]) == 1
    assert "absent.mkv: no such file" in capsys.readouterr().err


def test_labels_stay_text_in_a_spreadsheet():
    labels = ["=1+1", "+1", "-x", "@a", "挥手", 'a,"b"\nc']
    text = timeline_of(labels).to_csv()
    assert text.encode().startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(text[1:].splitlines(keepends=True)))
    assert [row["label"] for row in rows] == ["'=1+1", "'+1", "'-x", "'@a", *labels[4:]]
    assert rows[0]["start_seconds"] == ""


@pytest.mark.parametrize("seconds", [None, 5, 400, 200_000])
@pytest.mark.parametrize("labels", [[], ["b", r"$\broken$", "b"]])
def test_the_plot_has_a_row_for_each_label_and_spans_the_recording(labels, seconds):
    figure = timeline_figure(timeline_of(labels, seconds and np.linspace(0, seconds, 101)))
    rows = figure.axes[0]
    assert [text.get_text() for text in rows.get_yticklabels()] == labels[:2]
    assert rows.get_xlim() == (0, seconds or 100)


def test_the_experiment_scores_the_command_on_unseen_clips(toy_run, tmp_path, capsys):
    command = [str(toy_run), str(toy_data.write_manifest(tmp_path)), "--recordings", "1"]
    assert experiment.main([*command, "--split", "train"]) == 1
    assert "was not trained on" in capsys.readouterr().err

    assert experiment.main([*command, "--kinds", "blank", "--subjects", "6", "7"]) == 0
    report = capsys.readouterr().out
    assert "4 clips" in report and "80x72" in report
    cells = [cell.strip() for cell in report.strip().splitlines()[-1].split("|")[1:-1]]
    assert cells[:1] + cells[2:5] == ["blank", "100.0%", "0.0%", "0.0%"]
