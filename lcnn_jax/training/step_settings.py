"""What the preset `auto` takes from a sample of the clips."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lcnn_jax.errors import DataError
from lcnn_jax.model.chain.config import MAX_STATES, ChainConfig
from lcnn_jax.preprocessing.steps import active_span, step_count, values_at_steps
from lcnn_jax.reading.clip import Clip

_STEPS_A_SECOND, _USUAL_FPS = 15, 30
# Where a typical clip would have fewer or more steps than these, they are made shorter or longer.
_STEPS_A_CLIP = (24, 128)
_CONTEXT = 1.5  # times the length of a long activity
_MOST_TRAINING_STEPS = 256


def step_settings(sample: Sequence[Clip], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Fields of `ChainConfig`, but for those that are chosen."""
    open_ended = {"value_shape": (1,), "training_steps": 2 * MAX_STATES}
    given = ChainConfig(num_classes=2, **{**open_ended, **chosen})  # refuses impossible choices
    (stream,) = given.input.streams
    if not (clips := [clip for clip in sample if stream in clip.streams]):
        if sample and not given.encoder:
            raise DataError(
                f"{sample[0].name}: the preset auto takes features, or video through an encoder "
                "of your own; for video alone, choose lite"
            )
        return open_ended  # Reading names the faults.
    settings = _step_length(clips, chosen, given.states_per_class)
    if open_ended.keys() <= chosen.keys():
        return settings
    lengths = settings["frames_per_step"], settings["seconds_per_step"]
    encoded = [values_at_steps(clip, given.encoder, step_count(clip, *lengths)) for clip in clips]
    longest = np.quantile([np.ptp(active_span(values)) for values in encoded], 0.9)
    steps = max(min(_CONTEXT * longest, _MOST_TRAINING_STEPS), 4 * given.states_per_class)
    shape = _commonest(each.shape[1:] for each in encoded)
    alike = [clip for clip, each in zip(clips, encoded, strict=True) if each.shape[1:] == shape]
    names = () if given.encoder else _commonest(clip.feature_names for clip in alike)
    steps = 8 * math.ceil(steps / 8)
    return settings | {"value_shape": shape, "value_names": names, "training_steps": steps}


def _commonest(values: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return Counter(values).most_common(1)[0][0]


def _step_length(clips: list[Clip], chosen: Mapping[str, Any], states: int) -> dict[str, Any]:
    rates = [clip.source_frames / clip.duration for clip in clips if clip.duration]
    fps = float(np.median(rates)) if rates else _USUAL_FPS
    typical = float(np.median([clip.source_frames for clip in clips]))
    fewest = max(_STEPS_A_CLIP[0], 3 * states)
    frames = min(
        max(fps / _STEPS_A_SECOND, typical / max(_STEPS_A_CLIP[1], fewest)), typical / fewest
    )
    if chosen.get("seconds_per_step"):
        frames = chosen["seconds_per_step"] * fps
    frames = chosen.get("frames_per_step", round(frames, 4))
    is_timed = bool(rates) and "frames_per_step" not in chosen
    seconds = chosen.get("seconds_per_step", float(f"{frames / fps:.6g}") if is_timed else None)
    return {"frames_per_step": frames, "seconds_per_step": seconds}
