"""The package among its neighbours: missing extras, the hub, the network and JAX's cache."""

import os
import socket
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import huggingface_hub
import pytest

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.errors import DataError

ROOT = Path(__file__).parent.parent

WITHOUT_ARRAY_RECORD = """
import sys
sys.modules["array_record"] = None
import lcnn_jax
print(lcnn_jax.open_dataset("sbu").classes)
try:
    lcnn_jax.open_dataset("cad120")
except lcnn_jax.LcnnError as error:
    print(error)
"""

CACHED_COMMAND = """
import jax
from lcnn_jax.support.process import keep_compilations
keep_compilations()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.jit(lambda x: x + 1)(1))
"""


def test_every_statement_of_the_version_agrees():
    stated = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert stated == version("lcnn-jax")
    assert f"\nversion: {stated}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {stated}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_a_folder_named_like_a_builder_needs_no_array_record(tmp_path):
    (tmp_path / "sbu/wave").mkdir(parents=True)
    (tmp_path / "sbu/wave/1.mp4").write_text("not decoded")
    command = [sys.executable, "-c", WITHOUT_ARRAY_RECORD]
    classes, error = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert classes == "('wave',)" and "needs the package array_record" in error


def test_the_hub_is_asked_for_one_revision_and_any_failure_gives_the_advice(monkeypatch):
    def refuse(*_, revision):
        raise RuntimeError(f"a proxy refused {revision}")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(DataError, match=r"refused [0-9a-f]{40}.*--pretrained"):
        lcnn_jax.load_resnet18()


def test_a_coordinator_that_other_hosts_could_not_reach_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(2, 1, 6, "", ("127.0.1.1", 0))])
    hosts = ["--coordinator", "node0:1234", "--hosts", "2", "--host", "0"]
    assert main(["train", "clips.csv", "--out", "run", *hosts]) == 1
    assert "node0 means 127.0.1.1" in capsys.readouterr().err


def test_a_cached_program_that_was_cut_short_is_replaced_without_a_warning(tmp_path):
    environment = os.environ | {"LCNN_CACHE_DIR": str(tmp_path)}
    del environment["JAX_COMPILATION_CACHE_DIR"]
    command = [sys.executable, "-c", CACHED_COMMAND]
    subprocess.run(command, env=environment, check=True)
    (entry,) = tmp_path.rglob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    again = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert again.stdout == "2\n" and "Warning" not in again.stderr and entry.stat().st_size > 20
