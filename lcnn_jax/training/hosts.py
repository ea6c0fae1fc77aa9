"""Keeps the processes of `jax.distributed` in step. With a single process, this does nothing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from lcnn_jax.errors import RunError


@contextmanager
def on_all_hosts() -> Iterator[bool]:
    """If the block fails on one host, it fails on all. Yields whether this host is the writer."""
    try:
        yield jax.process_index() == 0
    except Exception:
        _from_all_hosts(np.array([True]))
        raise
    if len(failed := np.flatnonzero(_from_all_hosts(np.array([False])))):
        raise RunError(f"host {failed[0]} stopped: its output gives the cause")


def require_agreement(text: str, advice: str) -> None:
    """Stop unless every host has the same text."""
    digests = _from_all_hosts(np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8))
    if (digests != digests[0]).any():
        raise RunError(f"the hosts disagree: {advice}")


def _from_all_hosts(values: np.ndarray) -> np.ndarray:
    return values[None] if jax.process_count() == 1 else process_allgather(values)
