"""Fetches ResNet-18's ImageNet weights, and renames them for Flax."""

from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from safetensors import SafetensorError
from safetensors.numpy import load_file

from lcnn_jax.encoders.resnet import ResNet18
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import DataError, require_path

HUB_NAME = "timm/resnet18.a1_in1k"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_FILE = "model.safetensors"
_TORCH_NAMES = {
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "var": "running_var",
}


def load_resnet18(folder: str | PathLike[str] | None = None) -> Params:
    """`ResNet18`'s variables, from the Hugging Face hub or a folder with `model.safetensors`."""
    path = _download() if folder is None else require_path("pretrained", folder)
    if path.is_dir():
        path /= _FILE
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise DataError(f"{path}: cannot be read as safetensors ({error})") from error

    def convert(names: tuple[Any, ...], expected: jax.ShapeDtypeStruct) -> np.ndarray:
        _, layer, kind = names
        tensor = tensors.get(f"{layer}.{_TORCH_NAMES[kind]}", np.empty(0))
        if tensor.ndim == 4:
            tensor = tensor.transpose(2, 3, 1, 0)
        if tensor.shape != expected.shape:
            raise DataError(f"{path}: is not a ResNet-18; {layer} is missing or has another shape")
        return np.ascontiguousarray(tensor, np.float32)

    shapes = jax.eval_shape(ResNet18().init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    return jax.device_put(traverse_util.path_aware_map(convert, shapes))


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(HUB_NAME, _FILE, revision=_REVISION))
    except Exception as error:  # Those of a proxy come from whichever HTTP library the hub uses.
        raise DataError(
            f"{HUB_NAME} cannot be fetched from huggingface.co ({error}). Put its {_FILE} in a "
            "folder, and give that as --pretrained."
        ) from error
