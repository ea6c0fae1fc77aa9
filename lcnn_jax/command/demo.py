"""`lcnn demo`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import lcnn_jax
from lcnn_jax.command.options import add_command
from lcnn_jax.settings import DEFAULT_PRESET, VIDEO_PRESETS

_EPOCHS = 12


def register(commands: Any) -> None:
    parser = add_command(commands, "demo", demo, "lcnn demo")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=Path("runs/demo"), help="default: runs/demo"
    )
    parser.add_argument("--preset", choices=VIDEO_PRESETS, default=DEFAULT_PRESET)


def demo(options: Namespace) -> None:
    """Train, evaluate and draw a result on generated clips.

    Nothing is downloaded.
    """
    from lcnn_jax.data.generated import generate_dataset
    from lcnn_jax.drawing.filmstrip import filmstrip, save_figure

    dataset = generate_dataset()
    model = lcnn_jax.train(
        dataset, options.out, preset=options.preset, epochs=_EPOCHS, batch_size=8
    )
    report = options.out / "report.html"
    print(lcnn_jax.evaluate(model, dataset, report=report, force=True).summary())
    print(f"Report: {report}")

    example = dataset.side("test").examples[0]
    clip = example.read()
    (prediction,) = model.predict([clip])
    title = f"A generated clip of {example.label}"
    picture = options.out / "filmstrip.png"
    save_figure(filmstrip(clip, prediction, title=title, annotated=example.boundaries), picture)
    print(f"One test clip, cut into its sub-activities: {picture}")
