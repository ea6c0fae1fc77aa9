"""Settings as the values that JSON would give back."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lcnn_jax.encoders.lite import LiteNetwork
from lcnn_jax.encoders.paper import PaperNetwork
from lcnn_jax.encoders.resnet import ResNetNetwork
from lcnn_jax.encoders.subnetwork import SubNetwork
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.settings import Preset

BUILT_IN: dict[str, Any] = {
    "paper": PaperNetwork,
    "lite": LiteNetwork,
    "resnet18": ResNetNetwork,
}
NOT_SETTINGS = ("parent", "name")  # Flax's own fields
# The fields that may hold a user's code, which a run knows by name only.
OWN_CODE = ("subnetwork", "encoder")


def config_kind(preset: Preset) -> Any:
    return ChainConfig if preset == "auto" else ModelConfig


def plain(value: Any) -> Any:
    """Of a `ModelConfig`, `TrainSettings`, or any value in them. Code is known by its name."""
    if is_dataclass(value):
        own = {
            each.name: plain(getattr(value, each.name))
            for each in fields(value)
            if each.name not in NOT_SETTINGS and each.metadata.get("stored", True)
        }
        if isinstance(value, SubNetwork):
            names = {kind: name for name, kind in BUILT_IN.items()}
            return {"name": names.get(type(value), type(value).__name__), **own}
        return own
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if hasattr(value, "func"):  # functools.partial
        return [plain(value.func), plain(value.args), plain(sorted(value.keywords.items()))]
    return getattr(value, "__qualname__", None) or str(value)
