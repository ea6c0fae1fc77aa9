"""Finds builders, through entry points, and what they have built."""

import difflib
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from lcnn_jax.errors import DataError

_GROUP = "lcnn_jax.builders"


def builder_names() -> list[str]:
    """The datasets that can be built. Listing them imports none."""
    return sorted(entry_points(group=_GROUP).names)


def name_hint(name: str) -> str:
    """Helps with a name that no builder has."""
    close = difflib.get_close_matches(name.lower(), builder_names(), n=1)
    return (f"Did you mean {close[0]}? " if close else "") + (
        f"The datasets are: {', '.join(builder_names())}"
    )


def builder_class(name: str) -> Any:
    """A subclass of `data_builders.base.builder.ClipBuilder`."""
    if name not in builder_names():
        raise DataError(f"There is no dataset called {name!r}. {name_hint(name)}")
    try:
        return entry_points(group=_GROUP)[name].load()
    except ModuleNotFoundError as error:
        raise DataError(
            f"{name} is a built dataset, which needs the package {error.name}. TFDS and "
            "array-record are left out on Windows and from Python 3.15; manifests and class "
            "folders need neither"
        ) from error


def make_builder(full_name: str, data_dir: Path | None, **options: Any) -> Any:
    """The builder of `NAME[/CONFIG]`."""
    name, _, config = full_name.partition("/")
    builder = builder_class(name)
    if config and builder.get_builder_config(config) is None:
        choices = ", ".join(f"{name}/{choice}" for choice in builder.builder_configs) or name
        raise DataError(f"{name} has no config {config!r}: use {choices}")
    return builder(data_dir=data_dir, config=config or None, **options)
