"""Chooses the clips on the contact sheet, and a place for it that harms nothing."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lcnn_jax.checking.reading import ClipFacts
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.drawing.contact_sheet import (
    COLUMNS,
    Strip,
    save_contact_sheet,
    strip_picture,
)
from lcnn_jax.errors import SettingError
from lcnn_jax.preprocessing.inputs import ModelInput
from lcnn_jax.reading.clip import Clip
from lcnn_jax.support.outputs import claim_outputs, unused_name

MAX_STRIPS = 120

_DEFAULT_NAME = "lcnn-check.png"
_FEW_CLASSES = 3


class Samples:
    """A few clips of each class, kept as pictures while the clips pass by."""

    def __init__(self, classes: Sequence[str], spec: ModelInput) -> None:
        self._spec = spec
        self._class_count = len(classes)
        self._shown = classes[:MAX_STRIPS]
        self._per_class = COLUMNS if len(classes) * COLUMNS <= MAX_STRIPS else 1
        if len(classes) <= _FEW_CLASSES:
            self._per_class *= 2
        self._kept: dict[str, dict[str, Strip]] = defaultdict(dict)

    def offer(self, facts: ClipFacts, clip: Clip, prepared: np.ndarray) -> None:
        label, key = facts.example.label, "".join(facts.hashes.values())
        kept = self._kept[label]
        # Keeping the lowest hashes is a random draw that is the same in every run.
        if label in self._shown and sum(each < key for each in kept) < self._per_class:
            strip = Strip(label, facts.example.id, strip_picture(clip, prepared, self._spec))
            kept.setdefault(key, strip)
            if len(kept) > self._per_class:
                del kept[max(kept)]

    def draw(self, path: Path, title: str) -> Path | None:
        """Writes the sheet, unless no clip has the model's channels."""
        cells: list[Strip | None] = []
        for label in self._shown:
            strips = list(self._kept[label].values())
            cells += strips
            if self._per_class > 1:  # Each class starts a row.
                cells += [None] * (-len(strips) % COLUMNS)
        if not cells:
            return None
        if len(self._shown) < self._class_count:
            title += f" (the first {len(self._shown)} of {self._class_count} classes)"
        save_contact_sheet(cells, title, self._spec, path)
        return path


def sheet_path(place: Path, dataset: Dataset, *, force: bool) -> Path:
    """The file `place`; or an unused name in that folder, or above it if it holds clips."""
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
    return unused_name(folder / _DEFAULT_NAME)
