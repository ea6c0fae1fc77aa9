"""Generated RGB-D activities: a figure performs four movements in an order that is its class."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.figure import MOVEMENTS, draw_figure
from lcnn_jax.errors import require_count
from lcnn_jax.reading.clip import Clip
from lcnn_jax.reading.read import read_clip

_STEPS = 4
_FPS = 15
_FRAMES = (48, 80)
# Each of the first three movements takes this share of a clip, and the last at least the lower.
_SHARES = (0.17, 0.31)


def generate_dataset(
    *, num_classes: int = 6, num_subjects: int = 8, takes: int = 2, seed: int = 0
) -> Dataset:
    """Clips with known boundaries. Odd subjects are for training and even ones for testing.

    Every six classes are orders of the same four movements, so only the order tells them apart.
    """
    require_count("num_classes", num_classes, least=2, most=90)
    require_count("num_subjects", num_subjects, least=2)
    require_count("takes", takes)
    require_count("seed", seed, least=0)
    orders = [
        order
        for movements in itertools.combinations(MOVEMENTS, _STEPS)
        for order in list(itertools.permutations(movements))[::4]
    ][:num_classes]
    examples = []
    for (index, order), subject, take in itertools.product(
        enumerate(orders), range(1, num_subjects + 1), range(1, takes + 1)
    ):
        clip_seed = (seed, index, subject, take)
        cuts = random_cuts(np.random.default_rng(clip_seed))
        name = f"c{index + 1}_s{subject}_t{take}"
        examples.append(
            Example(
                id=name,
                label="-".join(order),
                read=partial(_render, order, cuts, (seed, subject), clip_seed),
                subjects=(str(subject),),
                split="train" if subject % 2 else "test",
                boundaries=cuts[1:-1],
            )
        )
    classes = tuple("-".join(order) for order in orders)
    return Dataset("generated", classes, tuple(examples), generated=True)


def random_cuts(random: np.random.Generator) -> tuple[int, ...]:
    """The frame at which each movement starts, and then the clip's length."""
    frames = random.integers(*_FRAMES)
    while (shares := random.uniform(*_SHARES, _STEPS - 1)).sum() > 1 - _SHARES[0]:
        pass
    return (0, *(round(frames * share) for share in shares.cumsum()), int(frames))


def _render(
    order: Sequence[str], cuts: Sequence[int], subject_seed: tuple, clip_seed: tuple
) -> Clip:
    movement_of_frame = np.repeat(order, np.diff(cuts))
    rgb, depth = draw_figure(
        movement_of_frame, np.random.default_rng(subject_seed), np.random.default_rng(clip_seed)
    )
    return read_clip(rgb, depth, fps=_FPS)
