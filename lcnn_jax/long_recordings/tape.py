"""Going through a stream that can be read only once: by index, or ahead on a thread."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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


def read_ahead(items: Iterable[Item], batch: int, batches: int) -> Iterator[Item]:
    """The same items, made in order on another thread. `map_ahead` is for independent ones."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        submitted = (pool.submit(list, itertools.islice(source, batch)) for _ in itertools.count())
        pending = deque(itertools.islice(submitted, batches))
        while ready := pending.popleft().result():
            pending.append(next(submitted))
            yield from ready
