"""Scores runs on test clips to which what happens in real rooms has been added."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import lcnn_jax
from experiments.harness.arguments import run_command
from experiments.synthetic.disturbances import disturbances
from lcnn_jax import Clip, Example, Model
from lcnn_jax.command.options import add_data
from lcnn_jax.data.sampling import sample_clips
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead


def _rights(models: list[Model], changes: list[Callable[[Clip], Clip]], example: Example) -> list:
    """`[changes, models]`. Each clip is made once, as that costs more than answering it."""
    clip = example.read()
    changed = [change(clip) for change in changes]
    return [
        [model.predict([each])[0].label == example.label for model in models] for each in changed
    ]


def _run(options: Namespace) -> None:
    dataset = lcnn_jax.open_dataset(options.data, data_dir=options.data_dir)
    models = [lcnn_jax.load(run) for run in options.runs]
    changes = {"Unchanged": lambda clip: clip, **disturbances(sample_clips(dataset.side("train")))}
    examples = dataset.side("test").examples[:: options.every]
    rights = map_ahead(partial(_rights, models, list(changes.values())), examples)
    accuracies = 100 * np.mean(list(progress(rights, "Scoring", len(examples), "clip")), axis=0)
    print(f"{len(examples)} real clips with generated changes: the mean, its change, and each run")
    for name, row in zip(changes, accuracies, strict=True):
        print(f"{name:42}{row.mean():6.1f}%{row.mean() - accuracies[0].mean():+6.1f}", row.round(1))


def main(command: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m experiments.real_rooms", description=__doc__)
    add_data(parser)
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="trained on DATA")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth clip")
    return run_command(parser, _run, command)


if __name__ == "__main__":
    sys.exit(main())
