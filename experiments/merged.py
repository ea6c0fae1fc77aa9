"""Merged_50 or Merged_4, split 70/10/20: the paper's Table 8."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from experiments.harness.arguments import run_command
from experiments.studies.reproduction import Reproduction

_MERGED = Reproduction("merged", "Merged", folds=None, configs=("50", "4"))


def main(command: Sequence[str] | None = None) -> int:
    parser = _MERGED.parser(__doc__)
    parser.add_argument("--partial", action="store_true", help="merge only the sources at hand")
    parser.add_argument("--class-map", type=Path, metavar="CSV", help="your own class map")
    return run_command(parser, _run, command)


def _run(options: Namespace) -> None:
    _MERGED.run(options, partial=options.partial, class_map=options.class_map)


if __name__ == "__main__":
    sys.exit(main())
