"""A clip's scores depend on neither the lossless form it is saved in nor the way it is scored."""

import json
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy.io import loadmat, savemat

import lcnn_jax
from lcnn_jax.command.main import main
from lcnn_jax.data.generated import generate_dataset
from tests.helpers import toy_data
from tests.helpers.recordings import frames_last, write_frames, write_matlab_73, write_video

# Programs compiled for other batch sizes may round differently.
ROUNDING = 1e-5


class Scorers(NamedTuple):
    run: object
    model: object
    artifact: object


def scorers_of(run, file):
    lcnn_jax.export(run, file)
    exported = jax.export.deserialize(file.read_bytes())
    return Scorers(run, lcnn_jax.load(run), jax.jit(exported.call))


@pytest.fixture(scope="module")
def depth_scorers(toy_run, tmp_path_factory):
    return scorers_of(toy_run, tmp_path_factory.mktemp("export") / "model.jax")


@pytest.fixture(scope="module")
def generated_clip():
    return generate_dataset().examples[0].read()


def lossless_forms(frames, folder, matlab=None):
    if matlab is None:
        matlab = folder / "clip.mat"
        savemat(matlab, {"clip": frames_last(frames)})
    np.save(folder / "clip.npy", frames)
    np.savez(folder / "clip.npz", frames)
    return [
        matlab,
        write_matlab_73(folder / "clip73.mat", clip=frames_last(frames)),
        folder / "clip.npy",
        folder / "clip.npz",
        write_frames(folder / "png", frames),
        write_frames(folder / "tiff", frames, "{}.tiff"),
        write_video(folder / "clip.mkv", frames),
        write_video(folder / "clip.avi", frames),
    ]


def assert_same_scores(scorers, stream, frames, paths, capsys):
    run, model, artifact = scorers

    def predict(source):
        return model.predict([lcnn_jax.read_clip(**{stream: source})])[0]

    expected = predict(frames)
    scores = list(expected.scores.values())
    # The comparison can fail: a slightly lossy copy scores differently.
    assert predict(frames // 8 * 8).scores != pytest.approx(expected.scores, abs=ROUNDING)

    for path in paths:
        clip = lcnn_jax.read_clip(**{stream: path})
        assert model.predict([clip])[0].scores == expected.scores, path
        assert main(["predict", str(run), f"--{stream}", str(path), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)[0]["scores"] == expected.scores, path
        exported = artifact(lcnn_jax.prepare(clip, model.config)[None])["scores"][0]
        assert exported.tolist() == pytest.approx(scores, abs=ROUNDING), path

    # Under the wrong label, an outcome's lead is the difference between the two scores.
    (wrong,) = set(model.classes) - {expected.label}
    manifest = paths[-1].with_name("forms.csv")
    manifest.write_text("\n".join([f"{stream},label", *(f"{path},{wrong}" for path in paths)]))
    outcomes = lcnn_jax.evaluate(run, manifest).outcomes
    cuts = (0, *(segment.end_frame for segment in expected.segments))
    assert [(each.predicted, each.cuts) for each in outcomes] == [(expected.label, cuts)] * 8
    assert [each.lead for each in outcomes] == pytest.approx([np.ptp(scores)] * 8, abs=ROUNDING)


def test_a_real_depth_clip(real_data, depth_scorers, tmp_path, capsys):
    original = real_data / "utd-mhad/Depth/a1_s1_t1_depth.mat"
    frames = np.moveaxis(loadmat(original)["d_depth"], -1, 0)
    paths = lossless_forms(frames, tmp_path, original)
    assert_same_scores(depth_scorers, "depth", frames, paths, capsys)


def test_a_generated_depth_clip(generated_clip, depth_scorers, tmp_path, capsys):
    frames = generated_clip.depth[::3]
    assert_same_scores(depth_scorers, "depth", frames, lossless_forms(frames, tmp_path), capsys)


def test_a_generated_colour_clip(generated_clip, tmp_path, capsys):
    def filmed(example):
        grey = (example.read().depth // 16).astype(np.uint8)
        return replace(example, read=lambda: lcnn_jax.read_clip(grey))

    data = toy_data.dataset()
    lcnn_jax.train(data.subset(map(filmed, data)), tmp_path / "run", **toy_data.SMALL)
    scorers = scorers_of(tmp_path / "run", tmp_path / "model.jax")
    frames = generated_clip.rgb[::3]
    assert_same_scores(scorers, "rgb", frames, lossless_forms(frames, tmp_path), capsys)
