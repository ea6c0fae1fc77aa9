"""Progress bars, which show on a terminal and stay out of logs."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], title: str, total: int, unit: str) -> Iterable[Item]:
    return tqdm(items, title, total, leave=False, unit=unit, disable=None, dynamic_ncols=True)
