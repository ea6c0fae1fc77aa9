"""Interrupted commands lose nothing. `python -m tests.runs.random_kills` kills real ones."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import lcnn_jax
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.errors import DataError, RunError
from lcnn_jax.runs import folder as run_module
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.support.files import write_atomically, write_together
from tests.helpers import toy_data
from tests.helpers.model_cases import MeanFrame
from tests.helpers.run_folders import assert_same_weights, contents
from tests.helpers.toy_data import PAPER, SMALL

# Stops with the second epoch's checkpoint written, but not yet renamed into place.
STALLED_TRAINING = """
import os, sys
import lcnn_jax
from lcnn_jax.training import train
from tests.helpers.model_cases import MeanFrame
from tests.helpers.toy_data import PAPER, dataset

def stall(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("checkpoint/2"):
        print("stalled", flush=True)
        sys.stdin.read()
        os._exit(1)

train.SECONDS_BETWEEN_CHECKPOINTS = 0
sys.addaudithook(stall)
lcnn_jax.train(dataset(), sys.argv[1], subnetwork=MeanFrame(), **PAPER)
"""


@contextmanager
def files_limited_to(size):
    """Makes the system itself refuse longer files, as a full disk would."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def run(toy_run, tmp_path):
    return RunFolder(shutil.copytree(toy_run, tmp_path / "run"))


def one_epoch_later(run):
    checkpoint = run.checkpoint()
    return checkpoint._replace(history=[*checkpoint.history, {}])


def saved_epochs(folder):
    return [path.name for path in (folder / "checkpoint").iterdir()]


def test_a_command_holds_its_run_until_it_is_killed_while_saving(tmp_path):
    run = tmp_path / "run"
    train = partial(lcnn_jax.train, toy_data.dataset(), subnetwork=MeanFrame(), **PAPER)
    command = [sys.executable, "-c", STALLED_TRAINING, run]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as first:
        undisturbed = train(tmp_path / "undisturbed")
        assert first.stdout.readline() == b"stalled\n"
        before = contents(run)
        with pytest.raises(RunError, match="another command is writing"):
            train(run)
        assert contents(run) == before
        first.kill()

    saved = lcnn_jax.load(run, subnetwork=MeanFrame()).history
    resumed = train(run)
    assert resumed.history[:1] == saved  # with its time, so it was not run again
    assert_same_weights(resumed, undisturbed)
    assert saved_epochs(run) == ["6"]


def test_a_kill_while_the_old_checkpoint_is_deleted_does_no_harm(run):
    (run.path / "checkpoint/5/state").mkdir(parents=True)
    run.save(one_epoch_later(run))
    assert saved_epochs(run.path) == ["7"]


def test_a_run_loads_while_its_checkpoint_is_being_replaced(run, monkeypatch):
    later = one_epoch_later(run)

    def lose_the_race(folder, epoch):
        monkeypatch.undo()
        run.save(later)
        raise FileNotFoundError(folder / "6")

    monkeypatch.setattr(run_module, "load_checkpoint", lose_the_race)
    assert len(lcnn_jax.load(run.path).history) == 7


def test_a_full_disk_while_preparing_leaves_the_folder_free(toy_run, tmp_path):
    with files_limited_to(200_000), pytest.raises(RunError, match=r"cannot write to .*too large"):
        lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)
    finished = lcnn_jax.train(toy_data.dataset(), tmp_path, **SMALL)
    assert_same_weights(finished, lcnn_jax.load(toy_run))


# TensorStore's other writes may report back, and leave files, after the first has failed.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_write_that_fails_while_saving_keeps_the_old_checkpoint(run):
    before, later = contents(run.path), one_epoch_later(run)
    short_cause = r"cannot write to \S+: .*File too large.*\. What was saved is intact"
    with pytest.raises(RunError, match=short_cause), run.writing(), files_limited_to(20_000):
        run.save(later)
    assert contents(run.path).items() >= before.items()
    assert len(run.checkpoint().history) == 6


def test_a_full_disk_while_building_keeps_the_old_build(tmp_path):
    manifest, built = toy_data.write_manifest(tmp_path), tmp_path / "built"
    build_dataset("manifest/toy", [str(manifest)], data_dir=built)
    before = contents(built)
    os.utime(tmp_path / "down0.npy", (1, 1))
    with files_limited_to(50_000), pytest.raises(DataError, match=r"cannot be built.*too large"):
        build_dataset("manifest/toy", [str(manifest)], data_dir=built)
    assert contents(built) == before


def test_files_written_together_stay_as_they_were_if_one_does_not_fit(tmp_path):
    write_together({tmp_path / "small": "é", tmp_path / "large": b"old"})
    with files_limited_to(50_000), pytest.raises(OSError, match=r"too large: .*large'"):
        write_together({tmp_path / "small": "new", tmp_path / "large": bytes(60_000)})
    assert contents(tmp_path) == {tmp_path / "small": "é".encode(), tmp_path / "large": b"old"}


def test_a_link_or_a_pipe_is_written_through_and_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "text")
    assert (tmp_path / "file").read_text() == "text"

    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_atomically(tmp_path / "pipe", "text")
        assert pipe.read() == b"text"
