"""One rule for every path that a user gives for a result."""

import os
import shutil

import pytest

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.errors import SettingError
from lcnn_jax.support.outputs import claim_outputs
from tests.helpers import toy_data
from tests.helpers.recordings import write_frames
from tests.helpers.run_folders import contents

COMMANDS = {
    "timeline run --depth frames --window 8 --csv": ".csv",
    "timeline run --depth frames --window 8 --plot": ".png",
    "predict run --depth frames --plot": ".png",
    "evaluate run clips.csv --report": ".html",
    "check clips.csv --sheet": ".png",
    "export run --out": ".jax",
}


@pytest.fixture
def folder(toy_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(toy_run, "run")
    toy_data.write_manifest(tmp_path)
    write_frames(tmp_path / "frames", toy_data.sliding_block("down", 30))
    return tmp_path


@pytest.mark.parametrize(("command", "ending"), COMMANDS.items())
def test_a_file_is_replaced_only_with_force_and_an_input_never(command, ending, folder, capsys):
    mine, link = folder / f"mine{ending}", folder / f"link{ending}"
    mine.write_text("mine")
    source = "frames/3.png" if "frames" in command else "down7.npy" if "csv" in command else None
    link.symlink_to(source or "run/run.json")
    before = contents(folder)
    refusals = {
        mine.name: "replace it with --force",
        f"{link.name} --force": "is an input"
        if source == "down7.npy"
        else "among the clips"
        if source
        else "belongs to the run",
        f"run/checkpoint/new{ending} --force": "belongs to the run",
        f"clips.csv/new{ending} --force": "cannot be written",
    }
    for arguments, cause in refusals.items():
        assert main([*command.split(), *arguments.split()]) == 1
        out, err = capsys.readouterr()
        assert not out and cause in err and contents(folder) == before
    assert main([*command.split(), mine.name, "--force"]) == 0
    assert mine.read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--csv down7.npy", "is an input"),
        ("--csv twin.csv", "is an input"),
        ("--csv run/run.json", "belongs to the run"),
        ("--csv run/metrics.csv", "belongs to the run"),
        ("--csv run/fingerprints.npz", "belongs to the run"),
        ("--csv run", "is a folder"),
        ("--csv a.png --plot ./a.png", "is given for two results"),
        ("--csv a.csv --plot a.doc", "picture format"),
    ],
)
def test_timeline_spares_its_recording_and_its_run(arguments, cause, folder, capsys):
    os.link("down7.npy", "twin.csv")
    before = contents(folder)
    assert main(["timeline", "run", "--depth", "down7.npy", "--force", *arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert not out and cause in err and contents(folder) == before


def test_python_follows_the_same_rule(folder):
    (folder / "mine.html").write_text("mine")
    for function in (lcnn_jax.evaluate, lcnn_jax.cross_validate):
        with pytest.raises(SettingError, match="exists"):
            function("run", "clips.csv", report="mine.html")
    lcnn_jax.evaluate("run", "clips.csv", report="mine.html", force=True)
    assert "<html" in (folder / "mine.html").read_text(encoding="utf-8")


def test_a_run_is_not_put_among_the_clips(folder):
    for label in ("down", "right"):
        write_frames(folder / "classes" / label / "1", toy_data.sliding_block(label, 0))
    with pytest.raises(SettingError, match="among the clips"):
        lcnn_jax.train("classes", "classes/down/run", **toy_data.SMALL)


def test_a_pipe_needs_no_force(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").touch()
    with pytest.raises(SettingError, match="file exists"):
        claim_outputs([tmp_path / "pipe", tmp_path / "file"])
