"""The last step of listing a user's clips, from a manifest or from class folders."""

import unicodedata
from collections.abc import Sequence

from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.data.readers.names import natural_order
from lcnn_jax.errors import DataError

_MAX_SHOWN_PROBLEMS = 100


def clean_name(text: str) -> str:
    """One spelling for names that look alike: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def raise_problems(name: str, problems: Sequence[str]) -> None:
    """Raises one error that lists every problem, if there are any."""
    if len(problems) == 1:
        raise DataError(problems[0])
    if problems:
        shown = list(problems[:_MAX_SHOWN_PROBLEMS])
        if len(problems) > len(shown):
            shown.append(f"and {len(problems) - len(shown)} more")
        raise DataError("\n  ".join([f"{name} has {len(problems)} problems:", *shown]))


def listed_dataset(name: str, examples: Sequence[Example], problems: Sequence[str]) -> Dataset:
    """The dataset, or one error that lists every problem found."""
    raise_problems(name, problems)
    if not examples:
        raise DataError(f"{name}: lists no clips")
    classes = sorted({example.label for example in examples} - {""}, key=natural_order)
    return Dataset(name, tuple(classes), tuple(examples))
