"""Time this library beside the same network in PyTorch: `python -m experiments.speed`.

Nothing is timed until it agrees with the other side, given the same weights, to 1e-4.
All inputs are generated.
"""

import argparse
import importlib.util
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmark.errors import BenchmarkError
from lcnn_jax.command.options import add_force
from lcnn_jax.errors import LcnnError
from lcnn_jax.support.outputs import claim_outputs
from lcnn_jax.support.process import tune_process

GROUPS = {
    "auto": "auto's encoding of depth, training step and decoding against PyTorch",
    "classes": "auto's inference with ten times the classes",
    "paper": "paper's search and training step against PyTorch",
    "lite": "lite's, likewise",
    "precision": "paper's search at lower precisions (on a GPU only)",
    "head": "auto's whole training on 431 encoded clips, after compilation",
    "untuned": "paper's search on one clip, without `tune_process`",
    "colour": "auto from a colour file to its label against transformers, with its download",
    "files": "`lcnn predict` on 500 depth files against decoding them",
    "startup": "`lcnn predict` on one depth file",
    "demo": "`lcnn demo`",
    "live": "the share of a core that `lcnn live` takes",
    "clips": "`lcnn train` on ten times the clips",
    "length": "`lcnn timeline` on a recording ten times as long",
}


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
    try:
        claim_outputs([options.json], force=options.force)
        with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
            _run(options, Path(scratch))
    except (BenchmarkError, LcnnError, OSError) as error:
        sys.exit(str(error))


def _run(options: argparse.Namespace, scratch: Path) -> None:
    from experiments.benchmark import groups, machine, measure, report

    machine.configure_torch()
    chosen = dict.fromkeys(options.only or groups.USUAL)
    if "precision" in chosen and not machine.on_gpu():
        raise BenchmarkError("The precision rows need a GPU.")
    batches = options.batches or ((1, 32, 256) if machine.on_gpu() else (1, 32))
    plan = groups.Plan(batches, options.compile, options.quick, scratch)
    cases = [case for name in chosen if name in groups.CASES for case in groups.CASES[name](plan)]
    measure.compile_all(cases)

    scope = {"tried_compile": options.compile, "quick": options.quick}
    results = report.Report(machine.describe(), scope, options.json)
    usual = 1 if machine.on_gpu() else 6
    seconds = usual if options.seconds is None else options.seconds
    for case in cases:
        results.add_case(case, measure.measure(case, seconds))
    for name in chosen:
        if name in groups.FINDINGS:
            results.add_finding(groups.FINDINGS[name](plan))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m experiments.speed",
        description=__doc__,
        epilog="groups (on a GPU, by default up to head):\n"
        + "\n".join(f"  {name:<11}{what}" for name, what in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--only", nargs="+", choices=GROUPS, metavar="GROUP", help="the groups of rows to run"
    )
    parser.add_argument(
        "--batches",
        nargs="+",
        type=_positive,
        metavar="N",
        help="clips in a search (default: 1 and 32, also 256 on a GPU)",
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
    parser.add_argument(
        "--quick",
        action="store_true",
        help="use a few clips and files in place of hundreds, to see that the rows work",
    )
    parser.add_argument(
        "--scratch", type=Path, metavar="DIR", help="for temporary files (default: the system's)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    add_force(parser)
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
