"""Several CPU devices, and two processes on loopback, give what one device gives."""

import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.errors import SettingError
from lcnn_jax.support.batching import in_chunks
from lcnn_jax.support.sharding import Sharding
from tests.helpers import toy_data

ROOT = Path(__file__).parents[2]
PAPER_FLAGS = [
    *("--preset", "paper", "--epochs", "6", "--batch-size", "4", "--network-rate", "0.01"),
    *("--frame-size", "33", "35", "--num-anchors", "6", "--num-parts", "2"),
    *("--frames-per-part", "5"),
]
FAIL_AFTER_THREE_EPOCHS = """
from lcnn_jax.command.main import main
from tests.helpers import toy_data
with toy_data.saves_failing_after(3, OSError(28, "No space")):
    raise SystemExit(main())
"""


def run(arguments, devices):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=400
    )


def on_two_hosts(arguments_of, program=("-m", "lcnn_jax")):
    with socket.create_server(("127.0.0.1", 0)) as free:
        hosts = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--hosts", 2, "--host"]
    commands = [[*program, "train", *arguments_of(k), *hosts, k] for k in range(2)]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda command: run(command, devices=2), commands))


def assert_same_run(folder, expected):
    ours, theirs = lcnn_jax.load(folder), lcnn_jax.load(expected)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), ours.params, theirs.params
    )
    for name in ("loss", "radius"):
        found, wanted = ([epoch[name] for epoch in each.history] for each in (ours, theirs))
        np.testing.assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.parametrize(
    "check",
    [
        "lite_training",
        "auto_training",
        "auto_inference",
        "own_training",
        "inference",
        "clips_kept_on_the_devices",
    ],
)
def test_four_devices(check):
    result = run(["-m", "tests.training.on_four_devices", check], devices=4)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def paper_run(tmp_path_factory):
    """Plain gradient descent: Adam would magnify the rounding of sums over devices."""
    folder = tmp_path_factory.mktemp("paper")
    lcnn_jax.train(toy_data.write_manifest(folder), folder / "run", **toy_data.PAPER)
    return folder / "run"


def test_a_run_of_one_device_resumes_on_two_hosts(paper_run, tmp_path):
    manifest, folder = toy_data.write_manifest(tmp_path), tmp_path / "run"
    with toy_data.saves_failing_after(2, KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        lcnn_jax.train(manifest, folder, **toy_data.PAPER)
    results = on_two_hosts(lambda _: [manifest, "--out", folder, *PAPER_FLAGS])
    for result in results:
        assert result.returncode == 0, result.stderr
        assert "4 of 4 devices" in result.stderr and "already has 2 epochs" in result.stderr
    assert_same_run(folder, paper_run)


def test_a_run_of_two_hosts_resumes_on_one_device(paper_run, tmp_path):
    manifest, folder = toy_data.write_manifest(tmp_path), tmp_path / "run"
    flags = [manifest, "--out", folder, *PAPER_FLAGS]
    first, second = on_two_hosts(lambda _: flags, program=("-c", FAIL_AFTER_THREE_EPOCHS))
    assert (first.returncode, second.returncode) == (1, 1)
    assert "No space" in first.stderr and "host 0 stopped" in second.stderr
    assert len(lcnn_jax.load(folder).history) == 3
    assert main(["train", *map(str, flags)]) == 0
    assert_same_run(folder, paper_run)


AUTO_ON_TWO_HOSTS = """
import os, sys, jax
from lcnn_jax.command.train import _join_hosts
run, _, coordinator, _, hosts, _, host = sys.argv[2:]
os.environ["LCNN_CACHE_DIR"] = f"{run}-cache{host}"
_join_hosts(coordinator, int(hosts), int(host))
import lcnn_jax
from lcnn_jax.encoders.pose import encoder
from tests.helpers import drawn_people
detect = encoder.detect
def watched(weights, frames):
    (device,) = jax.tree.leaves(weights)[0].devices()
    os.write(1, f"encoded {frames.sum()} {device.id}\\n".encode())
    return detect(weights, frames)
encoder.detect = watched
settings = {"epochs": 4, "batch_size": 4, "feature_size": 8, "calibration_folds": 2}
model = lcnn_jax.train(drawn_people.dataset(), run, channels=("depth",), **settings)
print("temperature", model.calibration.temperature)
"""


def test_two_hosts_share_the_encoding_among_their_devices_and_calibrate_alike(tmp_path):
    results = on_two_hosts(lambda _: [tmp_path / "run"], program=("-c", AUTO_ON_TWO_HOSTS))
    assert [each.returncode for each in results] == [0, 0], results[0].stderr + results[1].stderr
    encoded = [re.findall(r"encoded (\d+) (\d+)", each.stdout) for each in results]
    assert [len(each) for each in encoded] == [6, 6]
    clips, devices = map(set, zip(*encoded[0], *encoded[1], strict=True))
    assert (len(clips), len(devices)) == (12, 4)
    said = f"temperature {lcnn_jax.load(tmp_path / 'run').calibration.temperature}"
    assert all(said in each.stdout for each in results)


def test_a_refusal_on_one_host_stops_both(toy_run, tmp_path):
    manifest = toy_data.write_manifest(tmp_path)
    folder = shutil.copytree(toy_run, tmp_path / "run")
    flags = [manifest, "--out", folder, *toy_data.SMALL_FLAGS]
    first, second = on_two_hosts(lambda host: [*flags, "--seed", host])
    assert (first.returncode, second.returncode) == (1, 1)
    assert "host 1 stopped" in first.stderr
    assert "seed was 0, and is now 1" in second.stderr


@pytest.mark.parametrize(("batch", "used"), [(1, 1), (4, 4), (6, 3), (7, 1), (16, 4)])
def test_as_many_devices_are_used_as_divide_the_batch(batch, used, monkeypatch):
    monkeypatch.setattr("lcnn_jax.support.sharding.Mesh", lambda devices, *_, **__: devices)
    assert len(Sharding.of(batch, [SimpleNamespace(process_index=0)] * 4).mesh) == used


def test_hosts_must_divide_the_batch():
    with pytest.raises(SettingError, match="2 hosts cannot share a batch_size of 3"):
        Sharding.of(3, [SimpleNamespace(process_index=host) for host in range(2)])


def test_the_flags_for_hosts_go_together(capsys):
    assert main(["train", "clips.csv", "--out", "run", "--hosts", "2"]) == 1
    assert "go together" in capsys.readouterr().err


@pytest.mark.parametrize("batch", [0, 1, 4, 5, 11, 67])
def test_chunks_of_any_batch_keep_each_clip_in_its_place(batch):
    clips = np.random.default_rng(batch).normal(size=(batch, 3)).astype(np.float32)
    found = in_chunks(lambda scale, each: scale * each["x"].sum(axis=1), 2, {"x": clips}, 4)
    np.testing.assert_allclose(found, 2 * clips.sum(axis=1), atol=1e-5)
