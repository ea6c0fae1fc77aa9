"""What `check` found, as text and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any

from lcnn_jax.data.dataset import SPLITS, Dataset, Example
from lcnn_jax.reading.formats.names import natural_order

Counts = dict[str, dict[str, int]]

_FEW = 10


@dataclass(frozen=True)
class Finding:
    """One thing to tell the user.

    Attributes:
        kind: a fixed word, for programs.
        message: names the file or clip, and the cause.
        is_problem: whether training or scoring would refuse the data, or give a wrong result.
    """

    kind: str
    message: str
    is_problem: bool = True


@dataclass(frozen=True)
class Report:
    """The result of `check`.

    Attributes:
        dataset: the clips that are listed rightly, readable or not.
        source_frames: the length of each readable one.
        channels: what the network would be given.
        problems: what must be put right.
        notes: what is worth knowing.
        sheet: the contact sheet, if one was drawn.
    """

    dataset: Dataset
    source_frames: tuple[int, ...]
    channels: tuple[str, ...]
    problems: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    sheet: Path | None

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def sides(self) -> dict[str, int]:
        """The number of clips in each split or fold."""
        counts = Counter(map(side_name, self.dataset))
        splits: list[str] = [split for split in SPLITS if split in counts]
        return {side: counts[side] for side in splits or sorted(counts, key=natural_order)}

    @property
    def classes(self) -> Counts:
        counts = self._counts(lambda example: [example.label])
        return {name: counts[name] for name in self.dataset.classes if name in counts}

    @property
    def subjects(self) -> Counts:
        return self._counts(lambda example: example.subjects)

    def to_dict(self) -> dict[str, Any]:
        def plain(findings: Sequence[Finding]) -> list[dict[str, str]]:
            return [{"kind": finding.kind, "message": finding.message} for finding in findings]

        return {
            "ok": self.ok,
            "problems": plain(self.problems),
            "notes": plain(self.notes),
            "count": len(self.dataset),
            "readable": len(self.source_frames),
            "frames": self._lengths(),
            "channels": list(self.channels),
            "sides": self.sides,
            "classes": self.classes,
            "subjects": self.subjects,
            "generated": self.dataset.generated,
            "sheet": self.sheet and str(self.sheet),
        }

    def summary(self) -> str:
        """Ends with the problems, which are what stays in view on a terminal."""
        blocks = [
            [self._headline()] if self.dataset else [],
            self._table("class", self.classes | {"(total)": self.sides} if self.dataset else {}),
            self._table("subject", self.subjects),
            [f"Contact sheet: {self.sheet}"] if self.sheet else [],
            _listed("Notes:", self.notes),
            _listed("Problems:", self.problems) or ["No problems."],
        ]
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def _lengths(self) -> dict[str, int] | None:
        if not (frames := self.source_frames):
            return None
        return {"fewest": min(frames), "median": median_low(frames), "most": max(frames)}

    def _headline(self) -> str:
        clips = "generated clips" if self.dataset.generated else "clips"
        text = (
            f"{self.dataset.name}: {len(self.dataset)} {clips}, {len(self.source_frames)} readable"
        )
        if lengths := self._lengths():
            text += ", of {fewest} to {most} frames (median {median})".format(**lengths)
            text += f". Channels: {', '.join(self.channels)}"
        return text

    def _counts(self, names_of: Callable[[Example], Iterable[str]]) -> Counts:
        sides = self.sides
        counts: Counts = defaultdict(lambda: dict.fromkeys(sides, 0))
        for example in self.dataset:
            for name in names_of(example):
                counts[name][side_name(example)] += 1
        return {name: counts[name] for name in sorted(counts, key=natural_order)}

    def _table(self, title: str, counts: Counts) -> list[str]:
        if not counts:
            return []
        # Names come last, where their width in any script cannot upset the columns.
        rows = [(title, list(self.sides))]
        rows += [(name, [str(n or "-") for n in row.values()]) for name, row in counts.items()]
        width = 2 + max(len(cell) for _, cells in rows for cell in cells)
        return ["".join(cell.rjust(width) for cell in cells) + f"  {name}" for name, cells in rows]


def side_name(example: Example) -> str:
    return example.split or ("all" if example.fold is None else f"fold {example.fold}")


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _FEW} more" if len(names) > _FEW else ""
    return ", ".join(names[:_FEW]) + more


def _listed(title: str, findings: Sequence[Finding]) -> list[str]:
    return [title, *(f"  {finding.message}" for finding in findings)] if findings else []
