"""Each preset on UTD-MHAD's depth clips, cross-subject: accuracy and time."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from experiments.harness.arguments import run_command
from experiments.studies.comparison import compare_presets, comparison_parser


def main(command: Sequence[str] | None = None) -> int:
    parser = comparison_parser("utd_mhad", __doc__)
    parser.add_argument(
        "--robustness",
        action="store_true",
        help="also test on rescaled, shifted and retimed clips, and retrain on cluttered ones",
    )
    return run_command(parser, _run, command)


def _run(options: Namespace) -> None:
    title = "UTD-MHAD, cross-subject"
    compare_presets(options, "utd_mhad", title, robustness=options.robustness, channels=["depth"])


if __name__ == "__main__":
    sys.exit(main())
