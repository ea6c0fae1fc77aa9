"""Tells whether the runs in a folder belong to a command, whatever its files are called."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from experiments.harness.plan import Variant
from lcnn_jax.data.dataset import Dataset, Example
from lcnn_jax.errors import RunError
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.runs.plain_settings import plain
from lcnn_jax.support.files import write_atomically
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead

PLAN_FILE = "experiment.json"
RUNS = "runs"

Identity: TypeAlias = dict[str, Any]

_HASHED = ("clips", "starting weights")


def clips_hash(dataset: Dataset) -> str:
    """A hash of every clip's pixels, label, subjects, side and boundaries."""

    def content(e: Example) -> bytes:
        clip = e.read().as_read_by(1)  # so that a better reader does not make them other clips
        facts = (clip.content_hash(clip.streams), e.label, e.subjects, e.split, e.fold)
        return repr((facts, e.boundaries)).encode()

    return _hash(progress(map_ahead(content, dataset), "Reading", len(dataset), "clip"))


def variant_identity(variant: Variant, original: Dataset) -> Identity:
    """All that decides a variant's results but the original clips, the seed and the fold."""
    config, settings = variant.resolved(original)
    model = plain(config)
    del model["preprocessing_version"]  # A run that has begun keeps its own.
    return {
        "preset": variant.preset,
        **model,
        **plain(settings),
        "starting weights": variant.init and _weights_hash(RunFolder(variant.init)),
        "derivation": plain(variant.data.steps),
    }


def claim(folder: Path, planned: Mapping[str, Identity]) -> None:
    """Store the plan, which must include every run that the folder has begun, unchanged."""
    for name, stored in _stored_plan(folder).items():
        if not RunFolder(folder / RUNS / name).exists:
            continue
        if name not in planned:
            raise _different(folder, f"this one has no run {name}")
        changes = [
            f"different {key}"
            if key in _HASHED
            else f"{key} was {stored.get(key)}, and is now {new}"
            for key, new in planned[name].items()
            if key in stored and _differs(stored[key], new)
        ]
        if changes:
            raise _different(folder, "; ".join(changes))
    write_atomically(folder / PLAN_FILE, json.dumps(planned, indent=2) + "\n")


def _differs(stored: Any, new: Any) -> bool:
    """A setting that is newer than the plan does not count: its runs go on without it."""
    if isinstance(stored, dict) and isinstance(new, dict):
        return any(_differs(value, new.get(key)) for key, value in stored.items())
    return stored != new


def _stored_plan(folder: Path) -> dict[str, Identity]:
    path = folder / PLAN_FILE
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        return {name: dict(identity) for name, identity in stored.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise RunError(f"{path} is damaged, or is not an experiment's plan") from error


def _different(folder: Path, difference: str) -> RunError:
    return RunError(
        f"{folder} holds the runs of a different command ({difference}). It is unchanged: choose "
        "a new folder with --out, or delete it."
    )


def _weights_hash(run: RunFolder) -> str:
    """From the checkpoint's bytes, since loading the weights would start a JAX backend."""
    run.description()
    files = sorted(path for path in (run.path / "checkpoint").rglob("*") if path.is_file())
    return _hash(path.read_bytes() for path in files)


def _hash(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:32]
