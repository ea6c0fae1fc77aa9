"""What was stored with an earlier release works as it did. `tests/stored` says how it was made."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
import pytest

import lcnn_jax
from lcnn_jax.data.store.building import build_dataset
from lcnn_jax.encoders import resnet
from lcnn_jax.encoders.lite import LiteNetwork
from lcnn_jax.errors import RunError
from lcnn_jax.preprocessing import active_region, resample
from lcnn_jax.preprocessing import frames as prepare
from lcnn_jax.reading import reduce, shrink
from lcnn_jax.runs import plain_settings, upgrade
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training import presets
from tests.helpers import toy_data
from tests.stored import scenes

LITE = scenes.SMALL | {"frame_size": (16, 16)}


def unpacked(folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format_1.zip", folder)
    return folder


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """To be read only."""
    return unpacked(tmp_path_factory.mktemp("format_1"))


@pytest.fixture
def own(tmp_path):
    return unpacked(tmp_path)


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_bytes())


def built(folder, name="manifest/stored"):
    return lcnn_jax.open_dataset(name, data_dir=folder / "built")


def first_hashes(dataset):
    return [(clip := e.read().as_read_by(1)).content_hash(clip.streams) for e in dataset]


def assert_answers(model, dataset, expected, tolerance=1e-4):
    for found, pinned in zip(model.predict(e.read() for e in dataset), expected, strict=True):
        assert found.scores == pytest.approx(pinned["scores"], abs=tolerance)
        assert (found.label, found.to_dict()["segments"]) == (pinned["label"], pinned["segments"])


@pytest.mark.parametrize("preset", ["paper", "lite", "resnet18"])
def test_a_run_answers_as_it_did_and_knows_its_training_clips(preset, stored, expected):
    model = lcnn_jax.load(stored / preset)
    for dataset in (lcnn_jax.open_dataset(stored / "clips.csv"), built(stored)):
        assert_answers(model, dataset, expected[preset])
        assert [model.has_seen(example.read()) for example in dataset] == [True] * 6 + [False] * 2
    assert np.ptp([each["scores"]["up"] for each in expected[preset]]) > 2e-3  # the clips matter


def test_a_run_says_when_its_version_reads_a_file_wrongly(stored):
    clips = [example.read() for example in lcnn_jax.open_dataset(stored / "clips.csv")]
    warnings = [" ".join(each.warnings) for each in lcnn_jax.load(stored / "lite").predict(clips)]
    for text, cause in zip(warnings, ["mirror", "nanoseconds", "bytes", "aspect"], strict=False):
        assert cause in text
    assert not any("as in its training" in text for text in warnings[4:])


def test_a_build_opens_whole(stored, expected):
    dataset = built(stored)
    assert first_hashes(dataset) == expected["hashes"]
    assert [(e.label, e.subjects, e.split) for e in dataset] == [
        (e.label, e.subjects, e.split) for e in lcnn_jax.open_dataset(stored / "clips.csv")
    ]
    assert first_hashes(built(stored, "sbu")) == expected["sbu_hashes"]


def test_a_new_build_reads_rightly_and_still_serves_a_stored_run(own, expected):
    dataset = build_dataset("manifest/stored", [str(own / "clips.csv")], data_dir=own / "built")
    np.testing.assert_array_equal(dataset.examples[2].read().depth, scenes.room(10, 24, 32, 2)[1])
    assert_answers(lcnn_jax.load(own / "lite"), dataset, expected["lite"])
    assert first_hashes(dataset) == expected["hashes"]
    sbu = build_dataset("sbu", [str(own / "sbu")], data_dir=own / "built")
    assert sbu.examples[0].read().source_frames == 8
    assert first_hashes(sbu) == expected["sbu_hashes"]


@dataclass(frozen=True, kw_only=True)
class LaterSettings(TrainSettings):
    mixup: float = 0.0


class LaterNetwork(LiteNetwork):
    gated: bool = False


def test_an_unfinished_run_resumes_even_after_fields_are_added(own, expected, monkeypatch):
    for module in (presets, upgrade):
        monkeypatch.setattr(module, "TrainSettings", LaterSettings)
    monkeypatch.setitem(presets.RECIPES["lite"].learning, "mixup", 0.2)
    monkeypatch.setitem(plain_settings.BUILT_IN, "lite", LaterNetwork)
    before = lcnn_jax.load(own / "unfinished").history, (own / "unfinished/run.json").read_bytes()
    assert len(before[0]) == 1

    lcnn_jax.train(own / "clips.csv", own / "unfinished", **LITE)
    resumed = lcnn_jax.load(own / "unfinished")
    assert (resumed.history[:1], (own / "unfinished/run.json").read_bytes()) == before
    assert resumed.description.training["mixup"] == 0 and not resumed.config.subnetwork.gated
    assert_answers(resumed, built(own), expected["lite"], tolerance=5e-3)
    with pytest.raises(RunError, match="epochs was 3"):
        lcnn_jax.train(own / "clips.csv", own / "unfinished", **LITE | {"epochs": 4})


def test_a_run_keeps_the_defaults_of_its_day(toy_run, tmp_path, monkeypatch):
    run = shutil.copytree(toy_run, tmp_path / "run")
    monkeypatch.setitem(presets.RECIPES["lite"].learning, "momentum", 0.5)
    assert (
        lcnn_jax.train(toy_data.dataset(), run, **toy_data.SMALL).description.training["momentum"]
        == 0.9
    )
    with pytest.raises(RunError, match="epochs was 6"):
        lcnn_jax.train(
            toy_data.dataset(), run, **{k: v for k, v in toy_data.SMALL.items() if k != "epochs"}
        )


def test_repeating_its_command_teaches_a_run_altered_copies(own, expected, caplog):
    rgb, depth = scenes.room(10, 24, 32, 4)
    copy = lcnn_jax.read_clip(rgb[1:], depth[1:] / 1000)
    assert not lcnn_jax.load(own / "lite").has_seen(copy) and "no fingerprints" in caplog.text
    lcnn_jax.train(own / "clips.csv", own / "lite", **LITE)
    assert lcnn_jax.load(own / "lite").has_seen(copy)
    assert_answers(lcnn_jax.load(own / "lite"), built(own), expected["lite"])


def test_a_stored_run_copied_over_another_answers_as_itself(own):
    unfinished = lcnn_jax.load(own / "unfinished")
    shutil.copytree(own / "unfinished", own / "lite", dirs_exist_ok=True)
    jax.tree.map(
        np.testing.assert_array_equal, lcnn_jax.load(own / "lite").params, unfinished.params
    )


def probes():
    return [lcnn_jax.read_clip(*streams).as_read_by(1) for streams in scenes.probes()]


def assert_prepared_as_pinned(clips, stored):
    with np.load(stored / "prepared.npz") as pinned:
        for preset, changes in scenes.PREPARED.items():
            config = getattr(lcnn_jax.ModelConfig, preset)(2, **changes, preprocessing_version=1)
            videos = [lcnn_jax.prepare(clip, config) for clip in clips]
            np.testing.assert_allclose(videos, pinned[preset], rtol=1e-3, atol=1e-3)


def test_version_1_reads_and_prepares_as_pinned(stored, expected):
    assert [clip.content_hash(clip.streams) for clip in probes()] == expected["probe_hashes"]
    assert_prepared_as_pinned(probes(), stored)


# The first three do not change a result, and the last is version 2's.
NOT_OF_VERSION_1 = ("_PIXELS_IN_CACHE", "_EIGHT_WAYS", "_VALUES", "_CAPTION")
CONSTANTS = [
    (module, name)
    for module in (active_region, prepare, resample)
    for name in vars(module)
    if name.isupper() and name.startswith(("_", "LUMA")) and name not in NOT_OF_VERSION_1
]


def test_changing_any_constant_of_preparing_breaks_the_pins(stored, monkeypatch):
    clips = probes()
    assert len(CONSTANTS) >= 14
    for module, name in CONSTANTS:
        with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Not equal"):
            patch.setattr(module, name, np.float32(getattr(module, name)) * np.float32(0.9))
            assert_prepared_as_pinned(clips, stored)
            pytest.fail(f"no pinned input depends on {name}")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (reduce, "MAX_FRAMES", 117),
        (shrink.shrunken_size, "__defaults__", ((121, 160),)),
        (shrink.shrunken_size, "__defaults__", ((120, 161),)),
    ],
)
def test_changing_any_constant_of_reading_breaks_the_pins(
    owner, name, value, expected, monkeypatch
):
    monkeypatch.setattr(owner, name, value)
    assert [clip.content_hash(clip.streams) for clip in probes()] != expected["probe_hashes"]


def test_changing_the_frozen_networks_input_breaks_the_pins(stored, expected, monkeypatch):
    monkeypatch.setattr(resnet, "_MOTION_GAIN", 1.2)
    model = lcnn_jax.load(stored / "resnet18")
    video = lcnn_jax.prepare(built(stored).examples[4].read(), model.config)
    # Under another name, so that no program compiled with the true gain is reused.
    config = replace(model.config, dropout=0.1)
    scores = lcnn_jax.infer(model.params, video[None], config).scores[0].tolist()
    assert list(expected["resnet18"][4]["scores"].values()) != pytest.approx(scores, abs=1e-4)
