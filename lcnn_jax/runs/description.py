"""What a run records about itself, as readable JSON."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from lcnn_jax.encoders.subnetwork import SubNetwork
from lcnn_jax.errors import RunError
from lcnn_jax.model.inference import Config
from lcnn_jax.runs.plain_settings import BUILT_IN, OWN_CODE, config_kind, plain
from lcnn_jax.runs.upgrade import upgrade
from lcnn_jax.settings import Preset


@dataclass(frozen=True)
class RunMetadata:
    """A run's `run.json`, brought up to date.

    Attributes:
        format_version: of this record.
        preprocessing_version: how the run reads and prepares clips.
        preset: the preset that the settings began as.
        model: the other fields of its config.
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

    @property
    def own_code(self) -> dict[str, Any]:
        """What the run records of a user's sub-network or encoder, by the name of its field."""
        stored = {
            name: self.model[name] for name in OWN_CODE if isinstance(self.model.get(name), dict)
        }
        return {name: each for name, each in stored.items() if each.get("name") not in BUILT_IN}

    def own_code_as_keywords(self) -> str:
        return ", ".join(f"{name}={_as_call(each)}" for name, each in self.own_code.items())

    def config(self, **code: Any) -> Config:
        """The model's settings. Code is never loaded from a run, so pass any that is yours."""
        settings = self.model | self._built_in()
        for name in OWN_CODE:
            settings |= {name: code[name]} if code.get(name) is not None else {}
            if plain(settings.get(name)) != self.model.get(name) or isinstance(
                settings.get(name), dict
            ):
                raise RunError(f"load it from Python, with {name}={_as_call(self.model.get(name))}")
        return config_kind(self.preset)(
            **settings, preprocessing_version=self.preprocessing_version
        )

    def defaults(self) -> dict[str, Any]:
        """The keywords of `train` that the command left out, as they were for this run."""
        values = self.model | self._built_in() | self.training
        values |= {"preset": self.preset, "preprocessing_version": self.preprocessing_version}
        left_out = values.keys() - {*self.chosen, *self.own_code, "num_classes"}
        return {name: values[name] for name in left_out}

    def _built_in(self) -> dict[str, SubNetwork]:
        stored = dict(self.model.get("subnetwork", {}))
        if kind := BUILT_IN.get(stored.pop("name", "")):
            return {
                "subnetwork": kind(
                    **{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
                )
            }
        return {}


def _as_call(stored: dict[str, Any] | None) -> str:
    if stored is None:
        return "None"
    arguments = ", ".join(f"{key}={value!r}" for key, value in stored.items() if key != "name")
    return f"{stored.get('name', 'StepEncoder')}({arguments})"


def hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()[:32]
