"""Latent against equal segments, on clips whose true boundaries are known.

With DATA, each clip joins four of its actions at random cuts. Without it, the clips are generated.
Training sees the class labels alone.
"""

import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

from experiments.harness import arguments
from experiments.harness.division import with_test_side
from experiments.harness.plan import Recipe
from experiments.harness.report import Report, accuracy_cells
from experiments.harness.summary import Summary
from experiments.synthetic.joined import joined_dataset
from lcnn_jax.command.options import add_data
from lcnn_jax.data.generated import generate_dataset
from lcnn_jax.errors import SettingError


def main(command: Sequence[str] | None = None) -> int:
    parser = arguments.make_parser("boundaries", __doc__, seeds=(0, 1, 2))
    add_data(parser, nargs="?")
    arguments.add_model(parser)
    for flag, default, meaning in (
        ("--num-classes", 10, "sequences of four actions"),
        ("--clips-per-subject", 6, "of each class"),
    ):
        parser.add_argument(
            flag, type=int, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    return arguments.run_command(parser, _run, command)


def _run(options: Namespace) -> None:
    experiment = arguments.experiment_of(options, "boundaries")
    base = arguments.variant_of(options, _data(options), varied=("equal_segments",))
    if options.num_parts == 1:
        raise SettingError("one part has no boundaries: --num-parts must be at least 2")
    variants = [base.varied("latent"), base.varied("equal", equal_segments=True)]
    with experiment.holding(variants):
        summaries = experiment.run(variants)
        report = Report("Latent against equal segments", base.data.open())
        report.conditions(variants, summaries.values())
        measure = "paired" if "paired" in summaries["latent"].boundary_error else "nearest"
        report.table([_row(name, summary, measure) for name, summary in summaries.items()])
        report.text(
            "Boundary error is the mean distance, as a share of the clip, from each found cut to",
            "the true one of its rank." if measure == "paired" else "the nearest true one.",
            "The equal model cuts at anchors; for exactly equal cuts the error is",
            f"{summaries['equal'].boundary_error[f'{measure}_equal_cuts'].mean:.1%}.",
        )
        experiment.publish(report, {name: summary.to_dict() for name, summary in summaries.items()})


def _data(options: Namespace) -> Recipe:
    classes, clips = options.num_classes, options.clips_per_subject
    if options.data is None:
        return Recipe(partial(generate_dataset, num_classes=classes, takes=clips))
    actions = Recipe.of(options.data, options.data_dir).then(with_test_side)
    return actions.then(joined_dataset, num_classes=classes, clips_per_subject=clips)


def _row(name: str, summary: Summary, measure: str) -> dict[str, Any]:
    error = summary.boundary_error[measure]
    return {
        "Segments": name,
        **accuracy_cells(summary),
        "Boundary error": error,
        "Each seed's error": error.each if len(error.values) > 1 else "",
        "Relative to equal cuts": (
            f"{error.mean / summary.boundary_error[f'{measure}_equal_cuts'].mean:.2f}"
        ),
    }


if __name__ == "__main__":
    sys.exit(main())
