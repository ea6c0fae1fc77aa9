"""Ablations that train a fixed list of variants: the classifier, the channels and the objective."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, get_args

from experiments.harness.experiment import Experiment
from experiments.harness.plan import Variant
from experiments.harness.report import Report, accuracy_cells
from experiments.studies.published import PRETRAINING_CAVEAT, published_for
from lcnn_jax.errors import DataError
from lcnn_jax.settings import Objective

_LOSSES = ("softmax", "svm", "radius_margin")


@dataclass(frozen=True)
class _Row:
    """A line of the table. Rows may share a variant."""

    labels: dict[str, str]
    variant: Variant


def classifier_study(experiment: Experiment, base: Variant) -> None:
    """Tables 1 and 3, and Figure 8 for the radius-margin classifier."""
    rows = []
    for init, segments, loss in itertools.product(
        dict.fromkeys((None, base.init)), ("equal", "latent"), _LOSSES
    ):
        name = f"{loss}-{segments}" + ("-pretrained" if init else "")
        variant = base.varied(name, loss=loss, equal_segments=segments == "equal")
        labels = {"Classifier": loss, "Segments": segments}
        labels["Pre-training"] = "with" if init else "without"
        rows.append(_Row(labels, replace(variant, init=init, curves=loss == "radius_margin")))
    _compare(experiment, "Classifier, latent segments and pre-training", rows, "The paper")


def channels_study(experiment: Experiment, base: Variant) -> None:
    """Table 4."""
    dataset = base.data.open()
    if len(streams := dataset.examples[0].read().streams) < 2:
        raise DataError(
            f"this study needs colour and depth, but {dataset.name} has only {streams[0]}"
        )
    rows = [
        _Row(
            {"Channels": " and ".join(channels)}, base.varied("+".join(channels), channels=channels)
        )
        for channels in (("grey",), ("depth",), ("grey", "depth"))
    ]
    _compare(experiment, "Channels", rows, "The paper (pre-trained)")


def objective_study(experiment: Experiment, base: Variant) -> None:
    """The latent objective and the loss, each varied alone from the preset's."""
    _, defaults = base.resolved(base.data.open())
    default = replace(base, name=f"{defaults.objective}-default")

    def row(setting: str, value: str, **changes: Any) -> _Row:
        if getattr(defaults, setting) == value:
            return _Row({"Varied": setting, "Choice": f"{value} (default)"}, default)
        variant = base.varied(value, **(changes or {setting: value}))
        return _Row({"Varied": setting, "Choice": value}, variant)

    rows = [row("objective", "equal", equal_segments=True)]
    rows += [row("objective", objective) for objective in get_args(Objective)]
    rows += [row("loss", loss) for loss in _LOSSES]
    _compare(experiment, "Latent objective and loss", rows, "The paper")


def _compare(experiment: Experiment, title: str, rows: list[_Row], paper_column: str) -> None:
    variants = list({row.variant.name: row.variant for row in rows}.values())
    dataset = variants[0].data.open()
    published = published_for(dataset)
    figures = published.variants if published else {}
    with experiment.holding(variants):
        summaries = experiment.run(variants)
        report = Report(title, dataset)
        report.conditions(variants, summaries.values())
        table, results = [], []
        histories: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            name = row.variant.name
            paper = {paper_column: f"{figures[name]}%"} if name in figures else {}
            table.append(row.labels | accuracy_cells(summaries[name]) | paper)
            results.append({"variant": name, "labels": row.labels} | summaries[name].to_dict())
            if row.variant.curves:
                histories[name] = summaries[name].mean_history
        report.table(table)
        if published and figures.keys() & summaries.keys():
            report.text(
                "The last column is the paper's mean over classes, for its own network.",
                PRETRAINING_CAVEAT,
                published.caveat,
            )
        if histories:
            report.curves(histories, "Each line is a variant's mean over seeds and folds.")
        experiment.publish(report, {"rows": results})
