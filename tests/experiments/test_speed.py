"""The speed benchmark compares like with like. No test here looks at a duration."""

import json
import os
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

from experiments import speed
from experiments.benchmark.errors import BenchmarkError
from lcnn_jax.encoders.lite import LiteNetwork
from tests.helpers.model_cases import SMALL

pytest.importorskip("torch", reason="install the `benchmark` extra")

from experiments.benchmark import (
    auto_cases,
    cases,
    groups,
    measure,
    paper_work,
    peer_programs,
)
from experiments.benchmark.contenders import TOLERANCE, Entry, TorchContender
from experiments.benchmark.lite_peer import LitePeer
from experiments.benchmark.networks import LITE, PAPER
from experiments.benchmark.paper_peer import PaperPeer
from experiments.benchmark.programs import random_params

CONFIG = replace(SMALL, dropout=0.0)
SMALL_PAPER = replace(PAPER, config=CONFIG)
SMALL_LITE = LITE.changed(
    num_classes=3,
    subnetwork=LiteNetwork(widths=(4, 5), profile_widths=(3,), size=8, dilations=(2,)),
    frame_size=(11, 8),
    num_parts=2,
    num_anchors=7,
    segment_lengths=(1, 4),
    frames_per_part=6,
    feature_size=7,
)


def with_peer(case, peer):
    return replace(case, entries=[Entry("peer", peer, case.entries[0].contender)])


def test_every_peer_agrees_with_our_search():
    case = cases.search_case(SMALL_PAPER, 1)
    assert len(case.entries) == 3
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


def test_the_lite_peer_agrees_with_our_search():
    assert max(each.error for each in measure.check(cases.search_case(SMALL_LITE, 2))) < 1e-5


def test_a_lite_peer_with_other_batch_statistics_is_refused():
    config = SMALL_LITE.config
    params = jax.tree.map(np.copy, random_params(config))
    params["batch_stats"]["subnetwork"]["top_conv0"]["BatchNorm_0"]["var"] *= 2
    peer = TorchContender(peer_programs.search(LitePeer(params, config), config, 1))

    with pytest.raises(BenchmarkError, match="Refusing to time lite search"):
        measure.check(with_peer(cases.search_case(SMALL_LITE, 2), peer))


def test_the_lite_peers_training_step_agrees_unless_it_skips_the_encoders_update():
    network = SMALL_LITE.changed(channels=("grey",))
    config = network.config
    frozen = LitePeer(random_params(config), config, training=True)
    frozen.encoder.requires_grad_(False)
    peer = TorchContender(peer_programs.training_step(frozen, config, network.settings))
    case = cases.training_case(network, 3)
    # Entries are checked in order, so the error names the last only if the others agree.
    entries = [*case.entries, Entry("frozen", peer, case.entries[0].contender)]

    with pytest.raises(BenchmarkError, match=r"lite training step.* 'frozen'"):
        measure.check(replace(case, entries=entries))


def test_a_peer_that_cannot_be_compiled_runs_uncompiled_and_says_why(monkeypatch):
    def without_a_compiler(*_, **__):
        def fail(*_):
            raise RuntimeError("no C++ compiler")

        return fail

    monkeypatch.setattr("torch.compile", without_a_compiler)

    ours, peer = measure.measure(cases.search_case(SMALL_LITE, 2, try_compile=True), seconds=0)

    assert (ours.compile_failure, peer.compiled) == (None, False)
    assert "no C++ compiler" in peer.compile_failure


def test_every_group_can_be_chosen():
    assert speed.GROUPS.keys() == groups.CASES.keys() | groups.FINDINGS.keys()


def test_the_papers_search_is_counted_as_92_frames_and_242_windows():
    first, second = 92 * 54 * 72 * (3 * 7 * 9 * 2) * 7, 242 * 12 * 18 * (3 * 7 * 7) * 35
    counted = paper_work.search_work(PAPER.config, clips=2) / 2
    assert counted == pytest.approx(first + second, rel=0.01)


def test_the_command_prints_its_table_and_writes_the_same_rows_as_json(
    monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(groups, "AUTO", replace(auto_cases.AUTO, num_classes=4, feature_size=8))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    file = tmp_path / "new" / "speed.json"

    speed.main(["--only", "classes", "--batches", "1", "--seconds", "0", "--json", str(file)])

    figures, table = json.loads(file.read_text()), capsys.readouterr().out
    (case,) = figures["cases"]
    few, many = case["rows"]
    assert (few["name"], many["name"]) == ("lcnn-jax, 4 classes", "lcnn-jax, 40 classes")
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


def test_the_peers_of_auto_agree_unless_their_loss_is_another(monkeypatch):
    config = replace(auto_cases.AUTO, num_classes=3, feature_size=8, training_steps=20, num_parts=2)
    for case in (auto_cases.encoding_case(3), auto_cases.decoding_case(config, 2)):
        assert max(each.error for each in measure.check(case)) < 10 * TOLERANCE
    assert (
        max(each.error for each in measure.check(auto_cases.training_case(config, 3))) < TOLERANCE
    )
    monkeypatch.setattr("lcnn_jax.model.chain.head._SMOOTHING", 0.29)
    with pytest.raises(BenchmarkError, match="Refusing to time auto training step"):
        measure.check(auto_cases.training_case(config, 2))
