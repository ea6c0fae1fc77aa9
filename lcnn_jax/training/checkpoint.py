"""A run's Orbax checkpoint. It holds host arrays, so it opens on any number of devices."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import orbax.checkpoint as ocp

from lcnn_jax.model.subnetwork import Params


class Checkpoint(NamedTuple):
    """The state after an epoch.

    Attributes:
        params: the model's variables.
        optimizer: the optimizer's state and the step count, as a flat list of arrays.
        history: the metrics of every epoch so far.
        finished: whether training is over.
    """

    params: Params
    optimizer: list[Any]
    history: list[dict[str, Any]]
    finished: bool


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Replace the checkpoint. The old one stays until the new one is whole."""
    arrays = jax.device_get({"params": checkpoint.params, "optimizer": checkpoint.optimizer})
    items = ocp.args.Composite(
        state=ocp.args.PyTreeSave(arrays),
        progress=ocp.args.JsonSave(
            {"history": checkpoint.history, "finished": checkpoint.finished}
        ),
    )
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1,
        enable_async_checkpointing=False,
        multiprocessing_options=_alone(),
        create=False,
    )
    folder.mkdir(exist_ok=True)
    with ocp.CheckpointManager(folder.resolve(), options=options) as manager:
        manager.save(len(checkpoint.history), args=items)


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """The latest checkpoint, if there is one. Nothing is written."""
    steps = [int(path.name) for path in folder.glob("*") if path.name.isdigit()]
    if not steps:
        return None
    items = ocp.args.Composite(state=ocp.args.PyTreeRestore(), progress=ocp.args.JsonRestore())
    handler = ocp.CompositeCheckpointHandler()
    with ocp.Checkpointer(handler, multiprocessing_options=_alone()) as checkpointer:
        stored = checkpointer.restore(folder.resolve() / str(max(steps)), args=items)
    return Checkpoint(**stored.state, **stored.progress)


def _alone() -> Any:
    """Otherwise Orbax waits for the other hosts to make the same call."""
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
