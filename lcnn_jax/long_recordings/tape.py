"""Indexing into a stream that is read once."""

from collections import deque
from collections.abc import Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Tape(Generic[Item]):
    """Reads as far as the index asked for, and remembers only the last `memory` items."""

    def __init__(self, items: Iterable[Item], length: int, memory: int) -> None:
        self._items = iter(items)
        self._length = length
        self._recent: deque[Item] = deque(maxlen=memory)
        self._read = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Item:
        while self._read <= index:
            self._recent.append(next(self._items))
            self._read += 1
        return self._recent[index - self._read]
