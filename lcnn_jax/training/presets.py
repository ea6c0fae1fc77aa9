"""A preset names a model together with a way to train it."""

from dataclasses import fields
from typing import Any

from lcnn_jax.choices import Channel, Preset
from lcnn_jax.data.clip import StreamName
from lcnn_jax.errors import SettingError, require_choice
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.training.settings import TrainSettings

_LEARNING: dict[Preset, dict[str, Any]] = {
    "paper": {},
    "lite": {
        "epochs": None,
        "batch_size": 16,
        "objective": "per_class",
        "optimizer": "adamw",
        "network_rate": 3e-3,
        "classifier_rate": 3e-3,
        "weight_decay": 0.05,
        "schedule": "one_cycle",
        "augment": True,
        "balance_classes": True,
        "patience": None,
    },
}


def resolve_preset(
    preset: Preset, num_classes: int, streams: tuple[StreamName, ...], changes: dict[str, Any]
) -> tuple[ModelConfig, TrainSettings]:
    """The preset for data with these streams, with any field of either result changed."""
    require_choice("preset", preset, Preset)
    model, learning = (
        {field.name: changes[field.name] for field in fields(kind) if field.name in changes}
        for kind in (ModelConfig, TrainSettings)
    )
    if "num_classes" in changes:
        raise SettingError("num_classes is taken from the data")
    if unknown := changes.keys() - model.keys() - learning.keys():
        raise SettingError(f"there is no setting called {', '.join(sorted(unknown))}")
    colour: Channel = "grey" if preset == "paper" else "colour"
    model.setdefault("channels", tuple(colour if name == "rgb" else name for name in streams))
    config = getattr(ModelConfig, preset)(num_classes, **model)
    return config, TrainSettings(**(_LEARNING[preset] | learning))
