"""`lcnn evaluate`."""

import json
from argparse import Namespace
from typing import Any

import lcnn_jax
from lcnn_jax.command.options import add_command, add_data, add_json, add_run


def register(commands: Any) -> None:
    parser = add_command(commands, "evaluate", evaluate, "lcnn evaluate runs/kitchen clips.csv")
    add_run(parser)
    add_data(parser)
    parser.add_argument("--split", choices=("train", "validation", "test"), help="default: test")
    parser.add_argument("--fold", type=int, metavar="K", help="default: the one the run held out")
    parser.add_argument(
        "--include-training", action="store_true", help="also score clips used in training"
    )
    add_json(parser)


def evaluate(options: Namespace) -> None:
    """Score a run on clips that it was not trained on.

    Where DATA has splits or folds, the test side is scored.
    """
    model = lcnn_jax.load(options.run)
    evaluation = lcnn_jax.evaluate(
        model,
        lcnn_jax.open_dataset(options.data, data_dir=options.data_dir),
        split=options.split,
        fold=options.fold,
        include_training=options.include_training,
    )
    print(json.dumps(evaluation.to_dict(), indent=2) if options.json else evaluation.summary())
