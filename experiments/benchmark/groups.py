"""The groups of rows that `--only` chooses from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments.benchmark import auto_cases, cases, colour, commands, growth
from experiments.benchmark.auto_cases import AUTO
from experiments.benchmark.commands import Finding
from experiments.benchmark.contenders import Case
from experiments.benchmark.machine import on_gpu
from experiments.benchmark.networks import LITE, PAPER, Network


@dataclass(frozen=True)
class Plan:
    """What the user chose, and a scratch folder."""

    batches: Sequence[int]
    try_compile: bool
    quick: bool
    scratch: Path

    def size(self, usual: int, quick: int) -> int:
        return quick if self.quick else usual


def _auto(plan: Plan) -> list[Case]:
    return [
        *(auto_cases.encoding_case(frames, plan.try_compile) for frames in (33, 256)),
        auto_cases.training_case(AUTO, 32, plan.try_compile),
        *(auto_cases.decoding_case(AUTO, clips, plan.try_compile) for clips in plan.batches),
    ]


def _enumerated(plan: Plan, *networks: Network) -> list[Case]:
    return [
        case
        for each in networks
        for case in (
            *(cases.search_case(each, clips, plan.try_compile) for clips in plan.batches),
            cases.training_case(each, each.settings.batch_size, plan.try_compile),
        )
    ]


CASES: dict[str, Callable[[Plan], list[Case]]] = {
    "auto": _auto,
    "classes": lambda plan: [auto_cases.classes_case(AUTO, max(plan.batches))],
    "paper": lambda plan: _enumerated(plan, PAPER),
    "lite": lambda plan: _enumerated(plan, LITE, LITE.changed(channels=("depth",))),
    "precision": lambda plan: [cases.precision_case(PAPER, max(plan.batches))],
}
FINDINGS: dict[str, Callable[[Plan], Finding]] = {
    "head": lambda plan: auto_cases.whole_training(AUTO, plan.size(431, 8)),
    "untuned": lambda plan: growth.in_new_process(cases.untuned_search, plan.try_compile),
    "colour": lambda plan: colour.file_to_label(plan.scratch, plan.size(16, 1)),
    "files": lambda plan: commands.many_files(plan.scratch, plan.size(500, 6)),
    "startup": lambda plan: commands.one_file(plan.scratch, plan.size(7, 1)),
    "demo": lambda plan: commands.demo(plan.scratch),
    "live": lambda plan: commands.live(plan.scratch, plan.size(20, 2)),
    "clips": lambda plan: growth.with_the_clips(plan.scratch, plan.size(40, 4)),
    "length": lambda plan: growth.with_the_length(plan.scratch, plan.size(120, 5)),
}
USUAL = [*CASES, "head"] if on_gpu() else [each for each in CASES | FINDINGS if each != "precision"]
