"""The weights that ship in the package. `experiments.pose_training` makes them."""

from functools import cache
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array

from lcnn_jax.encoders.pose.networks import Finder, JointNetwork
from lcnn_jax.encoders.subnetwork import Params

# Stored runs depend on this file, so other weights need another name; see `reading/versions.py`.
SHIPPED = Path(__file__).with_name("weights-1.safetensors")


@jax.jit
def draw_weights(key: Array) -> Params:
    frames = np.zeros((1, 64, 64), np.float32)
    networks = {"finder": Finder(), "joints": JointNetwork()}
    return {name: each.init(key, frames)["params"] for name, each in networks.items()}


def save_weights(params: Params, path: Path) -> None:
    halves = jax.tree.map(lambda each: np.asarray(each, np.float16), params)
    safetensors.numpy.save_file(flatten_dict(halves, sep="/"), path)


@cache
def load_weights(path: Path = SHIPPED) -> Params:
    halves = unflatten_dict(safetensors.numpy.load_file(path), sep="/")
    return jax.device_put(jax.tree.map(np.float32, halves))
