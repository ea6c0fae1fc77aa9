"""The core of training, Algorithm 1: from arrays and resolved settings to weights."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import numpy as np

from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.errors import RunError
from lcnn_jax.model.inference import Config, search
from lcnn_jax.model.results import Batch, Inference
from lcnn_jax.settings import TrainSettings
from lcnn_jax.support.progress import progress
from lcnn_jax.support.sharding import Sharding
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.step import State, train_step

Metrics: TypeAlias = dict[str, Any]


def fit(
    state: State,
    clips: LabelledArrays,
    config: Config,
    settings: TrainSettings,
    *,
    history: Sequence[Metrics] = (),
    monitored: LabelledArrays | None = None,
) -> Iterator[tuple[State, list[Metrics]]]:
    """Yields the state and the history after each epoch, going on from those that are given."""
    history = list(history)
    while not is_finished(history, settings):
        started = time.monotonic()
        state, metrics = run_epoch(state, len(history) + 1, clips, config, settings)
        if monitored:
            scores = search_all(state.params, monitored, config, settings.batch_size).scores
            metrics["monitored_accuracy"] = float(np.mean(scores.argmax(1) == monitored.labels))
        history = [*history, metrics | {"seconds": round(time.monotonic() - started, 3)}]
        yield state, history


def run_epoch(
    state: State, epoch: int, clips: LabelledArrays, config: Config, settings: TrainSettings
) -> tuple[State, Metrics]:
    """Train for one epoch, counted from 1. The result depends on the arguments alone."""
    sharding = Sharding.of(settings.batch_size)
    state = sharding.copy(state)
    latent = centre = None
    if settings.objective == "algorithm1":
        latent = search_all(state.params, clips, config, settings.batch_size)
        centre = sharding.copy(latent.features.mean(axis=0))  # Eq. 8

    assert settings.epochs is not None
    key = jax.random.key(settings.seed)
    steps = settings.epochs * settings.steps_per_epoch(len(clips))
    of_any_length = replace(settings, epochs=None)  # or each length would be compiled anew
    batches = epoch_batches(clips.labels, epoch, settings)
    measures: list[Any] = []
    for indices in progress(batches, f"Epoch {epoch}/{settings.epochs}", len(batches), "step"):
        batch = Batch(*clips.batch(indices, sharding), centre=centre)
        if latent is not None:
            batch = batch._replace(
                boundaries=sharding.spread(latent.boundaries.__getitem__, indices)
            )
        state, measured = train_step(state, batch, key, config, of_any_length, steps)
        # Waiting for the step before this one keeps the device busy and the queue short.
        if measures:
            _require_finite("loss", measures[-1].loss, epoch)
        measures.append(measured)
    losses, correct, features = (
        np.stack(column) for column in zip(*jax.device_get(measures), strict=True)
    )
    _require_finite("loss", losses[-1], epoch)
    params = jax.device_get(state.params)
    _require_finite("weights", sum(leaf.sum() for leaf in jax.tree.leaves(params)), epoch)

    features = features.reshape(-1, features.shape[-1])
    weights = params["params"]["classifier"]["kernel"]
    return state, {
        "epoch": epoch,
        "loss": float(losses.mean()),
        "accuracy": float(correct.mean()),
        "radius": float(np.linalg.norm(features - features.mean(axis=0), axis=1).max()),
        "margin": float(1 / np.linalg.norm(weights, axis=0).max()),
    }


def search_all(params: Params, clips: LabelledArrays, config: Config, batch_size: int) -> Inference:
    """Each clip's best segmentation for its own label (Eq. 12), and its scores for all classes."""
    sharding = Sharding.of(batch_size)
    params = sharding.copy(params)
    batches = full_batches(np.arange(len(clips)), batch_size)
    found = []
    for indices in progress(batches, "Searching", len(batches), "batch"):
        inputs, labels = clips.batch(indices, sharding)
        found.append(jax.device_get(sharding.copy(search(params, inputs, config, labels))))
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[: len(clips)], *found)


def epoch_batches(labels: np.ndarray, epoch: int, settings: TrainSettings) -> np.ndarray:
    """The clips of each step of an epoch, `[steps, batch]`."""
    random = np.random.default_rng((settings.seed, epoch))
    order = np.arange(len(labels))
    if settings.balance_classes:
        classes = random.permutation(np.unique(labels))
        share = math.ceil(len(labels) / len(classes))
        draws = [np.resize(random.permutation(order[labels == c]), share) for c in classes]
        order = np.stack(draws, axis=1).ravel()[: len(labels)]
    return full_batches(random.permutation(order), settings.batch_size)


def is_finished(history: list[Metrics], settings: TrainSettings) -> bool:
    """Whether the epochs are used up, or the loss has not fallen for `patience` of them."""
    if len(history) == settings.epochs:
        return True
    if settings.patience is None or len(history) <= settings.patience:
        return False
    losses = [metrics["loss"] for metrics in history]
    best = min(losses[: -settings.patience])
    return min(losses[-settings.patience :]) > best - settings.tolerance * abs(best)


def full_batches(order: np.ndarray, size: int) -> np.ndarray:
    """Fills the last batch with the first clips, so that every batch has one shape."""
    return np.resize(order, (math.ceil(len(order) / size), size))


def _require_finite(what: str, value: Any, epoch: int) -> None:
    if not np.isfinite(value):
        raise RunError(
            f"training stopped in epoch {epoch}: the {what} stopped being finite. Train into a "
            "new folder with a lower network_rate or classifier_rate."
        )
