"""Trains a model into a run folder, or resumes the run that is there."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from os import PathLike
from typing import Any

import jax
import numpy as np

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.data.listing import require_two_classes
from lcnn_jax.data.sampling import sample_clips
from lcnn_jax.data.sources import as_dataset
from lcnn_jax.encoders.subnetwork import PRETRAINED, Params
from lcnn_jax.errors import SettingError, require_count, require_path
from lcnn_jax.model import inference
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.model.inference import Config
from lcnn_jax.runs.checkpoint import Checkpoint
from lcnn_jax.runs.description import RunMetadata, hash_arrays
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.runs.plain_settings import OWN_CODE, plain
from lcnn_jax.runs.seen import Fingerprints
from lcnn_jax.runs.trained import Model, as_model
from lcnn_jax.runs.upgrade import FORMAT_VERSION
from lcnn_jax.settings import Preset, TrainSettings
from lcnn_jax.support.outputs import claim_folder
from lcnn_jax.support.sharding import Sharding
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.calibrate import calibrate
from lcnn_jax.training.calibration_folds import plan_folds
from lcnn_jax.training.fit import Metrics, fit, is_finished
from lcnn_jax.training.hosts import on_all_hosts, require_agreement
from lcnn_jax.training.lessons import clip_lessons, lessons_from, require_possible_times
from lcnn_jax.training.prepared import ClipRecord, prepared_clips
from lcnn_jax.training.presets import BUDGET_FOR_TIMED_ROWS, RECIPES, default_preset, resolve_preset
from lcnn_jax.training.step import State, initial_state
from lcnn_jax.training.transfer import frozen_weights, inherited, starting_hash, transfer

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
    calibration_folds: int | None = None,
    after_epoch: Callable[[Metrics], object] | None = None,
    **changes: Any,
) -> Model:
    """Train on a dataset's training side. The same call resumes an interrupted run.

    Each batch is shared among the devices. Under `jax.distributed`, every host makes this call.

    Args:
        data: a built dataset's name, a folder of class folders, a manifest, or a `Dataset`.
        out: the run folder. It must be new or empty, or hold a run of this same call.
        preset: the model and its way of learning. By default that of `init`, or else `auto`;
            but `lite` if a setting is given that `auto` lacks.
        fold: the fold to hold out. Without it, a dataset with folds is trained on whole.
        init: a run whose sub-networks are the starting point.
        pretrained: a folder with the weights for `video` or `resnet18`; by default the hub's.
        monitor: clips to score after each epoch; by default the validation side. They are only
            reported on: they choose nothing.
        calibration_folds: under `auto`, how many folds of the training clips to hold out in turn,
            for the model's `calibration`. By default up to 4; 0 leaves it out.
        after_epoch: is called with each epoch's metrics, as in the model's `history`.
        **changes: any field of `TrainSettings`, and of `ModelConfig` or, for `auto`, `ChainConfig`.
    """
    if calibration_folds not in (None, 0):
        require_count("calibration_folds", calibration_folds, least=2)
    dataset = as_dataset(data)
    training = _training_side(dataset, fold)
    if monitor is None:
        monitor = dataset.side("validation", fold)
    run = RunFolder(require_path("out", out))
    claim_folder(run.path, dataset.inputs)
    own_code = {name: changes.get(name) for name in OWN_CODE}
    parent = None if init is None else as_model(init, **own_code)
    require_possible_times(training)
    sample = sample_clips(training)
    chosen = changes | ({"preset": preset} if preset else {})
    wanted = _with_defaults(chosen, default_preset(changes), run, parent)
    preset = wanted.pop("preset")
    with on_all_hosts():
        config, settings = resolve_preset(
            preset, len(training.classes), sample, wanted, training, pretrained
        )
    if calibration_folds and not isinstance(config, ChainConfig):
        raise SettingError(f"the preset {preset} has no setting calibration_folds: leave it out")
    lessons = clip_lessons(training)
    if isinstance(config, ChainConfig):
        lessons = lessons_from(training, config.input, settings.partly_annotated)
    elif any(each.timed and each.timed.recording.parts for each in training):
        _log.warning("warning: only the preset auto learns from the rows that time parts")
    has_times = any(each.spans for each in lessons)
    budget = BUDGET_FOR_TIMED_ROWS if has_times else RECIPES[preset].budget
    settings = settings.for_clips(len(lessons), budget)
    sharding = Sharding.of(settings.batch_size)
    if (count := jax.device_count()) > 1:
        _log.info("%d of %d devices share each batch", sharding.mesh.size, count)
    frozen = frozen_weights(preset, pretrained, parent)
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
        with on_all_hosts() as is_writer:
            if is_writer:
                files.enter_context(run.writing())
            run.require_same(command)
        with on_all_hosts():
            key = jax.random.key(settings.seed)
            params = inference.init(key, config, pretrained=frozen.get(PRETRAINED))
            if parent is not None:
                params = transfer(parent.params, parent.config, params, config)
            prepare = partial(prepared_clips, params=params, config=config, folder=run.path)
            clips, records = files.enter_context(
                prepare(
                    training,
                    lessons=lessons,
                    use_all_streams=preset != "auto" and "channels" not in changes,
                )
            )
            monitored, _ = files.enter_context(
                prepare(as_dataset(monitor).with_classes(training.classes))
            )
            hashes = np.array([record.content_hash for record in records])
            times = [(own.start, own.stop, mark) for each in lessons for own, mark in each.spans]
            command["clips"] = hash_arrays(clips.labels, hashes, np.array(times, np.int64))
            run.require_same(command)
        require_agreement(f"{command} {len(monitored)}")
        with on_all_hosts() as is_writer:
            if is_writer:
                run.describe(_describe(command, sorted(chosen), training, records, parent))
                run.keep_fingerprints(partial(_fingerprints, records, parent))
        require_agreement(str(run.exists), f"{run.path} must be on a file system that they share")
        if parent is None:
            params = inference.head_of(config).with_scale(
                params, clips.in_batches(), clips.labels, config
            )
        params.pop(PRETRAINED, None)  # a step would copy them
        state = initial_state(params, settings)
        state, history = _learn(run, state, frozen, clips, monitored, config, settings, after_epoch)
        params = jax.device_put(jax.device_get(state.params | frozen))
        with on_all_hosts():
            calibration = run.calibration()
        is_settled = calibration and calibration_folds in (None, calibration.folds)
        if isinstance(config, ChainConfig) and calibration_folds != 0 and not is_settled:
            steps = config.training_steps
            if plan := plan_folds(training, lessons, records, settings, steps, calibration_folds):
                calibration = calibrate(run, params, training, clips, config, plan)
    return Model(params, config, run.description(), history, run.seen_clips(), calibration)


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


def _with_defaults(
    chosen: dict[str, Any], preset: Preset, run: RunFolder, parent: Model | None
) -> dict[str, Any]:
    """Adds what the command leaves out. A run that has begun keeps the defaults of its day."""
    defaults: dict[str, Any] = {"preset": parent.description.preset if parent else preset}
    if parent and chosen.get("preset") in (None, parent.description.preset):
        defaults |= inherited(parent.config)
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
    records: list[ClipRecord],
    parent: Model | None,
) -> RunMetadata:
    seen = deepcopy(parent.description.seen) if parent else {}
    own = seen.setdefault(str(command["preprocessing_version"]), {})
    streams = "+".join(records[0].fingerprints)
    own[streams] = sorted({*own.get(streams, ()), *(record.content_hash for record in records)})
    subjects = {subject for example in training for subject in example.subjects}
    lengths = {
        unit: np.percentile([getattr(record, unit) for record in records], (10, 50, 90))
        for unit in ("frames", "seconds")
    }
    return RunMetadata(
        format_version=FORMAT_VERSION,
        chosen=chosen,
        data=training.name,
        generated=training.generated,
        subjects=sorted(subjects.union(parent.description.subjects if parent else ())),
        seen=seen,
        lengths={
            unit: row.round(3).tolist() for unit, row in lengths.items() if np.isfinite(row).all()
        },
        **command,
    )


def _fingerprints(records: list[ClipRecord], parent: Model | None) -> Fingerprints:
    known = (
        {stream: list(each) for stream, each in parent.seen.fingerprints().items()}
        if parent
        else {}
    )
    for record in records:
        for stream, each in record.fingerprints.items():
            known.setdefault(stream, []).append(each)
    return known


def _learn(
    run: RunFolder,
    state: State,
    frozen: Params,
    clips: LabelledArrays,
    monitored: LabelledArrays,
    config: Config,
    settings: TrainSettings,
    after_epoch: Callable[[Metrics], object] | None,
) -> tuple[State, list[Metrics]]:
    """Fits from the run's checkpoint, if it has one, and saves as it goes."""
    history: list[Metrics] = []
    with on_all_hosts():
        stored = run.checkpoint()
    if stored:
        history = stored.history
        rest = jax.tree.unflatten(jax.tree.structure(state[1:]), stored.optimizer)
        state = State({name: stored.params[name] for name in state.params}, *rest)
        _log.info("%s already has %d epochs", run.path, len(history))

    saved_at = -np.inf
    epochs = fit(state, clips, config, settings, history=history, monitored=monitored)
    for state, history in epochs:
        finished = is_finished(history, settings)
        is_due = finished or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS
        with on_all_hosts() as is_writer:
            if is_writer:
                run.write_metrics(history)
            if is_writer and is_due:
                optimizer = jax.tree.leaves(state[1:])
                run.save(Checkpoint(state.params | frozen, optimizer, history, finished))
                saved_at = time.monotonic()
        shown = (each for each in history[-1].items() if each[0] not in ("epoch", "seconds"))
        figures = "  ".join(f"{name} {value:.3f}" for name, value in shown)
        _log.info("Epoch %d/%d  %s", len(history), settings.epochs, figures)
        if after_epoch:
            after_epoch(dict(history[-1]))
    return state, history
