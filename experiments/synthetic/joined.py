"""Activities with known cuts, made by joining real actions end to end."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import DataError, require_count
from lcnn_jax.preprocessing.timing import kept_frames_at
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.read import read_clip
from lcnn_jax.reading.reduce import MAX_FRAMES

_ACTIONS = 4
_SHARES = (0.1, 0.4)


def joined_dataset(
    dataset: Dataset, *, num_classes: int = 10, clips_per_subject: int = 6, seed: int = 0
) -> Dataset:
    """A dataset whose classes are sequences of four distinct actions of another.

    Each clip joins four whole takes of one subject, each retimed to a random share of the clip. It
    keeps their subject and their split or fold, and has its cuts in `boundaries`.

    Args:
        dataset: clips of single actions, with subjects, and of one frame size.
        num_classes: how many sequences to draw.
        clips_per_subject: of each class. A subject who lacks one of its actions has none.
        seed: decides the sequences, the takes and the cuts.
    """
    if len(dataset.classes) < _ACTIONS:
        raise DataError(f"{dataset.name} has fewer than the {_ACTIONS} classes that a clip joins")
    require_count(
        "num_classes", num_classes, least=2, most=math.perm(len(dataset.classes), _ACTIONS)
    )
    require_count("clips_per_subject", clips_per_subject)
    require_count("seed", seed, least=0)
    sequences = _sequences(dataset.classes, num_classes, np.random.default_rng(seed))
    examples = []
    for (label, actions), (performer, takes_of), take in itertools.product(
        sequences.items(), _takes_by_performer(dataset).items(), range(clips_per_subject)
    ):
        if not takes_of.keys() >= set(actions):
            continue
        name = f"{label}/{performer}/{take + 1}"
        # Seeded by name, so that a clip is the same whichever other subjects are present.
        random = np.random.default_rng((seed, *name.encode()))
        takes = [takes_of[action][random.integers(len(takes_of[action]))] for action in actions]
        shares = random.uniform(*_SHARES, _ACTIONS)
        cuts = (0, *(round(MAX_FRAMES * end) for end in shares.cumsum() / shares.sum()))
        read = partial(_join, takes, cuts)
        examples.append(replace(takes[0], id=name, label=label, read=read, boundaries=cuts[1:-1]))
    if not examples:
        raise DataError(f"no subject of {dataset.name} performs all the actions of any sequence")
    return Dataset(f"{dataset.name}, joined", tuple(sequences), tuple(examples), dataset.generated)


def _sequences(
    actions: Sequence[str], count: int, random: np.random.Generator
) -> dict[str, list[str]]:
    sequences: dict[str, list[str]] = {}
    while len(sequences) < count:
        drawn = [actions[index] for index in random.choice(len(actions), _ACTIONS, replace=False)]
        sequences[" > ".join(drawn)] = drawn
    return sequences


def _takes_by_performer(dataset: Dataset) -> dict[str, dict[str, list[Example]]]:
    """Takes by action. A subject on two sides counts as two, so that no take crosses sides."""
    takes: dict[str, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for example in dataset:
        if not example.subjects:
            raise DataError(f"{dataset.name}: joining needs subjects, but {example.id} names none")
        performer = f"{'+'.join(example.subjects)}/{example.split or example.fold or 'train'}"
        takes[performer][example.label].append(example)
    return takes


def _join(takes: Sequence[Example], cuts: Sequence[int]) -> Clip:
    clips = [take.read() for take in takes]
    kept = [
        kept_frames_at(clip, (np.arange(length) + 0.5) / length)
        for clip, length in zip(clips, np.diff(cuts), strict=True)
    ]
    streams = {}
    for stream in clips[0].streams:
        pieces = [clip.frames(stream)[frames] for clip, frames in zip(clips, kept, strict=True)]
        if len({piece.shape[1:] for piece in pieces}) > 1:
            names = ", ".join(take.id for take in takes)
            raise DataError(f"{names} cannot be joined: their frames differ in size")
        streams[stream] = np.concatenate(pieces)
    return read_clip(streams.get("rgb"), streams.get("depth"))
