"""`lcnn train` and `lcnn pretrain`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, get_args

import lcnn_jax
from lcnn_jax.choices import DEFAULT_PRESET, Preset
from lcnn_jax.command.options import add_command, add_data, add_settings, changed_settings


def register(commands: Any) -> None:
    parser = add_command(commands, "train", train, "lcnn train clips.csv --out runs/kitchen")
    _add_shared(parser, f"that of --init, or else {DEFAULT_PRESET}")
    parser.add_argument("--init", type=Path, metavar="RUN", help="start from this run's network")
    parser = add_command(commands, "pretrain", pretrain, "lcnn pretrain videos/ --out runs/2d")
    _add_shared(parser, "paper")


def _add_shared(parser: ArgumentParser, default_preset: str) -> None:
    add_data(parser)
    parser.add_argument("--out", type=Path, metavar="RUN", required=True, help="the run folder")
    parser.add_argument("--preset", choices=get_args(Preset), help=f"default: {default_preset}")
    parser.add_argument("--fold", type=int, metavar="K", help="hold out this fold, counted from 1")
    parser.add_argument(
        "--pretrained", type=Path, metavar="DIR", help="resnet18's weights, if not the hub's"
    )
    add_settings(parser)


def train(options: Namespace) -> None:
    """Train a model into a run folder.

    The same command resumes an interrupted run, and a different one never overwrites it.
    """
    _learn(lcnn_jax.train, options, init=options.init)


def pretrain(options: Namespace) -> None:
    """Pre-train on ordinary videos, for `train --init`.

    As in the paper: grey only, equal segments and softmax.
    """
    _learn(lcnn_jax.pretrain, options)


def _learn(function: Any, options: Namespace, **keywords: Any) -> None:
    dataset = lcnn_jax.open_dataset(options.data, data_dir=options.data_dir)
    keywords |= changed_settings(options) | {"pretrained": options.pretrained}
    model = function(dataset, options.out, preset=options.preset, fold=options.fold, **keywords)
    data = "generated clips" if dataset.generated else dataset.name
    print(f"{options.out}: {len(model.classes)} classes, {len(model.history)} epochs on {data}")
