"""What a run records about itself, as readable JSON."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from lcnn_jax.encoders.subnetwork import SubNetwork
from lcnn_jax.errors import RunError
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.runs.plain_settings import BUILT_IN, plain
from lcnn_jax.runs.upgrade import upgrade
from lcnn_jax.settings import Preset


@dataclass(frozen=True)
class RunMetadata:
    """A run's `run.json`, brought up to date.

    Attributes:
        format_version: of this record.
        preprocessing_version: how the run reads and prepares clips.
        preset: the preset that the settings began as.
        model: the other fields of `ModelConfig`.
        training: the fields of `TrainSettings`.
        chosen: the settings that the command gave. The rest were the defaults of its day.
        classes: class names, in the order of the scores.
        data: the dataset's name. It may change, since the clips are known by content.
        fold: the fold that was held out, if any.
        generated: whether the training clips were computer-generated.
        subjects: who performs in the training clips, and in those of the run given as `init`.
        init: a hash of the weights that training started from, if they were given.
        clips: a hash of the training clips and their labels, in order.
        seen: content hashes of every clip that shaped the weights, by the version of preprocessing
            and then by the streams hashed.
        lengths: the 10th, 50th and 90th percentile of the training clips' lengths, in `frames` and,
            if they all have a clock, in `seconds`.
    """

    format_version: int
    preprocessing_version: int
    preset: Preset
    model: dict[str, Any]
    training: dict[str, Any]
    chosen: list[str]
    classes: list[str]
    data: str
    fold: int | None
    generated: bool
    subjects: list[str]
    init: str | None
    clips: str
    seen: dict[str, dict[str, list[str]]]
    lengths: dict[str, list[float]] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "RunMetadata":
        return cls(**upgrade(json.loads(text)))

    def config(self, subnetwork: SubNetwork | None = None) -> ModelConfig:
        """The model's settings. Code is never loaded from a run, so pass a sub-network of yours."""
        stored = dict(self.model["subnetwork"])
        name = stored.pop("name")
        if subnetwork is None and name in BUILT_IN:
            arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
            subnetwork = BUILT_IN[name](**arguments)
        if subnetwork is None or plain(subnetwork) != self.model["subnetwork"]:
            arguments_text = ", ".join(f"{key}={value!r}" for key, value in stored.items())
            raise RunError(f"load it from Python, with subnetwork={name}({arguments_text})")
        settings: dict[str, Any] = self.model | {"subnetwork": subnetwork}
        return ModelConfig(**settings, preprocessing_version=self.preprocessing_version)

    def defaults(self) -> dict[str, Any]:
        """The keywords of `train` that the command left out, as they were for this run."""
        values = self.model | self.training
        values |= {"preset": self.preset, "preprocessing_version": self.preprocessing_version}
        del values["subnetwork"], values["num_classes"]
        if self.model["subnetwork"]["name"] in BUILT_IN:
            values["subnetwork"] = self.config().subnetwork
        return {name: value for name, value in values.items() if name not in self.chosen}


def hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()[:32]
