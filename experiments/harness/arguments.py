"""The command line that the experiments share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

from experiments.harness.experiment import Experiment
from experiments.harness.plan import Recipe, Variant
from lcnn_jax.command.main import run_for_user
from lcnn_jax.command.options import add_settings, changed_settings
from lcnn_jax.errors import SettingError
from lcnn_jax.settings import Preset


def make_parser(
    module: str, description: str | None, *, seeds: Sequence[int] = ()
) -> ArgumentParser:
    """The parser of `python -m experiments.MODULE`. With default `seeds`, it takes `--seeds`."""
    parser = ArgumentParser(
        prog=f"python -m experiments.{module}",
        description=description,
        epilog="The same command resumes where it stopped.",
    )
    parser.set_defaults(seeds=None, default_seeds=seeds or (0,), init=None)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the runs and the report (default: under runs/)"
    )
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="train N runs at a time (default: 1)"
    )
    if seeds:
        meaning = f"repeat every run with each (default: {' '.join(map(str, seeds))})"
        parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help=meaning)
    add_settings(parser)
    return parser


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preset", choices=get_args(Preset), default="paper", help="default: paper"
    )
    parser.add_argument("--init", type=Path, metavar="RUN", help="start from this pre-trained run")


def run_command(
    parser: ArgumentParser, action: Callable[[Namespace], None], arguments: Sequence[str] | None
) -> int:
    options = parser.parse_args(arguments)
    return run_for_user(lambda: action(options))


def experiment_of(options: Namespace, name: str) -> Experiment:
    if options.seeds and options.seed is not None:
        raise SettingError("give --seed or --seeds, not both")
    seeds = options.seeds or (options.default_seeds if options.seed is None else [options.seed])
    folder = (options.out or Path("runs", name)).expanduser()
    return Experiment(name, folder, tuple(dict.fromkeys(seeds)), options.jobs)


def settings_of(options: Namespace, *, varied: Sequence[str] = ()) -> dict[str, Any]:
    """The flags that change a preset. Those that the experiment varies are refused."""
    settings = changed_settings(options)
    settings.pop("seed", None)
    if clashes := [f"--{name.replace('_', '-')}" for name in varied if name in settings]:
        raise SettingError(f"this experiment varies {' and '.join(clashes)}: leave it out")
    return settings


def variant_of(options: Namespace, data: Recipe, *, varied: Sequence[str] = ()) -> Variant:
    """The model that the flags of `add_model` and the settings ask for."""
    init = options.init and options.init.expanduser()
    return Variant(options.preset, data, options.preset, settings_of(options, varied=varied), init)
