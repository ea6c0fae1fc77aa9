"""`lcnn check`."""

import json
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any, get_args

import lcnn_jax
from lcnn_jax.command.options import add_command, add_data, add_force, add_json, add_pretrained
from lcnn_jax.errors import DataError
from lcnn_jax.settings import Channel, EncoderName, Preset


def register(commands: Any) -> None:
    parser = add_command(commands, "check", check, "lcnn check clips.csv")
    add_data(parser)
    parser.add_argument(
        "--sheet",
        type=Path,
        default=Path(),
        metavar="FILE",
        help="where to draw the contact sheet (default: lcnn-check.png)",
    )
    add_force(parser)
    add_json(parser)
    add_pretrained(parser)
    group = parser.add_argument_group("as you will give them to `lcnn train`")
    group.add_argument("--preset", choices=get_args(Preset))
    group.add_argument("--encoder", nargs="+", choices=get_args(EncoderName))
    group.add_argument("--channels", nargs="+", choices=get_args(Channel))
    group.add_argument("--crop", action=BooleanOptionalAction)


def check(options: Namespace) -> None:
    """List every problem of a dataset, and draw what the network will see.

    Every clip is read. The exit status is 1 if there are problems; notes do not count.
    """
    given = {name: getattr(options, name) for name in ("encoder", "channels", "crop", "pretrained")}
    report = lcnn_jax.check(
        options.data,
        preset=options.preset,
        sheet=options.sheet,
        force=options.force,
        data_dir=options.data_dir,
        **{name: value for name, value in given.items() if value is not None},
    )
    print(json.dumps(report.to_dict(), indent=2) if options.json else report.summary(), flush=True)
    if count := len(report.problems):
        raise DataError(f"{options.data} has {count} problem{'s' * (count > 1)}")
