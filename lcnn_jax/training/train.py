"""Trains a model into a run folder, or resumes the run that is there."""

import hashlib
import logging
import time
from collections import Counter
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lcnn_jax.choices import DEFAULT_PRESET, Preset
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.prepare import PREPROCESSING_VERSION, streams_needed
from lcnn_jax.data.sources import as_dataset
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.model import network
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import PRETRAINED
from lcnn_jax.model.resnet import ResNetNetwork
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.trained import Model, load
from lcnn_jax.training.checkpoint import Checkpoint
from lcnn_jax.training.description import FORMAT_VERSION, Description, plain
from lcnn_jax.training.loop import Metrics, is_finished, latent_step, run_epoch, total_steps
from lcnn_jax.training.prepared import PreparedClips, prepared_clips
from lcnn_jax.training.presets import resolve_preset
from lcnn_jax.training.run import RunFolder
from lcnn_jax.training.settings import TrainSettings
from lcnn_jax.training.step import State, initial_state
from lcnn_jax.training.transfer import transfer

_log = logging.getLogger(__name__)

# Quick epochs are not each worth a checkpoint.
SECONDS_BETWEEN_CHECKPOINTS = 5.0


def train(
    data: Dataset | str | PathLike[str],
    out: str | PathLike[str],
    *,
    preset: Preset | None = None,
    fold: int | None = None,
    init: Model | str | PathLike[str] | None = None,
    pretrained: str | PathLike[str] | None = None,
    monitor: Dataset | None = None,
    **changes: Any,
) -> Model:
    """Train on a dataset's training side. The same call resumes an interrupted run.

    Args:
        data: a built dataset's name, a folder of class folders, a CSV manifest, or a `Dataset`.
        out: the run folder. It must be new or empty, or hold a run of this same call.
        preset: the model and its way of learning. By default that of `init`, or else `lite`.
        fold: the fold to hold out. Without it, a dataset with folds is trained on whole.
        init: a run whose sub-networks are the starting point.
        pretrained: for `resnet18`, a folder with its weights; by default the Hugging Face hub's.
        monitor: clips to score after each epoch; by default the validation side. They are only
            reported on: they choose nothing.
        **changes: any field of `ModelConfig` or `TrainSettings`.
    """
    dataset = as_dataset(data)
    training = _training_side(dataset, fold)
    if monitor is None:
        monitor = dataset.side("validation", fold)
    parent = init if init is None or isinstance(init, Model) else load(init)
    preset = preset or (parent.description.preset if parent else DEFAULT_PRESET)
    streams = training.examples[0].read().streams
    config, settings = resolve_preset(preset, len(training.classes), streams, changes)
    settings = settings.for_clips(len(training))
    frozen = _frozen_weights(config, pretrained, parent)
    given = parent.params | frozen if parent else frozen
    command: dict[str, Any] = {
        "preset": preset,
        "model": plain(config),
        "training": plain(settings),
        "classes": list(training.classes),
        "fold": fold,
        "init": _hash(*jax.tree.leaves(given)) if given else None,
    }

    run = RunFolder(Path(out).expanduser())
    with run.writing(), ExitStack() as files:
        run.require_same(command)
        params = network.init(
            jax.random.key(settings.seed), config, pretrained=frozen.get(PRETRAINED)
        )
        if parent is not None:
            params = transfer(parent.params, parent.config, params, config)
        clips = files.enter_context(
            prepared_clips(
                training, params, config, run.path, use_all_streams="channels" not in changes
            )
        )
        monitored = files.enter_context(
            prepared_clips(monitor.with_classes(training.classes), params, config, run.path)
        )
        command["clips"] = _hash(clips.labels, np.array(clips.hashes))
        run.require_same(command)
        run.describe(_describe(command, training, clips, config, parent))
        params.pop(PRETRAINED, None)  # a step would copy them
        state = initial_state(params, settings, total_steps(settings, clips))
        _learn(run, state, frozen, clips, monitored, config, settings)
    return load(run.path, subnetwork=config.subnetwork)


