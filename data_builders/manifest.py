"""Anyone's own clips, from a CSV manifest or class folders."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from data_builders.base.builder import ClipBuilder, configs
from data_builders.base.listed_stamps import listed_stamps
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.sources import open_dataset
from lcnn_jax.errors import DataError


class Manifest(ClipBuilder):
    """Clips from a CSV manifest or class folders, kept under a name of the user's choice."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Its source is a CSV manifest, or a folder with one subfolder for each class."
    )
    BUILDER_CONFIGS = configs({"default": "Clips that were given no name."})

    @classmethod
    def get_builder_config(cls, name: str, version: Any = None) -> tfds.core.BuilderConfig:
        if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
            raise DataError(f"manifest/{name}: a name may hold only letters, digits, _ and -")
        return super().get_builder_config(name, version) or tfds.core.BuilderConfig(name)

    def stamps(self) -> Iterator[str]:
        return listed_stamps(open_dataset(self.sources[""]))

    def listing(self, scratch: Path) -> Dataset:
        return open_dataset(self.sources[""])
