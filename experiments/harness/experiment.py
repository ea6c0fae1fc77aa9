"""An experiment's folder: its plan, its runs and its report."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from experiments.harness.identity import PLAN_FILE, RUNS, claim, clips_hash, variant_identity
from experiments.harness.plan import Trial, Variant
from experiments.harness.record import Record
from experiments.harness.report import Report
from experiments.harness.summary import Summary
from experiments.harness.workers import run_trials
from lcnn_jax.errors import DataError, RunError, require_count
from lcnn_jax.runs.folder import RunFolder
from lcnn_jax.support.files import exclusive, is_vacant, write_atomically


@dataclass(frozen=True)
class Experiment:
    """Trains variants into one folder. Nothing here starts a JAX backend if `jobs` is above 1.

    Attributes:
        name: tells this experiment's folder from another's.
        folder: holds `results.json`, `report.md`, the figures, and the runs in `runs/`.
        seeds: each variant is trained with each.
        jobs: how many runs are trained at a time.
    """

    name: str
    folder: Path
    seeds: tuple[int, ...]
    jobs: int = 1

    def __post_init__(self) -> None:
        require_count("jobs", self.jobs)
        for seed in self.seeds:
            require_count("seed", seed, least=0, most=2**32 - 1)

    @contextmanager
    def holding(self, variants: Sequence[Variant]) -> Iterator[None]:
        """Hold the folder for any of these variants, which all derive from the same clips."""
        if not (self.folder / PLAN_FILE).is_file() and not is_vacant(self.folder):
            raise RunError(f"{self.folder} exists and is not an experiment: choose a new folder")
        original = variants[0].data.opener()
        settled = [(self._trials(v), variant_identity(v, original)) for v in variants]
        shared = {
            "experiment": self.name,
            "clips": clips_hash(original),
            "generated": original.generated,
        }
        planned = {
            trial.name: shared | identity | {"seed": trial.seed}
            for trials, identity in settled
            for trial in trials
        }
        with exclusive(self.folder):
            claim(self.folder, planned)
            yield

    def run(self, variants: Sequence[Variant]) -> dict[str, Summary]:
        """Finish these variants' runs, and summarise each variant under its name."""
        trials = {variant.name: self._trials(variant) for variant in variants}
        unfinished = [
            trial
            for own in trials.values()
            for trial in own
            if not self._record(trial).is_complete(trial.variant)
        ]
        run_trials(unfinished, self.folder / RUNS, self.jobs)
        return {
            name: Summary({(trial.seed, trial.fold): self._record(trial) for trial in own})
            for name, own in trials.items()
        }

    def publish(self, report: Report, results: dict[str, Any]) -> None:
        """Write the results and the report, and print the report."""
        header = {"experiment": self.name, "data": report.data, "generated": report.generated}
        text = json.dumps(header | results, indent=2, ensure_ascii=False)
        write_atomically(self.folder / "results.json", text + "\n")
        report.save(self.folder / "report.md")
        print(report.markdown())
        print(f"The report, its figures and results.json are in {self.folder}")

    def _trials(self, variant: Variant) -> list[Trial]:
        dataset = variant.data.open()
        if not dataset.folds and not dataset.side("test"):
            raise DataError(f"{dataset.name} has neither folds nor test clips")
        folds = variant.folds or dataset.folds or (None,)
        return [Trial(variant, seed, fold) for seed in self.seeds for fold in folds]

    def _record(self, trial: Trial) -> Record:
        return Record.load(RunFolder(self.folder / RUNS / trial.name))
