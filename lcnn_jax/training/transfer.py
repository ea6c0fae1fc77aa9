"""Starts a model from another run's sub-networks (section 5.2), or from pretrained weights."""

from os import PathLike
from typing import Any

import jax
import numpy as np

from lcnn_jax.encoders.subnetwork import PRETRAINED, Params
from lcnn_jax.errors import SettingError
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.inference import Config
from lcnn_jax.runs.description import hash_arrays
from lcnn_jax.runs.trained import Model
from lcnn_jax.settings import Preset
from lcnn_jax.training.presets import RECIPES

_OF_THE_TEMPORAL_NETWORK = (
    "value_shape",
    "value_names",
    "encoder",
    "channels",
    "people",
    "crop",
    "video_weights",
    "seconds_per_step",
    "frames_per_step",
    "feature_size",
    "dilations",
)


def frozen_weights(
    preset: Preset, folder: str | PathLike[str] | None, parent: Model | None
) -> Params:
    """The variables that never learn: from `folder`, or else from `parent`, or else the hub."""
    if (load := RECIPES[preset].frozen_weights) is None:
        if folder is not None and preset != "auto":
            raise SettingError("pretrained weights are for the presets auto and resnet18 only")
        return {}
    if folder is None and parent and PRETRAINED in parent.params:
        return {PRETRAINED: parent.params[PRETRAINED]}
    return {PRETRAINED: load(folder)}


def starting_hash(parent: Model | None, frozen: Params) -> str | None:
    """What a run records of the weights that it was given."""
    given = parent.params | frozen if parent else frozen
    return hash_arrays(*jax.tree.leaves(given)) if given else None


def inherited(parent: Config) -> dict[str, Any]:
    """The settings that a run's weights were made for, and that a new run therefore starts with."""
    if isinstance(parent, ChainConfig):
        return {name: getattr(parent, name) for name in _OF_THE_TEMPORAL_NETWORK}
    return {"subnetwork": parent.subnetwork}


def transfer(trained: Params, old: Config, fresh: Params, new: Config) -> Params:
    """`fresh`, with the sub-networks of `trained`. Everything above them stays as newly drawn."""
    if not (isinstance(old, ModelConfig) and isinstance(new, ModelConfig)):
        if inherited(old) != inherited(new):
            raise SettingError(
                "init has another preset, input or temporal network: use its settings"
            )
        below = {name: each for name, each in trained["params"].items() if "subnetwork" in name}
        return trained | {"params": fresh["params"] | below}
    if old.subnetwork != new.subnetwork:
        name = type(old.subnetwork).__name__
        raise SettingError(f"init was trained with another sub-network, a {name}: use its preset")
    result = dict(fresh)
    for name, collection in fresh.items():
        if "subnetwork" not in collection:
            continue
        copied, drawn = trained[name]["subnetwork"], collection["subnetwork"]
        if old.channels != new.channels:
            copied = new.subnetwork.adapt(copied, drawn, old, new)
        if jax.tree.map(np.shape, copied) != jax.tree.map(np.shape, drawn):
            raise SettingError(
                f"init has {old.num_parts} parts and frames of {old.frame_size}, so its weights "
                f"do not fit {new.num_parts} parts and frames of {new.frame_size}"
            )
        result[name] = collection | {"subnetwork": copied}
    return result
