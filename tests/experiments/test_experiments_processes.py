"""The experiments with real training, and their worker processes."""

import json
import os
import subprocess
import sys

import pytest

import lcnn_jax
from experiments.harness.workers import worker_pool
from lcnn_jax.errors import RunError
from tests.builders.trees import cad120_video

TINY = "--frame-size 33 35 --num-anchors 6 --num-parts 2 --frames-per-part 5 --epochs 1"
WITHOUT_A_BACKEND = """
import sys
from jax._src import xla_bridge
from experiments import cad120
status = cad120.main(sys.argv[1:])
assert not xla_bridge.backends_are_initialized()
sys.exit(status)
"""


def test_cad120_is_built_and_trained_in_workers_while_the_parent_starts_no_backend(tmp_path):
    source, builds, out = (tmp_path / name for name in ("source", "builds", "out"))
    for subject in (1, 3, 4, 5):
        for number, activity in enumerate(("having_meal", "taking_food")):
            first = 40 * subject + 20 * number
            cad120_video(source, subject, activity, f"{first:010}", range(first, first + 8))
    places = ["--source", source, "--data-dir", builds, "--out", out]

    command = [sys.executable, "-c", WITHOUT_A_BACKEND, *places, *TINY.split(), "--jobs", "2"]
    finished = subprocess.run(command, capture_output=True, text=True)

    assert finished.returncode == 0, finished.stderr
    results = json.loads((out / "results.json").read_bytes())
    run = lcnn_jax.load(out / "runs" / "paper-seed0-fold2")
    scored = lcnn_jax.evaluate(run, lcnn_jax.open_dataset("cad120", data_dir=builds)).to_dict()
    assert run.description.subjects == ["1", "4", "5"]
    assert results["folds"][1] == {"fold": 2} | scored
    assert results.keys() >= scored.keys() and results["count"] == 8
    assert run.history[-1]["monitored_accuracy"] == scored["accuracy"]
    assert {path.name for path in out.glob("*.png")} == {"confusion.png", "curves.png"}


def test_workers_share_the_accelerator_and_a_death_is_explained():
    with pytest.raises(RunError, match="fewer --jobs"), worker_pool(1) as pool:
        assert pool.submit(os.getenv, "XLA_PYTHON_CLIENT_PREALLOCATE").result() == "false"
        pool.submit(os._exit, 1).result()
