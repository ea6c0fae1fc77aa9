"""Chooses the clips on the contact sheet, and a place for it that harms nothing."""

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lcnn_jax.checking.reading import ClipFacts
from lcnn_jax.choices import Channel
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.errors import SettingError
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.outputs import claim_outputs
from lcnn_jax.reporting.contact_sheet import (
    COLUMNS,
    Strip,
    is_contact_sheet,
    save_contact_sheet,
    strip_picture,
)

MAX_STRIPS = 120

_DEFAULT_STEM = "lcnn-check"
_FEW_CLASSES = 3


class Samples:
    """A few clips of each class, kept as pictures while the clips pass by."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._class_count = len(classes)
        self._shown = classes[:MAX_STRIPS]
        self._per_class = COLUMNS if len(classes) * COLUMNS <= MAX_STRIPS else 1
        if len(classes) <= _FEW_CLASSES:
            self._per_class *= 2
        self._kept: dict[tuple[tuple[Channel, ...], str], dict[str, Strip]] = defaultdict(dict)

    def offer(self, clip: ClipFacts, video: np.ndarray, config: ModelConfig) -> None:
        label = clip.example.label
        if label in self._shown:
            # Keeping the lowest hashes is a random draw that is the same in every run.
            kept = self._kept[config.channels, label]
            strip = Strip(label, clip.example.id, strip_picture(video, config))
            kept.setdefault("".join(clip.hashes.values()), strip)
            if len(kept) > self._per_class:
                del kept[max(kept)]

    def draw(self, path: Path, title: str, config: ModelConfig) -> Path | None:
        """Writes the sheet, unless no clip has the model's channels."""
        cells: list[Strip | None] = []
        for label in self._shown:
            strips = list(self._kept[config.channels, label].values())
            cells += strips
            if self._per_class > 1:  # Each class starts a row.
                cells += [None] * (-len(strips) % COLUMNS)
        if not cells:
            return None
        if len(self._shown) < self._class_count:
            title += f" (the first {len(self._shown)} of {self._class_count} classes)"
        save_contact_sheet(cells, title, config, path)
        return path


def sheet_path(place: Path, dataset: Dataset, *, force: bool) -> Path:
    """The file `place`, or a name in the folder `place` that is free or holds an earlier sheet."""
    if not place.is_dir():
        if place.suffix.lower() != ".png":
            raise SettingError(f"{place}: end the contact sheet's name with .png")
        claim_outputs([place], dataset.inputs, force=force)
        return place
    clip_folders = {path.resolve() for path in dataset.inputs if path.is_dir()}
    start = place.resolve()
    outside = (
        each for each in (start, *start.parents) if clip_folders.isdisjoint([each, *each.parents])
    )
    folder = next(outside, start)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (folder / f"{_DEFAULT_STEM}{ending}.png" for ending in endings)
    return next(path for path in names if not os.path.lexists(path) or is_contact_sheet(path))
