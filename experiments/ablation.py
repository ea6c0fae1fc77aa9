"""What each piece of the model contributes, on any dataset."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from experiments.harness import arguments
from experiments.harness.division import with_test_side
from experiments.harness.plan import Recipe
from experiments.studies.components import channels_study, classifier_study, objective_study
from experiments.studies.parts import parts_study
from lcnn_jax.command.options import add_data

# The settings that each study decides for itself.
_VARIED = {
    "classifier": ("loss", "equal_segments"),
    "channels": ("channels",),
    "parts": ("num_parts",),
    "objective": ("equal_segments",),
}


def main(command: Sequence[str] | None = None) -> int:
    parser = arguments.make_parser("ablation", __doc__, seeds=(0,))
    add_data(parser)
    parser.add_argument(
        "--study",
        choices=_VARIED,
        required=True,
        help="classifier: the paper's Table 1 and Figure 8; channels: its Table 4; parts: their "
        "number, by cross-validation; objective: the latent objective and the loss, one at a time",
    )
    parser.add_argument(
        "--max-parts", type=int, default=6, metavar="N", help="the most to try (default: 6)"
    )
    arguments.add_model(parser)
    return arguments.run_command(parser, _run, command)


def _run(options: Namespace) -> None:
    experiment = arguments.experiment_of(options, f"ablation-{options.study}")
    data = Recipe.of(options.data, options.data_dir).then(with_test_side)
    base = arguments.variant_of(options, data, varied=_VARIED[options.study])
    match options.study:
        case "classifier":
            classifier_study(experiment, base)
        case "channels":
            channels_study(experiment, base)
        case "parts":
            parts_study(experiment, base, options.max_parts)
        case "objective":
            objective_study(experiment, base)


if __name__ == "__main__":
    sys.exit(main())
