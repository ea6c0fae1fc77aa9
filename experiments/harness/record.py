"""What was measured of one run. It is kept in the run's folder, so that nothing is done twice."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from experiments.harness.plan import Variant
from lcnn_jax.files import write_atomically
from lcnn_jax.reporting.metrics import Evaluation, Outcome
from lcnn_jax.training.run import RunFolder

UNCHANGED = "Unchanged"

_FILE = "trial.json"
_SECONDS_BETWEEN_SAVES = 2.0


@dataclass
class Record:
    """A run's measurements so far.

    Attributes:
        training_seconds: wall time, with preparation and compilation, summed over all attempts.
        hardware: what those attempts ran on.
        history: the metrics of each epoch; empty until training has finished.
        evaluations: of the test side, under `UNCHANGED` and under each probe's name.
        seconds_per_clip: to prepare and predict one clip that has been read.
    """

    training_seconds: float = 0.0
    hardware: list[str] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    seconds_per_clip: float | None = None

    @classmethod
    def load(cls, run: RunFolder) -> "Record":
        if not (run.path / _FILE).exists():
            return cls()
        with run.reading():
            stored = json.loads((run.path / _FILE).read_bytes())
            evaluations = {name: _evaluation(e) for name, e in stored.pop("evaluations").items()}
            return cls(**stored, evaluations=evaluations)

    def save(self, run: RunFolder) -> None:
        # A file in a folder that is not yet a run would make `train` refuse it.
        if run.exists:
            write_atomically(run.path / _FILE, json.dumps(asdict(self)))

    def is_complete(self, variant: Variant) -> bool:
        scored = self.evaluations.keys() >= {UNCHANGED, *variant.probes}
        return scored and (self.seconds_per_clip is not None or not variant.timed)

    @contextmanager
    def timing(self, run: RunFolder) -> Iterator[None]:
        """Add to the training time, saving it as it goes in case the process is killed."""
        start = time.monotonic() - self.training_seconds
        stopped = threading.Event()

        def save_time() -> None:
            self.training_seconds = time.monotonic() - start
            self.save(run)

        def keep_saving() -> None:
            while not stopped.wait(_SECONDS_BETWEEN_SAVES):
                with suppress(OSError):  # The last save reports it.
                    save_time()

        saver = threading.Thread(target=keep_saving, daemon=True)
        saver.start()
        try:
            yield
        finally:
            stopped.set()
            saver.join()
            save_time()


def _evaluation(stored: dict[str, Any]) -> Evaluation:
    def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

    outcomes = [Outcome(**with_tuples(outcome)) for outcome in stored["outcomes"]]
    return Evaluation(**with_tuples(stored | {"outcomes": outcomes}))
