"""Knows the clips that shaped a run's weights, so that none is scored as a test."""

import io
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from lcnn_jax.errors import DataError, RunError
from lcnn_jax.preprocessing.copies import FINGERPRINT_VERSION, Fingerprint, Originals, fingerprint
from lcnn_jax.reading.clip import STREAM_NAMES, Clip, StreamName

_log = logging.getLogger(__name__)
_INDEXING = Lock()

Fingerprints = Mapping[StreamName, list[Fingerprint]]
# By the version of preprocessing that read the clips, and then by the streams that were hashed.
ContentHashes = Mapping[str, Mapping[str, list[str]]]


class SeenClips:
    """Exact copies are known by their hashes, and altered ones by their fingerprints.

    Prediction needs no fingerprints, so they are loaded when first asked for.
    """

    def __init__(
        self, run: str, hashes: ContentHashes, load: Callable[[], Fingerprints | None]
    ) -> None:
        self._hashes: dict[tuple[int, tuple[Any, ...]], frozenset[str]] = {
            (int(version), tuple(streams.split("+"))): frozenset(each)
            for version, by_streams in hashes.items()
            for streams, each in by_streams.items()
        }
        self._run, self._load = run, load
        self._originals: dict[StreamName, Originals] | None = None

    def __contains__(self, clip: Clip) -> bool:
        return self._has_hash_of(clip) or any(
            originals.of(fingerprint(clip, stream))
            for stream, originals in self._indexed().items()
            if stream in clip.streams
        )

    def fingerprints(self) -> Fingerprints:
        if (loaded := self._load()) is None:
            _log.warning(
                "%s has no fingerprints, so it knows only exact copies of its training "
                "clips. Repeating its training command adds them, and changes nothing else.",
                self._run,
            )
        return loaded or {}

    def _has_hash_of(self, clip: Clip) -> bool:
        for (version, streams), hashes in self._hashes.items():
            # No run was trained on what its version refuses.
            with suppress(DataError):
                if clip.as_read_by(version).content_hash(streams) in hashes:
                    return True
        return False

    def _indexed(self) -> dict[StreamName, Originals]:
        with _INDEXING:
            if self._originals is None:
                self._originals = {
                    key: Originals(each, key) for key, each in self.fingerprints().items()
                }
            return self._originals


def fingerprints_file(fingerprints: Fingerprints, run_id: str) -> bytes:
    """A `.npz` file, with each stream's clips end to end."""
    arrays: dict[str, Any] = {"version": FINGERPRINT_VERSION, "run": run_id}
    for stream, clips in fingerprints.items():
        values, positions, rates = zip(*clips, strict=True)
        arrays[f"{stream}_values"] = np.concatenate(values)
        arrays[f"{stream}_positions"] = np.concatenate(positions)
        arrays[f"{stream}_ends"] = np.cumsum([len(each) for each in values])
        arrays[f"{stream}_fps"] = rates
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def read_fingerprints(path: Path, run_id: str) -> Fingerprints | None:
    """None if there are none of this run's."""
    if not path.exists():
        return None
    with np.load(path, allow_pickle=False) as arrays:
        if arrays["run"] != run_id:
            return None
        if arrays["version"] > FINGERPRINT_VERSION:
            raise RunError(f"its fingerprints have version {arrays['version']}: upgrade lcnn-jax")

        def of(stream: StreamName) -> list[Fingerprint]:
            values, positions = (
                np.split(arrays[f"{stream}_{name}"], arrays[f"{stream}_ends"][:-1])
                for name in ("values", "positions")
            )
            return list(map(Fingerprint, values, positions, arrays[f"{stream}_fps"].tolist()))

        return {stream: of(stream) for stream in STREAM_NAMES if f"{stream}_ends" in arrays}