def pretrain(
    data: Dataset | str | PathLike[str],
    out: str | PathLike[str],
    *,
    preset: Preset | None = None,
    **options: Any,
) -> Model:
    """Section 5.2: `train` on grey frames, equal segments and softmax; by default as `paper`."""
    recipe: dict[str, Any] = {"channels": ("grey",), "equal_segments": True, "loss": "softmax"}
    return train(data, out, preset=preset or "paper", **(recipe | options))


def _training_side(dataset: Dataset, fold: int | None) -> Dataset:
    """The training clips, with only the classes that they have."""
    training = dataset.side("train", fold)
    counts = Counter(example.label for example in training)
    if len(counts) < 2:
        raise DataError(
            f"{dataset.name}: training needs at least two classes, but the training side has "
            f"{len(training)} clips of {len(counts)}"
        )
    if absent := [name for name in dataset.classes if name not in counts]:
        _log.warning("No training clip is labelled %s, so the model lacks it", ", ".join(absent))
    if dataset.folds and fold is None:
        _log.warning("No fold was chosen, so all of %s is used for training", dataset.name)
    return training.with_classes(tuple(name for name in dataset.classes if name in counts))


def _frozen_weights(
    config: ModelConfig, folder: str | PathLike[str] | None, parent: Model | None
) -> Params:
    if not isinstance(config.subnetwork, ResNetNetwork):
        if folder is not None:
            raise SettingError("pretrained weights are for the resnet18 preset only")
        return {}
    if folder is None and parent and PRETRAINED in parent.params:
        return {PRETRAINED: parent.params[PRETRAINED]}
    from lcnn_jax.pretrained import load_resnet18

    return {PRETRAINED: load_resnet18(folder)}


def _describe(
    command: dict[str, Any],
    training: Dataset,
    clips: PreparedClips,
    config: ModelConfig,
    parent: Model | None,
) -> Description:
    seen = dict(parent.description.seen) if parent else {}
    streams = "+".join(streams_needed(config))
    seen[streams] = sorted({*seen.get(streams, ()), *clips.hashes})
    lengths = zip(
        ("frames", "seconds"), np.percentile(clips.lengths, (10, 50, 90), 0).T, strict=True
    )
    return Description(
        format_version=FORMAT_VERSION,
        preprocessing_version=PREPROCESSING_VERSION,
        data=training.name,
        generated=training.generated,
        subjects=sorted({subject for example in training for subject in example.subjects}),
        seen=seen,
        lengths={unit: row.round(3).tolist() for unit, row in lengths if np.isfinite(row).all()},
        **command,
    )


def _learn(
    run: RunFolder,
    state: State,
    frozen: Params,
    clips: PreparedClips,
    monitored: PreparedClips,
    config: ModelConfig,
    settings: TrainSettings,
) -> None:
    history: list[Metrics] = []
    if stored := run.checkpoint():
        history = stored.history
        rest = jax.tree.unflatten(jax.tree.structure(state[1:]), stored.optimizer)
        state = jax.device_put(State({name: stored.params[name] for name in state.params}, *rest))
        _log.info("%s already has %d epochs", run.path, len(history))

    saved_at = -np.inf
    while not is_finished(history, settings):
        started = time.monotonic()
        state, metrics = run_epoch(state, len(history) + 1, clips, config, settings)
        if len(monitored):
            scores = latent_step(state.params, monitored, config, settings.batch_size).scores
            metrics["monitored_accuracy"] = float(np.mean(scores.argmax(1) == monitored.labels))
        history.append(metrics | {"seconds": round(time.monotonic() - started, 3)})
        run.write_metrics(history)
        finished = is_finished(history, settings)
        if finished or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            run.save(
                Checkpoint(state.params | frozen, jax.tree.leaves(state[1:]), history, finished)
            )
            saved_at = time.monotonic()
        figures = "  ".join(f"{name} {value:.3f}" for name, value in list(metrics.items())[1:])
        _log.info("Epoch %d/%d  %s", len(history), settings.epochs, figures)


def _hash(*arrays: np.ndarray) -> str:
    content = b"".join(np.asarray(array).tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:32]
