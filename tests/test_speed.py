"""The speed benchmark compares like with like. No test here looks at a duration."""

import json
import os
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

from experiments import speed
from tests.model_cases import SMALL

pytest.importorskip("torch", reason="install the `benchmark` extra")

from experiments.benchmark import cases, groups, measure, paper_work, peer_programs
from experiments.benchmark.contenders import TOLERANCE, Entry, TorchContender
from experiments.benchmark.machine import BenchmarkError
from experiments.benchmark.networks import PAPER
from experiments.benchmark.paper_peer import PaperPeer
from experiments.benchmark.programs import random_params

CONFIG = replace(SMALL, dropout=0.0)
SMALL_PAPER = replace(PAPER, config=CONFIG)


def with_peer(case, peer):
    return replace(case, entries=[Entry("peer", peer, case.entries[0].contender)])


def test_every_peer_agrees_with_our_search():
    case = cases.search_case(SMALL_PAPER, 1)
    assert len(case.entries) == 4
    assert max(agreement.error for agreement in measure.check(case)) < 1e-5


def test_every_peer_agrees_with_our_training_step():
    case = cases.training_case(SMALL_PAPER, 3)
    assert len(case.entries) == 3
    assert max(agreement.error for agreement in measure.check(case)) < TOLERANCE


@pytest.mark.parametrize("change", [0.01, np.nan])
def test_a_peer_with_other_weights_is_refused_before_anything_is_timed(change, monkeypatch):
    weights = jax.tree.map(np.copy, random_params(CONFIG))
    weights["params"]["subnetwork"]["conv1"]["bias"][-1] += change
    peer = TorchContender(peer_programs.search(PaperPeer(weights, CONFIG, "segments"), CONFIG, 1))
    monkeypatch.setattr(measure, "seconds_of", lambda _: pytest.fail("timed a wrong peer"))

    with pytest.raises(BenchmarkError, match=r"Refusing to time .* 'peer'"):
        measure.measure(with_peer(cases.search_case(SMALL_PAPER, 1), peer), seconds=0)


def test_a_peer_that_skips_the_networks_update_is_refused():
    config = replace(CONFIG, num_parts=1)
    network = PaperPeer(random_params(config), config, "segments", True)
    network.parts.requires_grad_(False)
    peer = TorchContender(peer_programs.training_step(network, config, PAPER.settings))

    with pytest.raises(BenchmarkError, match="Refusing to time paper training step"):
        measure.check(with_peer(cases.training_case(replace(PAPER, config=config), 3), peer))


def test_the_papers_search_is_counted_as_92_frames_and_242_windows():
    first, second = 92 * 54 * 72 * (3 * 7 * 9 * 2) * 7, 242 * 12 * 18 * (3 * 7 * 7) * 35
    counted = paper_work.search_work(PAPER.config, clips=2) / 2
    assert counted == pytest.approx(first + second, rel=0.01)


def test_the_command_prints_its_table_and_writes_the_same_rows_as_json(
    monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(groups, "PAPER", SMALL_PAPER)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    file = tmp_path / "new" / "speed.json"

    speed.main(["--only", "classes", "--batches", "1", "--seconds", "0", "--json", str(file)])

    figures, table = json.loads(file.read_text()), capsys.readouterr().out
    (case,) = figures["cases"]
    few, many = case["rows"]
    assert (few["name"], many["name"]) == ("lcnn-jax, 4 classes", "lcnn-jax, 1,000 classes")
    assert many["ratio"] == pytest.approx(many["median_seconds"] / few["median_seconds"])
    assert all(text in table for text in (figures["machine"]["name"], case["title"], many["name"]))


def test_the_peers_peak_memory_counts_what_a_call_frees_again():
    def program(values):
        return {"total": values.repeat(1000).sum()}

    assert TorchContender(program).peak_bytes((jax.numpy.ones(1000),)) == pytest.approx(4e6, 0.01)


def test_without_pytorch_the_command_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SystemExit, match="`benchmark` extra"):
        speed.main([])
