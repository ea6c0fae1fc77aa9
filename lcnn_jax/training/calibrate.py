"""Learns again without each fold of the training clips, and calibrates by the held-out answers."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile

import jax
import numpy as np

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model import inference
from lcnn_jax.model.chain.config import ChainConfig
from lcnn_jax.runs.calibration import Calibration, Evidence, HeldOut, Taught
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.support.sharding import Sharding
from lcnn_jax.support.threads import thread_count
from lcnn_jax.training.arrays import LabelledArrays
from lcnn_jax.training.calibration_folds import FoldPlan
from lcnn_jax.training.fit import Metrics, fit, full_batches
from lcnn_jax.training.hosts import on_all_hosts
from lcnn_jax.training.step import State, initial_state

_log = logging.getLogger(__name__)

_CLIPS_AT_ONCE = 16


def calibrate(
    run: RunFolder,
    params: Params,
    training: Dataset,
    clips: LabelledArrays,
    config: ChainConfig,
    plan: FoldPlan,
) -> Calibration:
    """Each fold's answers are saved as it ends, and so is the result."""
    labels, folds = clips.labels[: len(training)], plan.folds[: len(training)]
    count = int(folds.max()) + 1
    with on_all_hosts():
        done = run.fold_answers()
    if done is None or not np.array_equal(done["folds"], folds):
        scores, likeness = (np.full((len(folds), n), np.nan) for n in (config.num_classes, 3))
        done = {"folds": folds, "scores": scores, "likeness": likeness}
    final = _evidence(params, clips, len(training), config)
    left = [fold for fold in range(count) if np.isnan(done["scores"][folds == fold]).any()]
    with _learning_without(left, params, clips, config, plan) as learnt:
        for fold in range(count):
            out = folds == fold
            if fold in left:
                evidence = _evidence(next(learnt), clips, len(training), config)
                done["scores"][out], done["likeness"][out] = _answers(out, labels, evidence, final)
                with on_all_hosts() as is_writer:
                    if is_writer:
                        run.save_fold_answers(done)
            rights = (done["scores"].argmax(axis=1) == labels)[out & plan.is_scored]
            said = "Fold %d/%d  %d of %d held-out clips right"
            _log.info(said, fold + 1, count, rights.sum(), len(rights))

    ids = np.array([each.id for each in training])
    columns = ids, plan.groups, labels, done["scores"], done["likeness"]
    calibration = Calibration.fitted(
        HeldOut(*(each[plan.is_scored] for each in columns)),
        classes=training.classes,
        folds=count,
        by_subject=plan.by_subject,
        taught=Taught.of(labels, final),
    )
    with on_all_hosts() as is_writer:
        if is_writer:
            run.save_calibration(calibration)
    return calibration


@contextmanager
def _learning_without(
    folds: list[int], params: Params, clips: LabelledArrays, config: ChainConfig, plan: FoldPlan
) -> Iterator[Iterator[Params]]:
    """Side by side, as so small a network cannot keep a processor busy."""
    abandoned = threading.Event()

    def learn(fold: int) -> Params:
        epochs = _epochs_without(fold, params, clips, config, plan)
        ((state, _),) = deque(takewhile(lambda _: not abandoned.is_set(), epochs), maxlen=1)
        return jax.device_put(jax.device_get(state.params))

    with ThreadPoolExecutor(thread_count()) as threads:
        try:
            # Devices that share a batch must all take their steps in one order.
            yield threads.map(learn, folds) if jax.device_count() == 1 else map(learn, folds)
        finally:
            abandoned.set()
            threads.shutdown(cancel_futures=True)


def _epochs_without(
    fold: int, params: Params, clips: LabelledArrays, config: ChainConfig, plan: FoldPlan
) -> Iterator[tuple[State, list[Metrics]]]:
    """From new weights, as those of a run's `init` may have seen the fold. The scale is kept."""
    own = clips.subset(np.resize(np.flatnonzero(plan.folds != fold), plan.size))
    drawn = inference.init(jax.random.key(plan.settings.seed), config)["params"]
    return fit(initial_state(params | {"params": drawn}, plan.settings), own, config, plan.settings)


def _answers(
    out: np.ndarray, labels: np.ndarray, evidence: Evidence, final: Evidence
) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the likeness of the clips that were held out."""
    # A fold's model learns less, so its scores do not spread as far.
    stretch = final.scores[~out].std() / evidence.scores[~out].std()
    evidence = evidence._replace(scores=stretch * evidence.scores)
    inside, outside = (Evidence(*(each[rows] for each in evidence)) for rows in (~out, out))
    return outside.scores, Taught.of(labels[~out], inside).likeness(outside)


def _evidence(params: Params, clips: LabelledArrays, count: int, config: ChainConfig) -> Evidence:
    """Placed as in prediction, which then has nothing to compile."""
    sharding = Sharding.of(_CLIPS_AT_ONCE, jax.local_devices())
    params, pieces = sharding.copy(params), []
    for rows in full_batches(np.arange(count), _CLIPS_AT_ONCE):
        steps = sharding.spread(
            lambda own: np.stack([*map(config.input.without_context, clips.inputs[own])]), rows
        )
        found, inputs = jax.device_get(inference.infer_and_summarise(params, steps, config))
        pieces.append((found.scores, found.features, inputs))
    return Evidence(*(np.concatenate(each)[:count] for each in zip(*pieces, strict=True)))
