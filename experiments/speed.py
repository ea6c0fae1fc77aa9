"""Time this library beside the same network in PyTorch: `python -m experiments.speed`.

Nothing is timed until it agrees with the other side, given the same weights, to 1e-4.
"""

import argparse
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from lcnn_jax.process import tune_process

GROUPS = (
    "search",
    "training",
    "lite-search",
    "lite-training",
    "classes",
    "segmentations",
    "precision",
)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    if importlib.util.find_spec("torch") is None:
        sys.exit(
            "The benchmark needs PyTorch, which is in the `benchmark` extra: "
            "run pip install '.[benchmark]' in the checkout"
        )
    tune_process()  # as the `lcnn` command does; PyTorch shares the allocator
    # JAX shares the card with PyTorch, and reads this when it first touches a device.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # PyTorch's profiler would log into the table
    from experiments.benchmark import groups, machine, measure, report

    try:
        machine.configure_torch()
        cases = [
            case
            for group in dict.fromkeys(options.only)
            for case in groups.build(group, options.batches, options.compile)
        ]
        if not cases:
            sys.exit("Nothing to time: the precision rows need a GPU.")
        measure.compile_all(cases)
        results = report.Report(machine.describe(), options.json)
        usual = 1 if machine.on_gpu() else 6
        seconds = usual if options.seconds is None else options.seconds
        for case in cases:
            results.add(case, measure.measure(case, seconds))
    except machine.BenchmarkError as error:
        sys.exit(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m experiments.speed", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=GROUPS, default=GROUPS, help="the groups of rows to run"
    )
    parser.add_argument(
        "--batches",
        nargs="+",
        type=_positive,
        metavar="N",
        help="clips in a call (default: 1 and 32, also 256 on a GPU; 8 for a training step)",
    )
    parser.add_argument(
        "--compile",
        action="store_true",
        help="also try torch.compile on the peers, and keep it where it is faster; takes minutes",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        help="how long to repeat each case, for at least three rounds (default: 6; 1 on a GPU)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
