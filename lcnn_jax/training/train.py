"""Trains a model into a run folder, or resumes the run that is there."""

import logging
import time
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from os import PathLike
from typing import Any

import jax
import numpy as np

from lcnn_jax.choices import DEFAULT_PRESET, Preset
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import require_two_classes
from lcnn_jax.data.prepare import streams_needed
from lcnn_jax.data.sources import as_dataset
from lcnn_jax.errors import require_path
from lcnn_jax.layout import Layout
from lcnn_jax.model import network
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import PRETRAINED
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.outputs import claim_folder
from lcnn_jax.trained import Model, as_model
from lcnn_jax.training.checkpoint import Checkpoint
from lcnn_jax.training.description import Description, hash_arrays
from lcnn_jax.training.hosts import require_agreement, together
from lcnn_jax.training.loop import Metrics, is_finished, latent_step, run_epoch, total_steps
from lcnn_jax.training.plain_settings import plain
from lcnn_jax.training.prepared import PreparedClips, prepared_clips
from lcnn_jax.training.presets import resolve_preset
from lcnn_jax.training.run import RunFolder
from lcnn_jax.training.seen import joined
from lcnn_jax.training.settings import TrainSettings
from lcnn_jax.training.step import State, initial_state
from lcnn_jax.training.transfer import frozen_weights, starting_hash, transfer
from lcnn_jax.training.upgrade import FORMAT_VERSION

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

    Each batch is shared among the devices. Under `jax.distributed`, every host makes this call.

    Args:
        data: a built dataset's name, a folder of class folders, a manifest, or a `Dataset`.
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
    run = RunFolder(require_path("out", out))
    claim_folder(run.path, dataset.inputs)
    parent = None if init is None else as_model(init, changes.get("subnetwork"))
    chosen = changes | ({"preset": preset} if preset else {})
    wanted = _with_defaults(chosen, run, parent)
    preset = wanted.pop("preset")
    streams = training.examples[0].read().streams
    config, settings = resolve_preset(preset, len(training.classes), streams, wanted)
    settings = settings.for_clips(len(training))
    layout = Layout.of(settings.batch_size)
    if (count := jax.device_count()) > 1:
        _log.info("%d of %d devices share each batch", layout.mesh.size, count)
    frozen = frozen_weights(config, pretrained, parent)
    command: dict[str, Any] = {
        "preset": preset,
        "preprocessing_version": config.preprocessing_version,
        "model": plain(config),
        "training": plain(settings),
        "classes": list(training.classes),
        "fold": fold,
        "init": starting_hash(parent, frozen),
    }
    del command["model"]["preprocessing_version"]

    with ExitStack() as files:
        with together() as is_writer:
            if is_writer:
                files.enter_context(run.writing())
            run.require_same(command)
        with together():
            key = jax.random.key(settings.seed)
            params = network.init(key, config, pretrained=frozen.get(PRETRAINED))
            if parent is not None:
                params = transfer(parent.params, parent.config, params, config)
            prepare = partial(prepared_clips, params=params, config=config, folder=run.path)
            clips = files.enter_context(
                prepare(training, use_all_streams="channels" not in changes)
            )
            monitored = files.enter_context(
                prepare(as_dataset(monitor).with_classes(training.classes))
            )
            command["clips"] = hash_arrays(clips.labels, np.array(clips.hashes))
            run.require_same(command)
        require_agreement(f"{command} {len(monitored)}", "give each the same command and clips")
        with together() as is_writer:
            if is_writer:
                run.describe(_describe(command, sorted(chosen), training, clips, config, parent))
                run.keep_fingerprints(
                    lambda: joined(parent.seen.fingerprints() if parent else {}, clips.fingerprints)
                )
        require_agreement(str(run.exists), f"{run.path} must be on a file system that they share")
        params.pop(PRETRAINED, None)  # a step would copy them
        state = initial_state(params, settings, total_steps(settings, clips))
        state, history = _learn(run, state, frozen, clips, monitored, config, settings)
    params = jax.device_put(jax.device_get(state.params | frozen))
    return Model(params, config, run.description(), history, run.seen_clips())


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


def _with_defaults(chosen: dict[str, Any], run: RunFolder, parent: Model | None) -> dict[str, Any]:
    """Adds what the command leaves out. A run that has begun keeps the defaults of its day."""
    defaults: dict[str, Any] = {"preset": parent.description.preset if parent else DEFAULT_PRESET}
    if parent and chosen.get("preset") in (None, parent.description.preset):
        defaults["subnetwork"] = parent.config.subnetwork
    if run.exists:
        stored = run.description()
        resumed = defaults | stored.defaults() | chosen
        # Another model is refused as a different command, which its mixed settings would obscure.
        model = stored.model | {"preset": stored.preset}
        if all(
            plain(value) == model[name]
            for name, value in resumed.items()
            if name in model and value is not None
        ):
            return resumed
    return defaults | chosen


def _training_side(dataset: Dataset, fold: int | None) -> Dataset:
    """The training clips, with only the classes that they have."""
    training = dataset.side("train", fold)
    require_two_classes(training)
    present = {example.label for example in training}
    if absent := [name for name in dataset.classes if name not in present]:
        _log.warning("No training clip is labelled %s, so the model lacks it", ", ".join(absent))
    if dataset.folds and fold is None:
        _log.warning("No fold was chosen, so all of %s is used for training", dataset.name)
    return training.with_classes(tuple(name for name in dataset.classes if name in present))


def _describe(
    command: dict[str, Any],
    chosen: list[str],
    training: Dataset,
    clips: PreparedClips,
    config: ModelConfig,
    parent: Model | None,
) -> Description:
    seen = deepcopy(parent.description.seen) if parent else {}
    own = seen.setdefault(str(config.preprocessing_version), {})
    streams = "+".join(streams_needed(config))
    own[streams] = sorted({*own.get(streams, ()), *clips.hashes})
    subjects = {subject for example in training for subject in example.subjects}
    lengths = zip(
        ("frames", "seconds"), np.percentile(clips.lengths, (10, 50, 90), 0).T, strict=True
    )
    return Description(
        format_version=FORMAT_VERSION,
        chosen=chosen,
        data=training.name,
        generated=training.generated,
        subjects=sorted(subjects.union(parent.description.subjects if parent else ())),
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
) -> tuple[State, list[Metrics]]:
    history: list[Metrics] = []
    with together():
        stored = run.checkpoint()
    if stored:
        history = stored.history
        rest = jax.tree.unflatten(jax.tree.structure(state[1:]), stored.optimizer)
        state = State({name: stored.params[name] for name in state.params}, *rest)
        _log.info("%s already has %d epochs", run.path, len(history))

    saved_at = -np.inf
    while not is_finished(history, settings):
        started = time.monotonic()
        state, metrics = run_epoch(state, len(history) + 1, clips, config, settings)
        if len(monitored):
            scores = latent_step(state.params, monitored, config, settings.batch_size).scores
            metrics["monitored_accuracy"] = float(np.mean(scores.argmax(1) == monitored.labels))
        history.append(metrics | {"seconds": round(time.monotonic() - started, 3)})
        finished = is_finished(history, settings)
        with together() as is_writer:
            if is_writer:
                run.write_metrics(history)
            if is_writer and (
                finished or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS
            ):
                optimizer = jax.tree.leaves(state[1:])
                run.save(Checkpoint(state.params | frozen, optimizer, history, finished))
                saved_at = time.monotonic()
        figures = "  ".join(f"{name} {value:.3f}" for name, value in list(metrics.items())[1:])
        _log.info("Epoch %d/%d  %s", len(history), settings.epochs, figures)
    return state, history
