"""What a run records about itself, as readable JSON."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lcnn_jax.choices import Preset
from lcnn_jax.data.prepare import PREPROCESSING_VERSION
from lcnn_jax.errors import RunError
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.lite import LiteNetwork
from lcnn_jax.model.paper import PaperNetwork
from lcnn_jax.model.resnet import ResNetNetwork
from lcnn_jax.model.subnetwork import SubNetwork
from lcnn_jax.training.settings import TrainSettings

FORMAT_VERSION = 1

_BUILT_IN = {"paper": PaperNetwork, "lite": LiteNetwork, "resnet18": ResNetNetwork}


@dataclass(frozen=True)
class Description:
    """A run's `run.json`.

    Attributes:
        preset: the preset that the settings began as.
        model: the fields of `ModelConfig`, preprocessing included.
        training: the fields of `TrainSettings`.
        classes: class names, in the order of the scores.
        data: the dataset's name. It may change, since the clips are known by content.
        fold: the fold that was held out, if any.
        generated: whether the training clips were computer-generated.
        subjects: who performs in the training clips.
        init: a hash of the weights that training started from, if they were given.
        clips: a hash of the training clips and their labels, in order.
        seen: content hashes of every clip that shaped the weights, by the streams hashed.
        lengths: the 10th, 50th and 90th percentile of the training clips' lengths, in `frames` and,
            if they all have a clock, in `seconds`.
    """

    format_version: int
    preprocessing_version: int
    preset: Preset
    model: dict[str, Any]
    training: dict[str, Any]
    classes: list[str]
    data: str
    fold: int | None
    generated: bool
    subjects: list[str]
    init: str | None
    clips: str
    seen: dict[str, list[str]]
    lengths: dict[str, list[float]] = field(default_factory=dict)

    @cached_property
    def seen_by_streams(self) -> dict[tuple[Any, ...], frozenset[str]]:
        return {tuple(key.split("+")): frozenset(hashes) for key, hashes in self.seen.items()}

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Description":
        stored = json.loads(text)
        versions = (stored["format_version"], stored["preprocessing_version"])
        if versions != (FORMAT_VERSION, PREPROCESSING_VERSION):
            raise RunError(
                f"it has format {versions[0]} and preprocessing {versions[1]}, but this lcnn-jax "
                f"reads {FORMAT_VERSION} and {PREPROCESSING_VERSION}: upgrade lcnn-jax"
            )
        return cls(**stored)

    def config(self, subnetwork: SubNetwork | None = None) -> ModelConfig:
        """The model's settings. Code is never loaded from a run, so pass a sub-network of yours."""
        stored = dict(self.model["subnetwork"])
        name = stored.pop("name")
        if subnetwork is None and name in _BUILT_IN:
            arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
            subnetwork = _BUILT_IN[name](**arguments)
        if subnetwork is None or plain(subnetwork) != self.model["subnetwork"]:
            arguments_text = ", ".join(f"{key}={value!r}" for key, value in stored.items())
            raise RunError(f"load it from Python, with subnetwork={name}({arguments_text})")
        settings: dict[str, Any] = self.model | {"subnetwork": subnetwork}
        return ModelConfig(**settings)


def hash_arrays(*arrays: np.ndarray) -> str:
    content = b"".join(np.asarray(array).tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:32]


def plain(value: ModelConfig | TrainSettings | Any) -> Any:
    """Settings as the values that JSON would give back."""
    if is_dataclass(value):
        own = {
            each.name: plain(getattr(value, each.name))
            for each in fields(value)
            if each.name not in ("parent", "name")  # Flax's own
        }
        if isinstance(value, SubNetwork):
            names = {kind: name for name, kind in _BUILT_IN.items()}
            return {"name": names.get(type(value), type(value).__name__), **own}
        return own
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if hasattr(value, "func"):  # functools.partial
        return [plain(value.func), plain(value.args), plain(sorted(value.keywords.items()))]
    return getattr(value, "__qualname__", None) or str(value)
