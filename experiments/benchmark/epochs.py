"""The rows that time a pass over generated clips, which wait on disk as they do in training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.benchmark import peer_programs, scenes
from experiments.benchmark.cases import OURS, peer_entries
from experiments.benchmark.contenders import (
    TOLERANCE,
    Case,
    Check,
    Contender,
    Entry,
    Inputs,
    TorchContender,
)
from experiments.benchmark.networks import Network, Peer, lite_preset
from experiments.benchmark.paper_peer import PaperPeer, Sharing
from experiments.benchmark.programs import random_params
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.fit import run_epoch
from lcnn_jax.training.prepared import prepared_clips
from lcnn_jax.training.step import Batch, State, initial_state, train_step

_EPOCHS = 1000  # more than are ever timed, so that the rates never reach zero


@contextmanager
def stored_clips(config: ModelConfig, count: int, folder: Path) -> Iterator[LabelledArrays]:
    dataset = scenes.dataset(count, config.num_classes, colour=config.channels != ("depth",))
    with prepared_clips(dataset, random_params(config), config, folder) as (clips, _):
        yield clips


def epoch_case(network: Network, clips: LabelledArrays, try_compile: bool = False) -> Case:
    """Algorithm 1 on the `paper` network. Both sides read the same file."""
    config, settings = network.config, replace(network.settings, epochs=_EPOCHS)
    params = random_params(config)
    ours = _Epochs(run_epoch, clips, config, settings)

    def peer_epochs(trained_by: Sharing, peer: Peer, compiled: bool) -> Contender:
        searcher = peer.build(params, config)
        learner = PaperPeer(params, config, trained_by, chosen=True)
        infer = peer_programs.search(searcher, config, network.clips_at_once, compiled)
        step = peer_programs.training_step(learner, config, settings, compiled)
        share_weights = partial(searcher.copy_weights, learner)
        return TorchContender(peer_programs.epochs(infer, step, share_weights, clips, settings))

    peers = network.search_peers[:2]
    # The peer with our search may train in either way, since the device decides which is faster.
    entries = peer_entries(peers, partial(peer_epochs, "segments"), ours, try_compile)
    entries += peer_entries(peers[1:], partial(peer_epochs, "frames"), ours, try_compile)
    entries.insert(0, Entry(OURS, ours, entries[0].contender))
    check = Check(("loss",), (TOLERANCE,) * 2)  # the second epoch searches with the new weights
    title = network.title("epoch", f"{len(clips)} clips")
    return Case(title, len(clips), _no_inputs, entries, check)


def feeding_case(network: Network, clips: LabelledArrays) -> Case:
    """The `lite` preset as it trains, dropout included, against as many bare steps."""
    changes = {"channels": network.config.channels, "epochs": _EPOCHS}
    config, settings = lite_preset(network.config.num_classes, changes)
    first = np.arange(settings.batch_size)
    batch = Batch(*jax.device_put((clips.inputs[first], clips.labels[first])))
    bare = _Epochs(partial(_bare_steps, batch), clips, config, replace(settings, augment=False))
    entries = [
        Entry(f"{OURS}, bare steps", bare, None),
        Entry(
            f"{OURS}, from disk and augmented", _Epochs(run_epoch, clips, config, settings), None
        ),
    ]
    title = network.title("training from disk", f"{len(clips)} clips")
    return Case(title, len(clips), _no_inputs, entries)


class _Epochs(Contender):
    """Each call is the next epoch, by a function with the signature of `run_epoch`."""

    def __init__(
        self,
        run: Callable[..., tuple[State, dict[str, Any]]],
        clips: LabelledArrays,
        config: ModelConfig,
        settings: TrainSettings,
    ) -> None:
        self._run, self._clips, self._config, self._settings = run, clips, config, settings
        self._restart()

    def compile(self) -> None:
        self._next_epoch()
        self._restart()

    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        return self._next_epoch

    def _restart(self) -> None:
        params = jax.device_put(jax.tree.map(np.copy, random_params(self._config)))
        self._state, self._number = initial_state(params, self._settings), 0

    def _next_epoch(self) -> dict[str, Any]:
        self._number += 1
        self._state, metrics = jax.block_until_ready(
            self._run(self._state, self._number, self._clips, self._config, self._settings)
        )
        return metrics


def _bare_steps(
    batch: Batch,
    state: State,
    epoch: int,
    clips: LabelledArrays,
    config: ModelConfig,
    settings: TrainSettings,
) -> tuple[State, dict[str, Any]]:
    key, steps = jax.random.key(settings.seed), settings.steps_per_epoch(len(clips))
    for _ in range(steps):
        state, measures = train_step(state, batch, key, config, settings, _EPOCHS * steps)
    return state, {"loss": measures.loss}


def _no_inputs(key: jax.Array) -> Inputs:
    return ()
