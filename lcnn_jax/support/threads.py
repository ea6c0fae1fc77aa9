"""Works ahead on threads, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy  # noqa: F401 - its BLAS must be loaded to be found
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16


def thread_count() -> int:
    """A cluster's job may have only a few of its machine's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@cache
def shared_threads() -> ThreadPoolExecutor:
    """For short tasks that wait for no other."""
    return ThreadPoolExecutor(thread_count())


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`, on threads. `Executor.map` would hold every result that is not yet taken."""
    workers = thread_count()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    # NumPy's matrix products would start threads of their own, which spin while they wait.
    with _blas().limit(limits=1):
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
