"""Runs independent trials, here or in several processes that share the accelerator."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path

from experiments.harness.plan import Trial
from experiments.harness.trial import run_trial
from lcnn_jax.errors import RunError
from lcnn_jax.support.process import tune_process

_log = logging.getLogger(__name__)


def run_trials(trials: Sequence[Trial], folder: Path, jobs: int) -> None:
    """Complete each trial in its own subfolder. One that diverges does not stop the others."""
    failures = []
    with _finishers(trials, folder, min(jobs, len(trials))) as finishers:
        for count, (trial, finish) in enumerate(finishers, 1):
            _log.info("Run %d of %d: %s", count, len(trials), trial.name)
            try:
                finish()
            except RunError as error:
                failures.append(f"\n  {trial.name}: {error}")
    if failures:
        raise RunError(f"{len(failures)} of {len(trials)} runs failed:{''.join(failures)}")


@contextmanager
def _finishers(
    trials: Sequence[Trial], folder: Path, jobs: int
) -> Iterator[Iterator[tuple[Trial, Callable[[], None]]]]:
    """Each trial with a function that returns when it is done, or raises its error."""
    work = [(trial, partial(run_trial, trial, folder / trial.name, jobs)) for trial in trials]
    if jobs <= 1:
        yield iter(work)
        return
    _log.info("Training %d runs, %d at a time; each is named when it ends", len(trials), jobs)
    with worker_pool(jobs) as pool:
        futures = {pool.submit(task): trial for trial, task in work}
        yield ((futures[future], future.result) for future in as_completed(futures))


@contextmanager
def worker_pool(jobs: int) -> Iterator[ProcessPoolExecutor]:
    """Fresh processes that end at once if this one fails, is interrupted or is killed."""
    # Read when a worker imports NumPy. Every worker taking every core would slow them all.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (lifeline,))
    try:
        with lifeline, held_end:
            yield pool
            pool.shutdown()
    except BrokenProcessPool as error:
        raise RunError(
            "a worker process died, perhaps for lack of memory. The same command resumes, "
            "also with fewer --jobs."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(lifeline: Connection) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Warnings reach the terminal, but progress bars would overwrite each other.
    logging.basicConfig(format="%(message)s", force=True)
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115

    def end_with_parent() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
