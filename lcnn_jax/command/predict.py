"""`lcnn predict`."""

from __future__ import annotations

import json
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import lcnn_jax
from lcnn_jax.command.options import add_command, add_data, add_json, add_recording, add_run
from lcnn_jax.errors import SettingError


def register(commands: Any) -> None:
    example = "lcnn predict runs/kitchen --depth clip.mat --plot clip.png"
    parser = add_command(commands, "predict", predict, example)
    add_run(parser)
    add_data(parser, nargs="?")
    add_recording(parser)
    add_json(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw one clip as a filmstrip")


def predict(options: Namespace) -> None:
    """Label clips and cut them into sub-activities.

    Give DATA, or one clip with --rgb, --depth or both.
    """
    from lcnn_jax.data.prefetch import map_ahead
    from lcnn_jax.reporting.progress import progress

    examples = _examples(options)
    if options.plot and len(examples) > 1:
        raise SettingError("--plot draws one clip: give it with --rgb or --depth")
    model = lcnn_jax.load(options.run)
    clips = map_ahead(lambda example: example.read(), examples)
    predictions = model.predict(progress(clips, "Predicting", len(examples), "clip"))
    named = list(zip((example.id for example in examples), predictions, strict=True))
    if options.json:
        print(json.dumps([{"id": name, **found.to_dict()} for name, found in named], indent=2))
    else:
        print("\n".join(f"{name}: {_describe(found)}" for name, found in named))
    if options.plot:
        from lcnn_jax.reporting.filmstrip import filmstrip, save_figure

        save_figure(filmstrip(examples[0].read(), predictions[0]), options.plot)


def _examples(options: Namespace) -> tuple[lcnn_jax.Example, ...]:
    recording = options.rgb or options.depth
    if (options.data is None) == (recording is None):
        raise SettingError("give either DATA, or one clip with --rgb or --depth")
    if recording:
        read = partial(lcnn_jax.read_clip, options.rgb, options.depth, fps=options.fps)
        return (lcnn_jax.Example(str(recording), "", read),)
    if options.fps is not None:
        raise SettingError("--fps goes with --rgb or --depth; a manifest has an fps column")
    return lcnn_jax.open_dataset(options.data, data_dir=options.data_dir, labelled=False).examples


def _describe(prediction: lcnn_jax.Prediction) -> str:
    lines = [f"{prediction.label} (score {prediction.scores[prediction.label]:.2f})"]
    for number, part in enumerate(prediction.segments, start=1):
        timed = part.start_seconds is not None
        seconds = f"  {part.start_seconds:.2f}-{part.end_seconds:.2f} s" if timed else ""
        lines.append(f"  part {number}: frames [{part.start_frame}, {part.end_frame}){seconds}")
    return "\n".join(lines)
