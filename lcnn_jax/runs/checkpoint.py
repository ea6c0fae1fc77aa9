"""A run's Orbax checkpoint. It holds host arrays, so it opens on any number of devices."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import RunError
from lcnn_jax.runs.description import hash_arrays
from lcnn_jax.support.files import sync_tree


class Checkpoint(NamedTuple):
    """The state after an epoch.

    Attributes:
        params: the model's variables.
        optimizer: the optimizer's state and the step count, as a flat list of arrays.
        history: the metrics of every epoch so far.
        finished: whether training is over.
        run: the hash of the `run.json` that it belongs to. Format 1 has none.
    """

    params: Params
    optimizer: list[Any]
    history: list[dict[str, Any]]
    finished: bool
    run: str | None = None


def saved_epochs(folder: Path) -> list[int]:
    """The latest first. There are several only after a kill, or a copy from another run."""
    return sorted(
        (int(path.name) for path in folder.glob("*") if path.name.isdigit()), reverse=True
    )


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Replace the checkpoint. The old one stays until the new one is whole, and on the disk."""
    arrays = jax.device_get({"params": checkpoint.params, "optimizer": checkpoint.optimizer})
    progress = {name: getattr(checkpoint, name) for name in ("history", "finished", "run")}
    items = ocp.args.Composite(
        state=ocp.args.PyTreeSave(arrays),
        progress=ocp.args.JsonSave(progress | {"checksum": _checksum(arrays, progress)}),
    )
    folder.mkdir(exist_ok=True)
    epoch = len(checkpoint.history)
    shutil.rmtree(folder / str(epoch), ignore_errors=True)  # Another run's, or a damaged one.
    options = ocp.CheckpointManagerOptions(
        enable_async_checkpointing=False, multiprocessing_options=_alone(), create=False
    )
    with ocp.CheckpointManager(folder.resolve(), options=options) as manager:
        manager.save(epoch, args=items, force=True)
    sync_tree(folder)
    for other in set(saved_epochs(folder)) - {epoch}:
        shutil.rmtree(folder / str(other))


def load_checkpoint(folder: Path, epoch: int) -> Checkpoint:
    """Nothing is written."""
    items = ocp.args.Composite(state=ocp.args.PyTreeRestore(), progress=ocp.args.JsonRestore())
    handler = ocp.CompositeCheckpointHandler()
    with ocp.Checkpointer(handler, multiprocessing_options=_alone()) as checkpointer:
        stored = checkpointer.restore(folder.resolve() / str(epoch), args=items)
    progress = dict(stored.progress)
    if "run" in progress and progress.pop("checksum") != _checksum(stored.state, progress):
        raise RunError("its checkpoint is damaged: the checksum does not match")
    return Checkpoint(**stored.state, **progress)


def _checksum(arrays: dict[str, Any], progress: dict[str, Any]) -> str:
    text = json.dumps(progress, sort_keys=True).encode()
    return hash_arrays(np.frombuffer(text, np.uint8), *jax.tree.leaves(arrays))


def _alone() -> Any:
    """Otherwise Orbax waits for the other hosts to make the same call."""
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
