import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import lcnn_jax
from lcnn_jax.encoders import resnet
from lcnn_jax.encoders.published_weights import Published
from lcnn_jax.encoders.resnet_weights import RESNET18
from lcnn_jax.errors import DataError, SettingError
from tests.helpers import toy_data


@pytest.fixture(scope="module")
def weights_file():
    try:
        return RESNET18.file(None)
    except DataError:
        pytest.skip("the Hugging Face hub cannot be reached")


def pytorch_stages(weights_file, images):
    """He et al.'s network, straight from the checkpoint's own names."""
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    weights = {name: torch.tensor(value) for name, value in load_file(weights_file).items()}

    def layer(maps, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        maps = functional.conv2d(maps, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(maps, *(weights[f"{norm}.{name}"] for name in names))

    normalised = (images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    maps = torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)
    maps = functional.max_pool2d(layer(maps, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage in range(1, 5):
        for at in (f"layer{stage}.0.", f"layer{stage}.1."):
            shrinks = f"{at}downsample.0.weight" in weights
            inner = layer(maps, at + "conv1", at + "bn1", 1 + shrinks).relu()
            skip = layer(maps, at + "downsample.0", at + "downsample.1", 2) if shrinks else maps
            maps = (layer(inner, at + "conv2", at + "bn2", 1) + skip).relu()
        yield maps.permute(0, 2, 3, 1).numpy()


@jax.default_matmul_precision("highest")
def test_the_features_are_pytorchs(weights_file):
    images = np.random.default_rng(0).random((2, 70, 93, 3), np.float32)
    ours = jax.jit(resnet.ResNet18().apply)(lcnn_jax.load_resnet18(), images)
    for found, expected in zip(ours, pytorch_stages(weights_file, images), strict=True):
        assert expected.max() > 1
        np.testing.assert_allclose(found, expected, atol=2e-4)


def test_a_run_encodes_each_clip_once_and_keeps_the_weights(weights_file, tmp_path, monkeypatch):
    passes, features = [], resnet._features

    def counted(weights, frames):
        jax.debug.callback(lambda: passes.append(1))
        return features(weights, frames)

    monkeypatch.setattr(resnet, "_features", counted)
    settings = {"frame_size": (32, 32), "num_anchors": 7, "num_parts": 2, "epochs": 30}
    data = toy_data.dataset()
    lcnn_jax.train(data, tmp_path, preset="resnet18", pretrained=weights_file.parent, **settings)
    assert len(passes) == len(data.side("train"))
    monkeypatch.setattr(Published, "file", None)
    assert lcnn_jax.evaluate(tmp_path, data).accuracy == 1


def test_other_weights_are_refused_by_name(tmp_path):
    with pytest.raises(DataError, match=r"model\.safetensors: cannot be read"):
        lcnn_jax.load_resnet18(tmp_path)
    save_file({"conv1.weight": np.zeros((64, 3, 3, 3), np.float32)}, tmp_path / "model.safetensors")
    with pytest.raises(DataError, match="is not a ResNet-18"):
        lcnn_jax.load_resnet18(tmp_path)


def test_the_network_is_never_run_without_its_weights():
    with pytest.raises(SettingError, match="load_resnet18"):
        lcnn_jax.init(jax.random.key(0), lcnn_jax.ModelConfig.resnet18(2))
