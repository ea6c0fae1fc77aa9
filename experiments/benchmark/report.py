"""Print each case as soon as it is measured, and keep a JSON file up to date."""

import json
from pathlib import Path
from typing import Any

from experiments.benchmark.contenders import Case
from experiments.benchmark.machine import Machine
from experiments.benchmark.measure import Row

_LINE = "  {:<46}{:>10}{:>7}{:>9}{:>8}{:>8}{:>6}{:>9}{:>7}"
_HEADINGS = ("", "median ms", "spread", "clips/s", "ratio", "peak MB", "rate", "error", "labels")
_LEGEND = """\
ratio: time over that of the case's first row. peak: memory beyond the inputs and weights.
rate: useful arithmetic as a share of the matrix-product rate. error, labels: the largest
difference from the reference, and the labels that changed."""


class Report:
    """The benchmark's table. A run that is cut short leaves the cases it has finished."""

    def __init__(self, machine: Machine, json_file: Path | None) -> None:
        self._machine = machine
        self._json_file = json_file
        self._cases: list[dict[str, Any]] = []
        print(f"{machine.name}; JAX {machine.jax}, PyTorch {machine.torch}")
        print(f"A float32 matrix product runs at {machine.flops / 1e9:,.0f} GFLOP/s.")
        print(f"{_LEGEND}\n\n{_LINE.format(*_HEADINGS)}", flush=True)

    def add(self, case: Case, rows: list[Row]) -> None:
        records = [self._record(row, rows[0], case.clips) for row in rows]
        print(case.title, *map(_line, records), sep="\n", flush=True)
        self._cases.append({"title": case.title, "clips": case.clips, "rows": records})
        if self._json_file is not None:
            figures = {"machine": self._machine._asdict(), "cases": self._cases}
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
    return _LINE.format(
        f"{record['name']} {record['note']}",
        f"{1e3 * record['median_seconds']:,.2f}",
        f"{record['spread']:.0%}",
        f"{record['clips_per_second']:,.1f}",
        f"{record['ratio']:.2f}x",
        f"{record['peak_bytes'] / 1e6:,.0f}",
        "" if record["share_of_rate"] is None else f"{record['share_of_rate']:.0%}",
        f"{record['error']:.1e}",
        "" if record["labels_changed"] is None else record["labels_changed"],
    ).rstrip()
