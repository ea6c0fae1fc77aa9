"""Draws a confusion matrix, and errors over the epochs of training."""

import itertools
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lcnn_jax.drawing.style import COLOURS, plain_text, shortened
from lcnn_jax.metrics.evaluation import Evaluation

Histories: TypeAlias = Mapping[str, list[dict[str, Any]]]

_MOST_CLASSES_WITH_COUNTS = 30
_DASHES = ("-", "--", ":")


@plain_text
def confusion_figure(evaluation: Evaluation) -> Figure:
    """Each true class's clips by predicted class. Colour is the share of the row."""
    counts = evaluation.confusion
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    names = [shortened(name) for name in evaluation.classes]
    cell_inches = float(np.clip(6 / len(names), 0.12, 0.6))
    font_size = min(9, cell_inches * 55)
    side = max(cell_inches * len(names), 2.4) + max(map(len, names)) * font_size / 115
    figure = Figure(figsize=(side + 1.7, side + 1.1), layout="compressed")
    axes = figure.add_subplot(xlabel="Predicted class", ylabel="True class")
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=font_size)
    axes.set_yticks(range(len(names)), names, fontsize=font_size)
    if len(names) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", c=colour, size=font_size - 1)
    figure.colorbar(
        image,
        format=PercentFormatter(1),
        label="Share of the true class's clips",
        aspect=max(20, 2 * len(names) / 3),
    )
    kind = "generated clips" if evaluation.generated else "clips"
    axes.set_title(f"Accuracy {evaluation.accuracy:.1%} on {evaluation.count} {kind}")
    return figure


@plain_text
def curves_figure(histories: Histories, *, monitored: str = "Held-out") -> Figure:
    """The loss and the errors of each epoch, with a line for each history.

    Args:
        histories: a `Model.history` under each name that the legend is to show.
        monitored: what to call the clips that were scored after each epoch, if there were any.
    """
    titles = curve_titles(histories, monitored)
    legend_rows = -(-len(histories) // len(titles))
    figure = Figure(figsize=(3.7 * len(titles), 3.3 + 0.2 * legend_rows), layout="constrained")
    panels = figure.subplots(1, len(titles))
    for axes, (metric, title) in zip(panels, titles.items(), strict=True):
        _draw_curves(axes, histories, metric, title)
    _add_legend(figure, histories, columns=len(titles))
    return figure


@plain_text
def curve_figure(histories: Histories, metric: str, title: str) -> Figure:
    """One panel of `curves_figure`, narrow enough for a phone. A lone line has no legend."""
    legend_rows = -(-len(histories) // 3) if len(histories) > 1 else 0
    figure = Figure(figsize=(3.7, 2.6 + 0.2 * legend_rows), layout="constrained")
    _draw_curves(figure.add_subplot(), histories, metric, title)
    if legend_rows:
        _add_legend(figure, histories, columns=3)
    return figure


def curve_titles(histories: Histories, monitored: str) -> dict[str, str]:
    """The metrics that have a curve, each with its title."""
    titles = {"loss": "Training loss", "accuracy": "Training error"}
    if any("monitored_accuracy" in epoch for history in histories.values() for epoch in history):
        titles["monitored_accuracy"] = f"{monitored} error"
    return titles


def _draw_curves(axes: Axes, histories: Histories, metric: str, title: str) -> None:
    styles = itertools.cycle(itertools.product(_DASHES, COLOURS))
    for history, (dashes, colour) in zip(histories.values(), styles, strict=False):
        values = np.array([epoch.get(metric, np.nan) for epoch in history])
        axes.plot(
            [epoch["epoch"] for epoch in history],
            values if metric == "loss" else 1 - values,
            linestyle=dashes,
            color=colour,
            marker="o" if len(history) < 10 else "",
            markersize=3,
            clip_on=False,
        )
    axes.set(title=title, xlabel="Epoch")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
    if metric != "loss":
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _add_legend(figure: Figure, histories: Histories, columns: int) -> None:
    names = [shortened(name) for name in histories]
    lines = figure.axes[0].lines
    figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False)
