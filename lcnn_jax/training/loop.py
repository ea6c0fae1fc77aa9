"""Algorithm 1: an epoch is the latent step, then a pass of updates."""

import math
from typing import Any, TypeAlias

import jax
import numpy as np

from lcnn_jax.errors import RunError
from lcnn_jax.layout import Layout
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.search import Inference, search
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.reporting.progress import progress
from lcnn_jax.training.prepared import PreparedClips
from lcnn_jax.training.settings import TrainSettings
from lcnn_jax.training.step import Batch, State, train_step

Metrics: TypeAlias = dict[str, Any]


def total_steps(settings: TrainSettings, clips: PreparedClips) -> int:
    assert settings.epochs is not None
    return settings.epochs * settings.steps_per_epoch(len(clips))


def run_epoch(
    state: State, epoch: int, clips: PreparedClips, config: ModelConfig, settings: TrainSettings
) -> tuple[State, Metrics]:
    """Train for one epoch, counted from 1. The result depends on the arguments alone."""
    layout = Layout.of(settings.batch_size)
    state = layout.copy(state)
    latent = centre = None
    if settings.objective == "algorithm1":
        latent = latent_step(state.params, clips, config, settings.batch_size)
        centre = layout.copy(latent.features.mean(axis=0))  # Eq. 8

    key, steps = jax.random.key(settings.seed), total_steps(settings, clips)
    batches = epoch_batches(clips.labels, epoch, settings)
    measures: list[Any] = []
    for indices in progress(batches, f"Epoch {epoch}/{settings.epochs}", len(batches), "step"):
        labels = layout.spread(clips.labels.take, indices)
        batch = Batch(clips.videos(indices, layout), labels, centre=centre)
        if latent is not None:
            batch = batch._replace(boundaries=layout.spread(latent.boundaries.__getitem__, indices))
        state, measured = train_step(state, batch, key, config, settings, steps)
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


def latent_step(
    params: Params, clips: PreparedClips, config: ModelConfig, batch_size: int
) -> Inference:
    """Each clip's best segmentation for its own label (Eq. 12), and its scores for all classes."""
    layout = Layout.of(batch_size)
    params = layout.copy(params)
    batches = _full_batches(np.arange(len(clips)), batch_size)
    found = []
    for indices in progress(batches, "Searching", len(batches), "batch"):
        videos, labels = clips.videos(indices, layout), layout.spread(clips.labels.take, indices)
        found.append(jax.device_get(layout.copy(search(params, videos, config, labels))))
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
    return _full_batches(random.permutation(order), settings.batch_size)


def is_finished(history: list[Metrics], settings: TrainSettings) -> bool:
    """Whether the epochs are used up, or the loss has not fallen for `patience` of them."""
    if len(history) == settings.epochs:
        return True
    if settings.patience is None or len(history) <= settings.patience:
        return False
    losses = [metrics["loss"] for metrics in history]
    best = min(losses[: -settings.patience])
    return min(losses[-settings.patience :]) > best - settings.tolerance * abs(best)


def _full_batches(order: np.ndarray, size: int) -> np.ndarray:
    """Fills the last batch with the first clips, so that every batch has one shape."""
    return np.resize(order, (math.ceil(len(order) / size), size))


def _require_finite(what: str, value: Any, epoch: int) -> None:
    if not np.isfinite(value):
        raise RunError(
            f"training stopped in epoch {epoch}: the {what} stopped being finite. Train into a "
            "new folder with a lower network_rate or classifier_rate."
        )
