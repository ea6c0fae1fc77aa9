"""Brings the `run.json` of any earlier release up to date, in memory. The file is never rewritten.

A new field of a config, `TrainSettings` or a sub-network needs nothing here, if its default is
the behaviour from before it existed: a stored run takes that, whatever the presets now say. Any
other change needs a new `FORMAT_VERSION`, and a step in `_STEPS`.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any

from lcnn_jax.errors import RunError
from lcnn_jax.reading.versions import PREPROCESSING_VERSION
from lcnn_jax.runs.plain_settings import BUILT_IN, NOT_SETTINGS, config_kind, plain
from lcnn_jax.settings import TrainSettings

FORMAT_VERSION = 2

Stored = dict[str, Any]


def upgrade(stored: Stored) -> Stored:
    """The same run in today's format, with every field that it predates."""
    versions = stored["format_version"], stored["preprocessing_version"]
    if versions[0] > FORMAT_VERSION or versions[1] > PREPROCESSING_VERSION:
        raise RunError(
            f"it has format {versions[0]} and preprocessing {versions[1]}, but this lcnn-jax reads "
            f"up to {FORMAT_VERSION} and {PREPROCESSING_VERSION}: upgrade lcnn-jax"
        )
    for version in range(stored["format_version"], FORMAT_VERSION):
        stored = _STEPS[version](stored) | {"format_version": version + 1}
    model = _with_defaults(config_kind(stored["preset"]), stored["model"])
    del model["preprocessing_version"]  # It is at the top.
    if kind := BUILT_IN.get(model.get("subnetwork", {}).get("name")):
        model["subnetwork"] = _with_defaults(kind, model["subnetwork"])
    return stored | {"model": model, "training": _with_defaults(TrainSettings, stored["training"])}


def _from_format_1(stored: Stored) -> Stored:
    # It did not record which settings the command gave, so all count, but for the usual ones.
    chosen = {"preset", *stored["model"], *stored["training"]} - {"num_classes"}
    if stored["preset"] == "lite":
        chosen.remove("preset")
    if stored["model"]["subnetwork"]["name"] == stored["preset"]:
        chosen.remove("subnetwork")
    return stored | {"chosen": sorted(chosen), "seen": {"1": stored["seen"]}}


_STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_format_1}


def _with_defaults(kind: Any, values: Stored) -> Stored:
    if unknown := values.keys() - {field.name for field in fields(kind)}:
        raise RunError(f"its setting {min(unknown)} is unknown here: upgrade lcnn-jax")
    defaults = {
        field.name: plain(field.default)
        for field in fields(kind)
        if field.default is not MISSING and field.name not in NOT_SETTINGS
    }
    return values | {name: value for name, value in defaults.items() if name not in values}
