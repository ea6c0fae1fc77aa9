"""Each preset on UT-Interaction's set 1, in ten folds: accuracy, time, and generated idle time."""

import sys
from collections.abc import Sequence
from functools import partial

from experiments.harness.arguments import run_command
from experiments.studies.comparison import compare_presets, comparison_parser
from experiments.synthetic.idle_stretches import with_idle_colour


def main(command: Sequence[str] | None = None) -> int:
    probes = {"Idle for as long as the action at both ends": with_idle_colour}
    run = partial(
        compare_presets, name="ut_interaction", title="UT-Interaction, set 1", probes=probes
    )
    return run_command(comparison_parser("ut_interaction", __doc__), run, command)


if __name__ == "__main__":
    sys.exit(main())
