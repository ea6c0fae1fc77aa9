"""The tower's weights. They are too large for every run to hold, so runs name them by hash.

Once seen, they are kept under that hash in the user's cache folder, in the form that is used.
"""

import hashlib
import logging
import threading
from contextlib import suppress
from os import PathLike
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from lcnn_jax.encoders.published_weights import Published
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.encoders.video.tower import SIDE, Tower
from lcnn_jax.errors import DataError, RunError
from lcnn_jax.reading.clip import KEY_GROUP
from lcnn_jax.support.process import cache_folder

_log = logging.getLogger(__name__)

XCLIP = Published(
    "X-CLIP's base model with patches of 32",
    "microsoft/xclip-base-patch32",
    "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "Or train without it: with --channels depth if there is depth, or else with --encoder pixels, "
    "which is less accurate.",
)
HUB_HASH = "e4c7796dbdffb6bdec84f43cfda9a0b3"

_loaded: dict[str, Params] = {}
_loading = threading.Lock()


def take_in(folder: str | PathLike[str], wanted: str | None = None) -> str:
    """Keeps the weights that are in a folder, and returns their hash."""
    return _keep(XCLIP.file(folder), wanted)


def tower_weights(name: str) -> Params:
    """By hash. The hub's are downloaded if they have never been seen."""
    with _loading:
        if name not in _loaded and not _read_kept(name):
            if name != HUB_HASH:
                raise RunError(
                    f"this run's video weights ({name}) came from a folder, and are not on this "
                    "machine: give that folder as --pretrained"
                )
            _log.info("Getting %s (786 MB, MIT licence) from huggingface.co, once", XCLIP.hub_name)
            try:
                _keep(XCLIP.file(None), name)
            except DataError as error:  # It is no fault of the clip that is being encoded.
                raise RunError(str(error)) from error
        return _loaded[name]


def layers_in(names: list[str]) -> int:
    return sum(name.startswith("vision_model") and ".message_fc" in name for name in names)


def read_tower(path: Path, kernel_type: type = jnp.bfloat16) -> Params:
    def shapes_for(names: list[str]) -> Params:
        tower = Tower(max(1, layers_in([each for each in names if each.endswith(".weight")])))
        frames = jnp.zeros((KEY_GROUP, SIDE, SIDE, 3), jnp.uint8)
        return jax.eval_shape(tower.init, jax.random.key(0), frames)

    return XCLIP.read(
        path, shapes_for, lambda each: each.reshape(len(each), -1).astype(kernel_type).T
    )


def _keep(path: Path, wanted: str | None) -> str:
    tensors = flatten_dict(read_tower(path), sep="/")
    name = _hash(tensors)
    if wanted not in (None, name):
        raise DataError(f"{path}: holds other weights ({name}) than the run's ({wanted})")
    if not (kept := _kept_file(name)).exists():
        with suppress(OSError, safetensors.SafetensorError):  # That only costs time.
            kept.parent.mkdir(parents=True, exist_ok=True)
            safetensors.numpy.save_file(_viewed(tensors, jnp.bfloat16, np.uint16), kept)
    _loaded[name] = jax.device_put(unflatten_dict(tensors, sep="/"))
    return name


def _read_kept(name: str) -> bool:
    with suppress(OSError, safetensors.SafetensorError):
        tensors = _viewed(safetensors.numpy.load_file(_kept_file(name)), np.uint16, jnp.bfloat16)
        if _hash(tensors) == name:
            _loaded[name] = jax.device_put(unflatten_dict(tensors, sep="/"))
            return True
    with suppress(OSError):
        _kept_file(name).unlink()  # It was damaged.
    return False


def _viewed(tensors: dict[str, np.ndarray], old: type, new: type) -> dict[str, np.ndarray]:
    """Early releases of safetensors cannot give NumPy a bfloat16."""
    return {name: each.view(new) if each.dtype == old else each for name, each in tensors.items()}


def _kept_file(name: str) -> Path:
    return cache_folder() / "weights" / f"{name}.safetensors"


def _hash(tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].view(np.uint8).data)
    return digest.hexdigest()[:32]
