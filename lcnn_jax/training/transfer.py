"""Starts a model from another run's sub-networks (section 5.2)."""

import jax
import numpy as np

from lcnn_jax.errors import SettingError
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.subnetwork import Params


def transfer(trained: Params, old: ModelConfig, fresh: Params, new: ModelConfig) -> Params:
    """`fresh`, with the sub-networks of `trained`. Everything above them stays as newly drawn."""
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
