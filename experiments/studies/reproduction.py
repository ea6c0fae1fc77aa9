"""The paper's protocol on one of its datasets: every fold, and the tables of section 7.3."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from experiments.harness import arguments
from experiments.harness.plan import Recipe, Variant
from experiments.harness.record import UNCHANGED
from experiments.harness.report import Report
from experiments.harness.summary import Summary
from experiments.studies.published import PRETRAINING_CAVEAT, Published, published_for
from lcnn_jax.command.options import add_source
from lcnn_jax.data.dataset import Dataset, Split
from lcnn_jax.data.folds import subject_folds
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.drawing.charts import confusion_figure
from lcnn_jax.errors import SettingError
from lcnn_jax.metrics.evaluation import Evaluation
from lcnn_jax.metrics.pooling import fold_figures, fold_spreads

_SIDE_OF_SUBJECT: dict[str, Split] = {"8": "validation", "9": "test", "10": "test"}


@dataclass(frozen=True)
class Reproduction:
    """The experiment on one of the paper's datasets.

    Attributes:
        name: of its builder and of its module.
        title: what people call the dataset.
        folds: how many `--synthetic` imitates; None for a 70/10/20 split.
        configs: the builder's, with the default first.
    """

    name: str
    title: str
    folds: int | None
    configs: tuple[str, ...] = ()

    def parser(self, description: str | None) -> ArgumentParser:
        parser = arguments.make_parser(self.name, description)
        add_source(parser)
        arguments.add_model(parser)
        parser.add_argument(
            "--synthetic", action="store_true", help="try the experiment out on generated clips"
        )
        if self.configs:
            default = self.configs[0]
            parser.add_argument(
                "--config", choices=self.configs, default=default, help=f"default: {default}"
            )
        return parser

    def main(self, description: str | None, command: Sequence[str] | None) -> int:
        return arguments.run_command(self.parser(description), self.run, command)

    def run(self, options: Namespace, **building: Any) -> None:
        """Build the data with these further options, run all folds, and report."""
        name = f"{self.name}/{options.config}" if self.configs else self.name
        label = name.replace("/", "-") + "-synthetic" * options.synthetic
        experiment = arguments.experiment_of(options, label)
        if options.synthetic and (options.source or any(building.values())):
            raise SettingError("--synthetic reads no files: give it or the dataset's source")
        if options.synthetic:
            data, title = self._stand_in(), f"A trial of the {self.title} experiment"
        else:
            data = Recipe.built(name, options.source, options.data_dir, **building)
            title = self.title + (f": {options.config}" if self.configs else "")
        variant = replace(arguments.variant_of(options, data), curves=True)
        with experiment.holding([variant]):
            summary = experiment.run([variant])[variant.name]
            dataset = data.open()
            published = published_for(dataset)
            report = _report(Report(title, dataset), variant, summary, published)
            experiment.publish(report, _results(variant, summary, published))

    def _stand_in(self) -> Recipe:
        if self.folds is None:
            return Recipe(partial(generate_dataset, num_subjects=10, takes=1)).then(_in_three_sides)
        clips = Recipe(partial(generate_dataset, num_subjects=self.folds))
        return clips.then(subject_folds, count=self.folds)


def _in_three_sides(dataset: Dataset) -> Dataset:
    return dataset.subset(
        replace(e, split=_SIDE_OF_SUBJECT.get(e.subjects[0], "train")) for e in dataset
    )


def _by_fold(summary: Summary) -> dict[int, Evaluation]:
    return {fold: r.evaluations[UNCHANGED] for (_, fold), r in summary.records.items() if fold}


def _results(variant: Variant, summary: Summary, published: Published | None) -> dict[str, Any]:
    ((seed, pooled),) = summary.evaluations().items()
    return pooled.to_dict() | {
        "preset": variant.preset,
        "seed": seed,
        "pretrained": variant.init is not None,
        **fold_figures(_by_fold(summary)),
        "training_seconds": sum(record.training_seconds for record in summary.records.values()),
        "hardware": summary.hardware,
        "paper": published
        and {
            "mean_class_accuracy": round(published.mean / 100, 3),
            "class_accuracy": {name: round(v / 100, 3) for name, v in published.classes.items()},
            "caveat": f"{PRETRAINING_CAVEAT} {published.caveat}".strip(),
        },
    }


def _report(
    report: Report, variant: Variant, summary: Summary, published: Published | None
) -> Report:
    (pooled,) = summary.evaluations().values()
    report.conditions([variant], [summary])
    _add_classes(report, pooled, published, pretrained=variant.init is not None)
    if folds := _by_fold(summary):
        report.heading("Folds")
        rows = [
            {"Fold": fold, "Clips": e.count}
            | {"Accuracy": f"{e.accuracy:.1%}", "Mean over classes": f"{e.mean_class_accuracy:.1%}"}
            for fold, e in folds.items()
        ]
        accuracy, mean_class_accuracy = fold_spreads(folds).values()
        mean = {"Accuracy": accuracy, "Mean over classes": mean_class_accuracy}
        report.table([*rows, {"Fold": "Mean ± standard deviation"} | mean])
    if error := pooled.boundary_error:
        report.heading("Boundaries")
        report.text(
            f"A found boundary is on average {error['nearest']:.1%} of a clip from the nearest "
            f"annotated one. An equal cut is {error['nearest_equal_cuts']:.1%} from it."
        )
    report.heading("Confusion matrix")
    report.figure("confusion", confusion_figure(pooled), "Confusion matrix")
    histories = {
        f"Fold {fold}" if fold else variant.preset: record.history
        for (_, fold), record in summary.records.items()
    }
    report.curves(histories, "Each line is one run.")
    return report


def _add_classes(
    report: Report, pooled: Evaluation, published: Published | None, *, pretrained: bool
) -> None:
    report.heading("Accuracy")
    rows = [{"Class": name, "This run": f"{v:.1%}"} for name, v in pooled.class_accuracy.items()]
    mean = {"Class": "Mean over classes", "This run": f"{pooled.mean_class_accuracy:.1%}"}
    if published:
        column = f"The paper (Table {published.table}, pre-trained)"
        mean[column] = f"{published.mean}%"
        for row in rows:
            if row["Class"] in published.classes:
                row[column] = f"{published.classes[row['Class']]}%"
    report.table([*rows, mean, {"Class": "All clips", "This run": f"{pooled.accuracy:.1%}"}])
    if not report.generated:
        report.text(
            PRETRAINING_CAVEAT,
            published.caveat if published else "It has no figure for this set of clips.",
            "This run started from a pre-trained one." if pretrained else "This run had no --init.",
        )
