"""The presets side by side on one dataset: accuracy, time, and robustness."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from experiments.harness import arguments
from experiments.harness.plan import Recipe, Variant
from experiments.harness.record import UNCHANGED
from experiments.harness.report import Report, accuracy_cells
from experiments.harness.summary import Summary
from experiments.synthetic.perturbations import change_speed, cluttered, rescale_depth, shift
from lcnn_jax.command.options import add_source
from lcnn_jax.reading.clip import Clip
from lcnn_jax.settings import Preset

_PROBES = {
    "Depth x0.2": partial(rescale_depth, factor=0.2),
    "Depth x8": partial(rescale_depth, factor=8),
    "Shifted left by a tenth": partial(shift, right=-0.1),
    "Shifted right by a tenth": partial(shift, right=0.1),
    "Shifted up by a tenth": partial(shift, down=-0.1),
    "Shifted down by a tenth": partial(shift, down=0.1),
    "Half speed": partial(change_speed, speed=0.5),
    "Double speed": partial(change_speed, speed=2),
}
_CLUTTERED = "Background, holes and noise (retrained)"


def comparison_parser(module: str, description: str | None) -> ArgumentParser:
    parser = arguments.make_parser(module, description, seeds=(0, 1, 2))
    add_source(parser)
    parser.add_argument(
        "--presets",
        nargs="+",
        choices=get_args(Preset),
        default=get_args(Preset),
        help="default: all",
    )
    return parser


def compare_presets(
    options: Namespace,
    name: str,
    title: str,
    *,
    robustness: bool = False,
    probes: Mapping[str, Callable[[Clip], Clip]] | None = None,
    **defaults: Any,
) -> None:
    """Train each preset on the named dataset, and report.

    Args:
        options: from `comparison_parser`.
        name: of the dataset's builder.
        title: of the report.
        robustness: also test on changed clips, and retrain on cluttered ones.
        probes: changes under which the test clips are also scored.
        **defaults: settings that the flags may change.
    """
    experiment = arguments.experiment_of(options, name)
    data = Recipe.built(name, options.source, options.data_dir)
    settings = defaults | arguments.settings_of(options)
    presets = list(dict.fromkeys(options.presets))
    variants = [
        Variant(preset, data, preset, settings, timed=True, probes=probes or {})
        for preset in presets
    ]
    if robustness:
        variants = [replace(variant, probes=_PROBES) for variant in variants] + [
            Variant(f"{preset}-cluttered", data.then(cluttered), preset, settings)
            for preset in presets
        ]
    with experiment.holding(variants):
        summaries = experiment.run(variants)
        report = Report(title, data.open())
        report.conditions(variants, summaries.values())
        report.table([_row(each, summaries[each], probes or ()) for each in presets])
        report.text(
            "Training is the wall time of one run, with preparation and compilation. Prediction",
            "is the median time to prepare and label a single clip that has been read.",
        )
        results: dict[str, Any] = {"presets": {p: summaries[p].to_dict() for p in presets}}
        if robustness:
            results["robustness"] = _add_robustness(report, presets, summaries)
        experiment.publish(report, results)


def _row(preset: str, summary: Summary, probes: Iterable[str]) -> dict[str, Any]:
    assert summary.seconds_per_clip is not None
    minutes, seconds = divmod(round(summary.training_seconds), 60)
    return {
        "Preset": preset,
        **accuracy_cells(summary),
        **{probe: summary.accuracy(probe) for probe in probes},
        "Training": f"{minutes} min {seconds} s" if minutes else f"{seconds} s",
        "Prediction": f"{1000 * summary.seconds_per_clip:.0f} ms",
    }


def _add_robustness(
    report: Report, presets: Sequence[str], summaries: Mapping[str, Summary]
) -> dict[str, Any]:
    rows: dict[str, dict[str, Any]] = {}
    results: dict[str, dict[str, Any]] = {preset: {} for preset in presets}
    for preset in presets:
        accuracies = {probe: summaries[preset].accuracy(probe) for probe in (UNCHANGED, *_PROBES)}
        accuracies[_CLUTTERED] = summaries[f"{preset}-cluttered"].accuracy()
        for probe, accuracy in accuracies.items():
            change = accuracy.mean - accuracies[UNCHANGED].mean
            points = "" if probe == UNCHANGED else f" ({100 * change:+z.1f})"
            rows.setdefault(probe, {"Test clips": probe})[preset] = f"{accuracy}{points}"
            results[preset][probe] = accuracy.to_dict() | {"change": change}
    report.heading("Robustness")
    report.table(list(rows.values()))
    report.text(
        "Accuracy, with its change in points. The last row has models of its own, trained and",
        "tested with a drawn room behind the person; the other rows share the models above.",
    )
    return results
