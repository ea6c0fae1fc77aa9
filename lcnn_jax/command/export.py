"""`lcnn export`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import lcnn_jax
from lcnn_jax.command.options import add_command, add_force, add_run


def register(commands: Any) -> None:
    parser = add_command(commands, "export", export, "lcnn export runs/kitchen --out kitchen.jax")
    add_run(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="the artifact")
    add_force(parser)


def export(options: Namespace) -> None:
    """Write a model as one file that runs with JAX alone.

    It takes any batch size, on a CPU or an NVIDIA GPU. FILE.json lists its classes and its input.
    """
    contract = lcnn_jax.export(options.run, options.out, force=options.force)
    print(f"Wrote {options.out}, and its classes and input contract to {contract}")
