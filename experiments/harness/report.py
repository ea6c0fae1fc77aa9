"""A Markdown report with figures. Whatever is put in it is shown as plain text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from experiments.harness.plan import Variant
from experiments.harness.summary import Summary
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.drawing.charts import curves_figure
from lcnn_jax.drawing.filmstrip import save_figure
from lcnn_jax.support.files import write_atomically

GENERATED = "Generated clips: not a result on real video"

# An underscore inside a word means nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")


class Report:
    """Collects paragraphs, tables and figures. If the clips are generated, all of it says so."""

    def __init__(self, title: str, dataset: Dataset) -> None:
        self.data, self.generated = dataset.name, dataset.generated
        self._monitored = "Validation" if dataset.side("validation") else "Test"
        self._blocks = [f"# {_escaped(title)}"]
        self._figures: dict[str, Figure] = {}
        if self.generated:
            self._blocks.append(f"**{GENERATED}.**")

    def heading(self, text: str) -> None:
        self._blocks.append(f"## {_escaped(text)}" + " (generated clips)" * self.generated)

    def text(self, *sentences: str) -> None:
        self._blocks.append(_escaped(" ".join(sentences)))

    def table(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """The rows' keys are the headings. A column with nothing in it is left out."""
        headings = dict.fromkeys(key for row in rows for key, cell in row.items() if cell != "")
        columns = []
        for heading in headings:
            cells = [_escaped(heading), *(_escaped(str(row.get(heading, ""))) for row in rows)]
            width = max(3, *map(len, cells))
            columns.append([cell.ljust(width) for cell in (cells[0], "-" * width, *cells[1:])])
        lines = (f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
        self._blocks.append("\n".join(lines))

    def figure(self, name: str, figure: Figure, description: str) -> None:
        if self.generated:
            figure.suptitle(GENERATED, color="#B00020", fontsize=10, weight="bold")
        self._figures[f"{name}.png"] = figure
        self._blocks.append(f"![{_escaped(description)}]({name}.png)")

    def curves(self, histories: Mapping[str, list[dict[str, Any]]], lines: str) -> None:
        """A section like the paper's Figure 8; `lines` says what each line stands for."""
        self.heading("Error curves")
        self.text(
            lines,
            f"The {self._monitored.lower()} error chose nothing: every figure in this report is "
            "from the last epoch.",
        )
        self.figure("curves", curves_figure(histories, monitored=self._monitored), "Error curves")

    def conditions(self, variants: Iterable[Variant], summaries: Iterable[Summary]) -> None:
        """A paragraph on the data, the settings that all the variants share, and the hardware."""
        variants, summaries = list(variants), list(summaries)
        evaluations = summaries[0].evaluations()
        folds = {fold for _, fold in summaries[0].records} - {None}
        sentences = [
            f"Data: {self.data}, {next(iter(evaluations.values())).count} test clips"
            + (f", pooled over {len(folds)} folds." if folds else "."),
            f"Preset: {', '.join(dict.fromkeys(variant.preset for variant in variants))}.",
            f"Seeds: {', '.join(map(str, evaluations))}"
            + ("; ± is the standard deviation over them." if len(evaluations) > 1 else "."),
            f"Hardware: {'; '.join(sorted({name for s in summaries for name in s.hardware}))}.",
        ]
        if shared := [
            f"{name} {' '.join(map(str, value)) if isinstance(value, list | tuple) else value}"
            for name, value in variants[0].settings.items()
            if all(variant.settings.get(name) == value for variant in variants)
        ]:
            sentences.append(f"Settings: {', '.join(shared)}.")
        if init := next((variant.init for variant in variants if variant.init), None):
            sentences.append(f"Pre-trained run: {init}.")
        if left_out := max(
            e.training_clips_left_out for s in summaries for e in s.evaluations().values()
        ):
            sentences.append(f"Up to {left_out} test clips were left out, having been trained on.")
        self.text(*sentences)

    def markdown(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    def save(self, path: Path) -> None:
        """Write the report, with its figures beside it."""
        for name, figure in self._figures.items():
            save_figure(figure, path.with_name(name))
        write_atomically(path, self.markdown())


def accuracy_cells(summary: Summary) -> dict[str, Any]:
    """The columns that every table of variants has."""
    accuracy = summary.accuracy()
    return {
        "Accuracy": accuracy,
        "Each seed": accuracy.each if len(accuracy.values) > 1 else "",
        "Mean over classes": summary.mean_class_accuracy,
    }


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
