import hashlib
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.io import savemat

import lcnn_jax
from lcnn_jax import ModelConfig
from lcnn_jax.command.main import main
from lcnn_jax.encoders.resnet import ResNet18
from lcnn_jax.errors import SettingError
from lcnn_jax.runs import exporting
from tests.helpers import toy_data
from tests.helpers.model_cases import own_config, random_params, random_videos
from tests.helpers.recordings import frames_last
from tests.helpers.run_folders import contents

GUIDE = Path(__file__).parents[2] / "docs/export.md"
SMALL = {"frame_size": (16, 16), "num_anchors": 5, "num_parts": 2, "feature_size": 8}
# `paper` is the guide's model.
BATCHES = {"lite": (3,), "resnet18": (3,), "own": (1, 3, 37)}

BLOCK_IMPORTS = """
import sys
sys.modules.update(lcnn_jax=None, flax=None)
"""
RUN_EVERY_CASE = """
for case in Path().glob("*.videos.npy"):
    exported = jax.export.deserialize(Path(case.name.split(".")[0] + ".jax").read_bytes())
    outputs = jax.jit(exported.call)(np.load(case))
    assert type(outputs) is dict
    np.savez(case.name.replace("videos.npy", "outputs"), **outputs)
"""


def random_resnet18(config):
    shapes = jax.eval_shape(ResNet18().init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    shapes = jax.eval_shape(
        partial(lcnn_jax.init, config=config), jax.random.key(0), pretrained=shapes
    )
    random = np.random.default_rng(0)

    def draw(path, leaf):
        values = random.random(leaf.shape, np.float32)
        if path[-1].key in ("scale", "var"):
            return values + 0.5
        return (values - 0.5) * np.float32(3 * (leaf.shape[-1] / leaf.size) ** 0.5)

    return jax.tree.map_with_path(draw, shapes)


@pytest.fixture(scope="module")
def models(toy_run):
    paper = lcnn_jax.load(toy_run)
    lite, own = ModelConfig.lite(2, **SMALL), own_config(2)
    resnet18 = ModelConfig.resnet18(2, **SMALL | {"frame_size": (32, 32), "channels": ("depth",)})
    return {
        "paper": paper,
        "lite": replace(paper, config=lite, params=random_params(lite)),
        "resnet18": replace(paper, config=resnet18, params=random_resnet18(resnet18)),
        "own": replace(paper, config=own, params=random_params(own)),
    }


@pytest.fixture(scope="module")
def folder(models, toy_run, tmp_path_factory):
    """Where the guide and every case have run, in one process that lacks lcnn_jax and Flax."""
    folder = tmp_path_factory.mktemp("exports")
    shutil.copytree(toy_run, folder / "runs/kitchen")
    savemat(folder / "new.mat", {"depth": frames_last(toy_data.sliding_block("right", 30))})
    writing, running = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(writing, {})
    for name, batches in BATCHES.items():
        model = models[name]
        lcnn_jax.export(model, folder / f"{name}.jax")
        for batch in batches:
            np.save(folder / f"{name}.{batch}.videos.npy", random_videos(model.config, batch))
    script = BLOCK_IMPORTS + running + RUN_EVERY_CASE
    (folder / "printed.txt").write_bytes(
        subprocess.check_output([sys.executable, "-c", script], cwd=folder)
    )
    return folder


@pytest.mark.parametrize(("name", "batch"), [(n, b) for n in BATCHES for b in BATCHES[n]])
def test_the_artifact_is_infer_without_this_package(name, batch, models, folder):
    model, outputs = models[name], np.load(folder / f"{name}.{batch}.outputs.npz")
    videos = random_videos(model.config, batch)
    each = [lcnn_jax.infer(model.params, video[None], model.config) for video in videos]
    expected = jax.tree.map(lambda *rows: np.concatenate(rows), *each)._asdict()
    assert set(outputs) == set(expected)
    for key, values in expected.items():
        np.testing.assert_allclose(outputs[key], values, atol=1e-4, strict=True)
    assert batch == 1 or np.ptp(outputs["scores"], axis=0).max() > 1e-3  # the clips matter


def test_the_guide_prints_what_predict_finds(models, folder):
    (found,) = models["paper"].predict([lcnn_jax.read_clip(depth=folder / "new.mat")])
    label, shares = (folder / "printed.txt").read_text().split(maxsplit=1)
    cuts = [0, *(segment.end_frame for segment in found.segments)]
    assert label == found.label == "right"
    assert [round(share * cuts[-1]) for share in json.loads(shares)] == cuts


def test_an_accelerators_chunks_take_any_batch():
    def totals(chunk):
        assert chunk.shape == (4, 2)
        return {"total": chunk.sum(axis=1)}

    exported = jax.export.export(jax.jit(partial(exporting._in_chunks, totals, size=4)))(
        jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 2"), jnp.float32)
    )
    for batch in (1, 4, 9):
        rows = np.arange(2 * batch, dtype=np.float32).reshape(batch, 2)
        np.testing.assert_array_equal(exported.call(rows)["total"], rows.sum(axis=1))


def test_the_contract_describes_the_artifact(models, folder):
    contract = json.loads((folder / "lite.jax.json").read_bytes())
    artifact = (folder / "lite.jax").read_bytes()
    assert contract["sha256"] == hashlib.sha256(artifact).hexdigest()
    assert contract["platforms"] == list(jax.export.deserialize(artifact).platforms)
    assert contract["platforms"] == ["cpu", "cuda"]
    assert (contract["format_version"], contract["jax_version"]) == (1, jax.__version__)
    assert contract["classes"] == ["down", "right"]
    assert contract["trained_on_generated_clips"] is False
    assert contract["anchor_shares"] == [0, 0.25, 0.5, 0.75, 1]
    for name, values in np.load(folder / "lite.3.outputs.npz").items():
        stated = contract["outputs"][name]
        assert (stated["shape"], stated["dtype"]) == ([None, *values.shape[1:]], values.dtype)

    depth = toy_data.sliding_block("down", 0)
    red = np.zeros((*depth.shape, 3), np.uint8) + np.uint8([255, 0, 0])
    video = lcnn_jax.prepare(lcnn_jax.read_clip(red, depth), models["lite"].config)
    stated = contract["input"]
    assert (stated["shape"], stated["dtype"]) == ([None, *video.shape], video.dtype)
    assert stated["planes"] == ["red", "green", "blue", "depth"]
    assert [video.min(), video[..., 0].mean()] == pytest.approx(stated["range"])


def test_a_standardised_input_has_no_stated_range():
    stated = lcnn_jax.ModelConfig.paper(2, channels=("depth",)).input.contract()
    assert (stated["planes"], stated["standardised"], stated["range"]) == (["depth"], True, None)


def test_the_command_replaces_an_export_when_forced_even_inside_a_run(models, toy_run, tmp_path):
    run = shutil.copytree(toy_run, tmp_path / "run")
    contract = lcnn_jax.export(models["own"], run / "exports/model.jax")
    assert main(["export", str(run), "--out", str(run / "exports/model.jax"), "--force"]) == 0
    assert json.loads(contract.read_bytes())["input"]["shape"] == [None, 10, 16, 16, 1]
    assert {path.name for path in contract.parent.iterdir()} == {"model.jax", "model.jax.json"}
    assert lcnn_jax.load(run).classes == ("down", "right")


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("model.json", "model.json would not be JSON"),
        ("run/run", "run.json belongs to the run"),
        ("run/metrics.csv", "metrics.csv belongs to the run"),
        ("run/checkpoint/7", "7 belongs to the run"),
        ("run", "run is a folder"),
        ("notes.txt", "notes.txt exists"),
        ("results", "results.json exists"),
        ("notes.txt/model.jax", "model.jax cannot be written"),
    ],
)
def test_no_other_file_is_overwritten(out, cause, models, toy_run, tmp_path):
    shutil.copytree(toy_run, tmp_path / "run")
    for name, text in {"notes.txt": "mine " * 20, "results.json": "[1]"}.items():
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(SettingError, match=cause):
        lcnn_jax.export(models["own"], tmp_path / out)
    assert contents(tmp_path) == before
