"""`lcnn demo`."""

from argparse import Namespace
from pathlib import Path
from typing import Any, get_args

import lcnn_jax
from lcnn_jax.command.options import add_command
from lcnn_jax.settings import Preset


def register(commands: Any) -> None:
    parser = add_command(commands, "demo", demo, "lcnn demo")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=Path("runs/demo"), help="default: runs/demo"
    )
    parser.add_argument("--preset", choices=get_args(Preset), default="auto", help="default: auto")


def demo(options: Namespace) -> None:
    """Train, evaluate and draw a result on generated clips.

    Nothing is downloaded.
    """
    from lcnn_jax.data.generated import generate_dataset
    from lcnn_jax.drawing.filmstrip import filmstrip, save_figure

    dataset = generate_dataset()
    # Stick figures are not the bodies that `pose` knows, and `video` would need a download.
    on_pixels = {
        "encoder": ("pixels",),
        "channels": ("depth",),
        "epochs": 40,
        "calibration_folds": 2,
    }
    settings: dict[str, Any] = on_pixels if options.preset == "auto" else {"epochs": 12}
    model = lcnn_jax.train(dataset, options.out, preset=options.preset, batch_size=8, **settings)
    report = options.out / "report.html"
    evaluation = lcnn_jax.evaluate(model, dataset, report=report, force=True)
    print(evaluation.summary())
    print(f"Report: {report}")

    unknown = {each.id for each in evaluation.outcomes if each.known is False}
    example = min(dataset.side("test"), key=lambda each: each.id in unknown)
    clip = example.read()
    (prediction,) = model.predict([clip])
    title = f"A generated clip of {example.label}"
    picture = options.out / "filmstrip.png"
    marks: dict[str, Any] = {
        "annotated": example.boundaries,
        "outlines": model.config.input.outlines(clip),
    }
    save_figure(filmstrip(clip, prediction, title=title, **marks), picture)
    print(f"One test clip, cut into its sub-activities: {picture}")
