"""Which encoders the preset `auto` uses, decided from the training clips alone."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.sampling import usual_streams
from lcnn_jax.encoders.pose.encoder import tracks_in
from lcnn_jax.encoders.pose.networks import FRAME_SIDE
from lcnn_jax.encoders.pose.skeleton import JOINTS
from lcnn_jax.errors import DataError
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.preprocessing.inputs import as_read_for
from lcnn_jax.preprocessing.steps import active_span, shared_units
from lcnn_jax.reading.clip import Clip
from lcnn_jax.support.threads import map_ahead

_log = logging.getLogger(__name__)

_WITH_A_BODY = 0.7  # of the clips
# The trial that shows whether pixels add to joints.
_TRIAL_CLIPS, _TRIAL_CLIPS_OF_A_CLASS, _SLOTS, _RIDGE = 160, 6, 5, 0.05
_FEWEST_MENDED, _LEAST_MENDED = 3, 0.3  # mistakes, and their share


def candidate_encoders(sample: Sequence[Clip], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """All that the clips' streams allow, before looking at what they show."""
    streams = usual_streams(sample)
    usual = tuple(
        name for stream, name in (("rgb", "colour"), ("depth", "depth")) if stream in streams
    )
    channels = ChainConfig(num_classes=2, channels=chosen.get("channels", usual)).channels
    if "features" in streams and "channels" not in chosen:
        return {"encoder": ("features",), "channels": channels}
    video = ("pose", "pixels") if "depth" in channels else ("pixels",)
    return {"encoder": video if channels else ("features",), "channels": channels}


def choose_encoders(
    config: ChainConfig, sample: list[Clip], chosen: Mapping[str, Any], training: Dataset | None
) -> dict[str, Any]:
    """Narrows the candidates in `config` down, and says what is left."""
    if not isinstance(config.encoder, tuple) or "pose" not in config.encoder:
        if "encoder" not in chosen:
            _log.info("Encoder: %s", "features" if config.encoder == ("features",) else "pixels")
        return {"channels": ()} if config.encoder == ("features",) else {}
    tracks = list(map_ahead(lambda clip: tracks_in(clip, config.input.count(clip)), sample))
    found = [each for each in tracks if each and each[0].is_seen.mean() > 0.3]
    people = {"people": 2 if sum(len(each) == 2 for each in found) > len(found) / 2 else 1}
    if "encoder" in chosen:
        return people
    if len(found) < _WITH_A_BODY * len(sample):
        _log.info("Encoder: pixels, as a body was found in %d of %d clips", len(found), len(sample))
        return {"encoder": ("pixels",)}

    config = replace(config, people=chosen.get("people", people["people"]))
    # A person who overfills the frame has hands large enough to see, and legs that are not there.
    is_close = np.median([each[0].log_heights.mean() for each in found]) > np.log(FRAME_SIDE)
    wanted = _helpful_channels(config, training) if training and config.crop else set()
    wanted |= {"depth"} if is_close or not config.crop else set()
    wanted |= set(chosen.get("channels", ())) - {"depth"}
    channels = tuple(name for name in config.channels if name in wanted)
    who = "one person" if config.people == 1 else "two people"
    if not channels:
        _log.info("Encoder: pose, of %s in the depth", who)
        return people | {"encoder": ("pose",), "channels": ("depth",)}
    _log.info("Encoders: pose, of %s, and the pixels of %s", who, " and ".join(channels))
    return people | {"channels": channels}


def _helpful_channels(config: ChainConfig, training: Dataset) -> set[str]:
    """Those whose pixels mend many of the joints' mistakes, on people who were held out."""

    def summarise(example: Example) -> list[np.ndarray] | None:
        try:
            blocks = config.input.encode(as_read_for(example.read(), config.input))
        except DataError:  # Preparing names it.
            return None
        return _summaries(blocks)

    examples = _trial_examples(training)
    read = [pair for pair in zip(examples, map_ahead(summarise, examples), strict=True) if pair[1]]
    if not read:
        return set()
    labels = np.array([example.label for example, _ in read])
    groups = np.array([(*example.subjects, example.id)[0] for example, _ in read])
    if len(set(groups)) == 1:
        groups = np.arange(len(groups))
    joints, *others = (
        _kernel(np.stack(own)) for own in zip(*(each for _, each in read), strict=True)
    )
    alone = _mistakes(joints, labels, groups)
    most = alone - max(_FEWEST_MENDED, _LEAST_MENDED * alone)
    channels = sorted(config.channels, key=lambda name: name != "depth")
    return {
        name
        for name, kernel in zip(channels, others, strict=False)
        if _mistakes((joints + kernel) / 2, labels, groups) <= most
    }


def _trial_examples(training: Dataset) -> list[Example]:
    """A few of each class, from all through it."""
    by_class = defaultdict(list)
    for example in training:
        by_class[example.label].append(example)
    classes = [each for each in by_class.values() if len(each) > 1]
    classes = classes[:: 1 + len(classes) * _TRIAL_CLIPS_OF_A_CLASS // (2 * _TRIAL_CLIPS)]
    count = max(_TRIAL_CLIPS_OF_A_CLASS, _TRIAL_CLIPS // max(len(classes), 1))
    return [
        own[at * len(own) // min(count, len(own))]
        for own in classes
        for at in range(min(count, len(own)))
    ]


def _summaries(blocks: list[np.ndarray]) -> list[np.ndarray]:
    """Each block's mean and spread in a few slots of the activity. The joints come first."""
    centre = blocks[0][:, : len(JOINTS)].mean(axis=1, keepdims=True)
    joints = np.nan_to_num(np.concatenate([blocks[0] - centre, centre - centre.mean(axis=0)], 1))
    start, end = active_span(blocks[0])
    slots = np.linspace(start, end - 1, 4 * _SLOTS).round().astype(int).reshape(_SLOTS, -1)
    summaries = []
    for values in (joints / (joints.std() or 1), *map(np.nan_to_num, blocks[1:])):
        means = values[slots].mean(axis=1)
        parts = [means - means.mean(axis=0), values[slots].std(axis=1), means.mean(0)[None]]
        summaries.append(np.concatenate(parts).ravel().astype(np.float32))
    return summaries


def _kernel(summaries: np.ndarray) -> np.ndarray:
    scaled = (summaries - summaries.mean(axis=0)) / (shared_units(summaries.std(axis=0)) + 1e-12)
    products = np.float64(scaled @ scaled.T)
    distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    return np.exp(-distances / (distances.mean() or 1))


def _mistakes(kernel: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> int:
    """Of ridge regression that holds out each group in turn, in closed form."""
    classes, truth = np.unique(labels, return_inverse=True)
    targets = np.eye(len(classes))[truth]
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
    held_out = targets - np.linalg.solve(inverse * (groups[:, None] == groups), inverse @ targets)
    return int((held_out.argmax(axis=1) != truth).sum())
