"""Print each case as soon as it is measured, keep a JSON file up to date, and sum up."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from experiments.benchmark.contenders import Case
from experiments.benchmark.machine import Machine
from experiments.benchmark.measure import Row
from experiments.benchmark.targets import Finding, Target

_LINE = "  {:<46}{:>10}{:>7}{:>9}{:>8}{:>8}{:>6}{:>9}{:>7}"
_HEADINGS = ("", "median ms", "spread", "clips/s", "ratio", "peak MB", "rate", "error", "labels")
_LEGEND = """\
All weights, clips and files are generated.
ratio: time over that of the case's first row. peak: memory beyond the inputs and weights.
rate: useful arithmetic as a share of the matrix-product rate. error, labels: the largest
difference from the reference (relative, for a loss), and the labels that changed."""
_SUMMARY_COLUMNS = ("case", "figure", "shown", "target", "verdict")


class Scope(NamedTuple):
    """What limits the meaning of a run's verdicts."""

    tried_compile: bool
    quick: bool
    groups_left_out: list[str]


class Report:
    """The benchmark's tables. A run that is cut short leaves the cases it has finished."""

    def __init__(self, machine: Machine, scope: Scope, json_file: Path | None) -> None:
        self._machine, self._scope, self._json_file = machine, scope, json_file
        self._cases: list[dict[str, Any]] = []
        self._findings: list[dict[str, Any]] = []
        self._summary: list[dict[str, Any]] = []
        self._failures: list[str] = []
        print(f"{machine.name}; JAX {machine.jax}, PyTorch {machine.torch}")
        print(f"A float32 matrix product runs at {machine.flops / 1e9:,.0f} GFLOP/s.")
        print(f"{_LEGEND}\n\n{_LINE.format(*_HEADINGS)}", flush=True)

    def add_case(self, case: Case, rows: list[Row]) -> None:
        records = [self._record(row, rows[0], case.clips) for row in rows]
        print(case.title, *map(_line, records), sep="\n", flush=True)
        self._cases.append({"title": case.title, "clips": case.clips, "rows": records})
        self._failures += [
            f"torch.compile failed for '{row.name}' in {case.title}: {row.compile_failure}"
            for row in rows
            if row.compile_failure
        ]
        seconds = {row.name: row.median_seconds for row in rows}
        self._judge(case.title, {goal.target: goal.figure(seconds) for goal in case.goals})

    def add_finding(self, finding: Finding) -> None:
        lines = [f"  {name:<46}{_number(value):>10}" for name, value in finding.figures.items()]
        print(finding.title, *lines, sep="\n", flush=True)
        self._findings.append({"title": finding.title, "figures": finding.figures})
        self._judge(finding.title, finding.outcomes)

    def summarise(self) -> None:
        table = [("Case", "Figure", "Measured", "Target", "Verdict")]
        table += [tuple(row[column] for column in _SUMMARY_COLUMNS) for row in self._summary]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        print("\nTargets, on generated inputs")
        for cells in table:
            print("  ".join(map(str.ljust, cells, widths)).rstrip())
        for failure in self._failures:
            print(failure)
        if not self._scope.tried_compile:
            print("torch.compile was not tried: add --compile.")
        if self._scope.quick:
            print("With --quick, the sizes are not those that the targets are set for.")
        if self._scope.groups_left_out:
            print(f"Not run: {', '.join(self._scope.groups_left_out)}.")

    def _judge(self, title: str, outcomes: dict[Target, float]) -> None:
        self._summary += [
            {
                "case": title,
                "figure": target.what,
                "measured": measured,
                "shown": _number(measured) + target.unit,
                "target": str(target),
                "verdict": target.verdict(measured, self._machine.device),
            }
            for target, measured in outcomes.items()
        ]
        if self._json_file is not None:
            figures = {
                "machine": self._machine._asdict(),
                "inputs": "generated",
                **self._scope._asdict(),
                "cases": self._cases,
                "processes": self._findings,
                "summary": self._summary,
            }
            self._json_file.parent.mkdir(parents=True, exist_ok=True)
            self._json_file.write_text(json.dumps(figures, indent=2) + "\n")

    def _record(self, row: Row, first: Row, clips: int) -> dict[str, Any]:
        share = None
        if row.multiply_adds is not None:
            share = 2 * row.multiply_adds / row.median_seconds / self._machine.flops
        return row._asdict() | {
            "clips_per_second": clips / row.median_seconds,
            "ratio": row.median_seconds / first.median_seconds,
            "share_of_rate": share,
        }


def _line(record: dict[str, Any]) -> str:
    note = " (compiled)" if record["compiled"] else ""
    return _LINE.format(
        record["name"] + (" (compiling failed)" if record["compile_failure"] else note),
        f"{1e3 * record['median_seconds']:,.2f}",
        f"{record['spread']:.0%}",
        f"{record['clips_per_second']:,.1f}",
        f"{record['ratio']:.2f}x",
        "" if record["peak_bytes"] is None else f"{record['peak_bytes'] / 1e6:,.0f}",
        "" if record["share_of_rate"] is None else f"{record['share_of_rate']:.0%}",
        "" if record["error"] is None else f"{record['error']:.1e}",
        "" if record["labels_changed"] is None else record["labels_changed"],
    ).rstrip()


def _number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.2f}"
