"""A preset names a model together with a way to train it."""

from dataclasses import fields
from typing import Any

from lcnn_jax.choices import Channel, Preset
from lcnn_jax.data.clip import StreamName
from lcnn_jax.errors import SettingError, require_choice, require_known
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.training.settings import TrainSettings

_LITE: dict[str, Any] = {
    "epochs": None,
    "batch_size": 16,
    "objective": "per_class",
    "optimizer": "adamw",
    "network_rate": 3e-3,
    "classifier_rate": 3e-3,
    "weight_decay": 1.0,
    "augment": True,
    "balance_classes": True,
    "patience": None,
}
_LEARNING: dict[Preset, dict[str, Any]] = {
    "paper": {},
    "lite": _LITE,
    "resnet18": _LITE | {"augment": False, "weight_decay": 3.0},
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
    require_known(changes, [field.name for field in (*fields(ModelConfig), *fields(TrainSettings))])
    colour: Channel = "grey" if preset == "paper" else "colour"
    model.setdefault("channels", tuple(colour if name == "rgb" else name for name in streams))
    config = getattr(ModelConfig, preset)(num_classes, **model)
    settings = TrainSettings(**(_LEARNING[preset] | learning))
    if settings.augment and config.subnetwork.has_frozen_stage:
        raise SettingError("a frozen network sees each clip only once, so it cannot augment them")
    return config, settings
