"""Print each case as soon as it is measured, and keep a JSON file up to date."""

import json
from pathlib import Path
from typing import Any

from experiments.benchmark.commands import Finding
from experiments.benchmark.contenders import Case
from experiments.benchmark.machine import Machine
from experiments.benchmark.measure import Row
from lcnn_jax.support.files import write_atomically

_LINE = "  {:<46}{:>10}{:>7}{:>9}{:>8}{:>8}{:>6}{:>9}{:>7}"
_HEADINGS = ("", "median ms", "spread", "clips/s", "ratio", "peak MB", "rate", "error", "labels")
_LEGEND = """\
All weights, clips and files are generated.
ratio: time over that of the case's first row. peak: memory beyond the inputs and weights.
rate: useful arithmetic as a share of the matrix-product rate. error, labels: the largest
difference from the reference (relative, for a loss), and the labels that changed."""


class Report:
    """The benchmark's tables. A run that is cut short leaves the cases it has finished."""

    def __init__(self, machine: Machine, options: dict[str, Any], json_file: Path | None) -> None:
        self._machine, self._json_file = machine, json_file
        self._figures: dict[str, Any] = {"machine": machine._asdict(), "inputs": "generated"}
        self._figures |= options | {"cases": [], "processes": []}
        print(f"{machine.name}; JAX {machine.jax}, PyTorch {machine.torch}")
        print(f"A float32 matrix product runs at {machine.flops / 1e9:,.0f} GFLOP/s.")
        print(f"{_LEGEND}\n\n{_LINE.format(*_HEADINGS)}", flush=True)

    def add_case(self, case: Case, rows: list[Row]) -> None:
        records = [self._record(row, rows[0], case.clips) for row in rows]
        print(case.title, *map(_line, records), sep="\n", flush=True)
        for row in rows:
            if row.compile_failure:
                print(f"  torch.compile failed for '{row.name}': {row.compile_failure}")
        self._keep("cases", {"title": case.title, "clips": case.clips, "rows": records})

    def add_finding(self, finding: Finding) -> None:
        lines = [f"  {name:<46}{_number(value):>10}" for name, value in finding.figures.items()]
        print(finding.title, *lines, sep="\n", flush=True)
        self._keep("processes", finding._asdict())

    def _keep(self, key: str, record: dict[str, Any]) -> None:
        self._figures[key].append(record)
        if self._json_file is not None:
            write_atomically(self._json_file, json.dumps(self._figures, indent=2) + "\n")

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
