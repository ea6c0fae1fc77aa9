"""Starts a model from another run's sub-networks (section 5.2)."""

import jax
import numpy as np

from lcnn_jax.errors import SettingError
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import Params


def transfer(
    source: Params, source_config: ModelConfig, fresh: Params, config: ModelConfig
) -> Params:
    """`fresh`, with the sub-networks of `source`.

    The fully connected layer and the classifier stay as newly drawn. A channel that the source
    lacks starts with a copy of its grey kernels.
    """
    if source_config.subnetwork != config.subnetwork:
        name = type(source_config.subnetwork).__name__
        raise SettingError(f"init was trained with another sub-network, a {name}: use its preset")
    planes = _plane_map(source_config, config)
    result = dict(fresh)
    for name, collection in fresh.items():
        if "subnetwork" not in collection:
            continue
        copied = source[name]["subnetwork"]
        if name == "params" and source_config.channels != config.channels:
            copied = config.subnetwork.remap_planes(copied, planes)
        if jax.tree.map(np.shape, copied) != jax.tree.map(np.shape, collection["subnetwork"]):
            raise SettingError(
                f"init has {source_config.num_parts} parts and frames of "
                f"{source_config.frame_size}, so its weights do not fit {config.num_parts} parts "
                f"and frames of {config.frame_size}"
            )
        result[name] = collection | {"subnetwork": copied}
    return result


def _plane_map(source: ModelConfig, target: ModelConfig) -> np.ndarray:
    """`[source planes, target planes]`: how much of each old kernel goes into each new one."""
    old, new = source.plane_channels, target.plane_channels
    shares = np.zeros((len(old), len(new)), np.float32)
    for channel in target.channels:
        donor = channel if channel in old else source.channels[0]
        rows, columns = np.equal(old, donor), np.equal(new, channel)
        # Between one plane and three, the response to a grey picture is kept.
        same = np.eye(columns.sum()) if donor == channel else 1 / columns.sum()
        shares[np.ix_(rows, columns)] = same
    return shares
