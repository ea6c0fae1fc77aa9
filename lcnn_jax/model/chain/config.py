"""The settings of a model with the chain head."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from lcnn_jax.encoders.pixels import PixelEncoder
from lcnn_jax.encoders.pose.encoder import PoseEncoder
from lcnn_jax.encoders.video.encoder import VideoEncoder
from lcnn_jax.encoders.video.weights import HUB_HASH
from lcnn_jax.errors import (
    SettingError,
    make_plain,
    require_choice,
    require_count,
    require_flag,
    require_number,
)
from lcnn_jax.preprocessing.own_values import OwnValues
from lcnn_jax.preprocessing.step_encoder import StepEncoder
from lcnn_jax.preprocessing.steps import MOST_STEPS, Encoder, StepInput
from lcnn_jax.reading.versions import PREPROCESSING_VERSION
from lcnn_jax.settings import Channel, EncoderName, Precision, TrainSettings

MAX_STATES = 256


@dataclass(frozen=True, kw_only=True)
class ChainConfig:
    """The preset `auto`'s model: frozen and hashable, so it can be a static argument of `jax.jit`.

    `train` takes the encoders, the length of a step and `training_steps` from the clips.

    Attributes:
        num_classes: how many activities there are.
        encoder: any of `pose`, `video`, `pixels` and `features`; or a `StepEncoder` of your own.
        channels: the video that `pixels` looks at. With `grey`, `video` too sees no colour.
        people: how many people `pose` follows: 1, or 2 who act together.
        crop: whether `video` and `pixels` keep to the performer or the busiest region.
        video_weights: the hash of those that `video` uses.
        colour_share: how much its answer counts, if another encoder has one too.
        value_shape: of your own values: `(values,)`, or `(points, 2 or 3)` for joints.
        value_names: of those values or points. A clip that names its own is matched by them.
        seconds_per_step: how long a step lasts.
        frames_per_step: likewise, where that is None or a clip has no frame rate.
        training_steps: how many steps round its motion training sees of each clip.
        num_parts: the number of sub-activities.
        named_parts: for each class, any parts that annotations name, with their usual shares of
            its time. Fewer than `num_parts` share those among them.
        states_per_part: states that a part goes through in order, each for a step or more.
        feature_size: units in each layer of the temporal network.
        dilations: for each of its convolutions, how many steps away the outer taps lie.
        dropout: the share of input columns and last units dropped in training, but for `video`.
        precision: of every matrix product. `highest` is float32 on all devices.
        preprocessing_version: of reading and `prepare`. A stored run keeps its own.
    """

    num_classes: int
    encoder: tuple[EncoderName, ...] | StepEncoder = ("features",)
    channels: tuple[Channel, ...] = ()
    people: int = 1
    crop: bool = True
    video_weights: str = HUB_HASH
    colour_share: float = 0.5
    value_shape: tuple[int, ...] = ()
    value_names: tuple[str, ...] = ()
    seconds_per_step: float | None = None
    frames_per_step: float = 1.0
    training_steps: int = 48
    num_parts: int = 4
    named_parts: tuple[tuple[tuple[str, float], ...], ...] = ()
    states_per_part: int = 2
    feature_size: int = 128
    dilations: tuple[int, ...] = (1, 2, 4, 8)
    dropout: float = 0.1
    precision: Precision = "highest"
    preprocessing_version: int = PREPROCESSING_VERSION

    @property
    def input(self) -> StepInput:
        """What the model takes."""
        settings = (getattr(self, each.name) for each in fields(StepInput)[1:])
        return StepInput(tuple(self._encoders()), *settings)

    def _encoders(self) -> Iterator[Encoder]:
        """The first one's motion tells training where the activity is."""
        if isinstance(self.encoder, StepEncoder):
            yield OwnValues(self.value_shape, (), self.encoder)
            return
        if "features" in self.encoder:
            yield OwnValues(self.value_shape, self.value_names, None)
        channels = set(self.channels) if "pixels" in self.encoder else set()
        if "video" in self.encoder and "depth" in channels:
            channels = {"depth"}
        follows = "pose" in self.encoder and self.crop
        if "pose" in self.encoder:
            yield PoseEncoder(self.people, with_pixels=follows and "depth" in channels)
        if "depth" in channels and not follows:
            yield PixelEncoder("depth", self.crop)
        if "video" in self.encoder:
            is_grey = "grey" in self.channels and "colour" not in self.channels
            yield VideoEncoder(self.video_weights, self.crop, is_grey)
        if channels - {"depth"}:
            yield PixelEncoder("rgb", self.crop, is_grey="colour" not in channels)

    @property
    def has_frozen_stage(self) -> bool:
        return False

    @property
    def states_per_class(self) -> int:
        return self.num_parts * self.states_per_part

    @property
    def fewest_steps(self) -> int:
        """A shorter clip is stretched to this, so that every state can have a step."""
        return self.states_per_class

    @property
    def chain(self) -> np.ndarray:
        """A class's own states in order, with -1 for rest: before, between and after its parts."""
        parts = np.arange(self.states_per_class).reshape(self.num_parts, -1)
        return np.append(np.c_[np.full(self.num_parts, -1), parts], -1)

    def parts_of(self, label: int) -> tuple[np.ndarray, list[str | None]]:
        """The edges of a class's own parts among `num_parts`, and their names."""
        named = self.named_parts[label] if self.named_parts else ()
        names: list[str | None] = [name for name, _ in named] or [None] * self.num_parts
        return np.arange(len(names) + 1) * self.num_parts // len(names), names

    def states_by_part(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class: each state's own part, and the states' usual edges in shares of time."""
        parts, edges, states = [], [], np.arange(self.states_per_class + 1)
        for label, named in enumerate(self.named_parts or [()] * self.num_classes):
            firsts = self.parts_of(label)[0] * self.states_per_part
            shares = np.cumsum([0, *(share for _, share in named)]) if named else firsts
            parts.append(np.searchsorted(firsts, states[:-1], "right") - 1)
            edges.append(np.interp(states, firsts, shares / shares[-1]))
        return np.array(parts), np.array(edges, np.float32)

    def check_training(self, settings: TrainSettings) -> None:
        if settings.objective != "per_class":
            raise SettingError("the chain head learns with the objective per_class only")

    def __post_init__(self) -> None:
        if isinstance(self.encoder, str):
            object.__setattr__(self, "encoder", (self.encoder,))
        make_plain(self)
        require_count("num_classes", self.num_classes, least=2)
        for name in ("num_parts", "states_per_part", "feature_size"):
            require_count(name, getattr(self, name))
        require_count("num_parts times states_per_part", self.states_per_class, most=MAX_STATES)
        least = 2 * self.states_per_class
        require_count("training_steps", self.training_steps, least=least, most=MOST_STEPS)
        require_count(
            "preprocessing_version", self.preprocessing_version, least=2, most=PREPROCESSING_VERSION
        )
        for name in ("dropout", "colour_share"):
            require_number(name, getattr(self, name), below=1)
        require_number("frames_per_step", self.frames_per_step, positive=True)
        if self.seconds_per_step is not None:
            require_number("seconds_per_step", self.seconds_per_step, positive=True)
        require_choice("precision", self.precision, Precision)
        for name in ("value_shape", "dilations"):
            if not isinstance(values := getattr(self, name), tuple):
                raise SettingError(f"{name} must be a tuple of whole numbers, not {values!r}")
            for value in values:
                require_count(name, value)
        if self.value_shape[1:] not in ((), (2,), (3,)):
            raise SettingError(
                f"value_shape must be (values,) or (points, 2 or 3), not {self.value_shape}"
            )
        if len(self.value_names) not in (0, *self.value_shape[:1]):
            raise SettingError("value_names must name all the values or points, or none")
        if len(self.named_parts) not in (0, self.num_classes):
            raise SettingError("named_parts must have an entry for every class, or none")
        if (named := max(map(len, self.named_parts), default=0)) > self.num_parts:
            raise SettingError(f"a class has {named} named parts, so num_parts cannot be fewer")
        self._check_encoders()

    def _check_encoders(self) -> None:
        require_count("people", self.people, most=2)
        require_flag("crop", self.crop)
        if not re.fullmatch("[0-9a-f]{32}", str(self.video_weights)):
            raise SettingError(f"video_weights must be a hash, not {self.video_weights!r}")
        if not isinstance(self.channels, tuple):
            raise SettingError(f"channels must be a tuple of names, not {self.channels!r}")
        for name in self.channels:
            require_choice("channels", name, Channel)
        if isinstance(self.encoder, StepEncoder):
            return
        if not (isinstance(self.encoder, tuple) and self.encoder):
            raise SettingError("encoder must be names, or a lcnn_jax.StepEncoder(function, stream)")
        for encoder in self.encoder:
            require_choice("encoder", encoder, EncoderName)
        if "pixels" in self.encoder and not self.channels:
            raise SettingError("the encoder pixels needs channels of video to look at")
