"""`lcnn predict`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import lcnn_jax
from lcnn_jax.command.options import (
    add_command,
    add_data,
    add_force,
    add_json,
    add_pretrained,
    add_recording,
    add_run,
    user_path,
)
from lcnn_jax.errors import DataError, SettingError
from lcnn_jax.support.outputs import claim_outputs

if TYPE_CHECKING:
    from lcnn_jax.data.listing import Listing


def register(commands: Any) -> None:
    example = "lcnn predict runs/kitchen --depth clip.mat --plot clip.png"
    parser = add_command(commands, "predict", predict, example)
    add_run(parser)
    add_pretrained(parser)
    add_data(parser, nargs="?")
    add_recording(parser)
    add_json(parser)
    parser.add_argument(
        "--plot", type=user_path, metavar="FILE", help="draw one clip as a filmstrip"
    )
    add_force(parser)


def predict(options: Namespace) -> None:
    """Label clips and cut them into sub-activities.

    Give DATA, or one clip with --rgb, --depth or --features. Clips that cannot be read are named
    after the others have been answered, and the exit status is then 1.
    """
    listing = _listing(options)
    dataset = listing.dataset
    if options.plot:
        from lcnn_jax.drawing.filmstrip import filmstrip, picture_format, save_figure

        if len(dataset) > 1:
            raise SettingError("--plot draws one clip: give it with --rgb, --depth or --features")
        claim_outputs([options.plot], dataset.inputs, force=options.force)
        picture_format(options.plot)
    model = lcnn_jax.load(options.run, pretrained=options.pretrained)
    answers, unreadable = _answers(model, dataset)
    if answers and options.json:
        objects = [{"id": example.id, **found.to_dict()} for example, found in answers]
        print(json.dumps(objects, indent=2), flush=True)
    elif answers:
        print(
            "\n".join(f"{example.id}: {_describe(found)}" for example, found in answers), flush=True
        )
    if answers and options.plot:
        ((example, found),) = answers
        outlines = model.config.input.outlines(clip := example.read())
        save_figure(filmstrip(clip, found, outlines=outlines), options.plot)
    if problems := [*listing.problems, *unreadable]:
        heading = f"{len(answers)} clips were answered, but there are {len(problems)} problems:"
        raise DataError("\n  ".join([heading] * (len(problems) > 1) + problems))


def _listing(options: Namespace) -> Listing:
    from lcnn_jax.data.listing import Listing
    from lcnn_jax.data.sources import list_dataset

    sources = tuple(path for path in (options.rgb, options.depth, options.features) if path)
    if (options.data is None) == (not sources):
        raise SettingError("give either DATA, or one clip with --rgb, --depth or --features")
    if sources:
        read = partial(
            lcnn_jax.read_clip,
            options.rgb,
            options.depth,
            features=options.features,
            fps=options.fps,
        )
        example = lcnn_jax.Example(str(sources[0]), "", read)
        return Listing(lcnn_jax.Dataset(example.id, (), (example,), inputs=sources))
    if options.fps is not None:
        raise SettingError("--fps goes with one clip; a manifest has an fps column")
    return list_dataset(options.data, data_dir=options.data_dir, labelled=False)


def _answers(
    model: lcnn_jax.Model, dataset: lcnn_jax.Dataset
) -> tuple[list[tuple[lcnn_jax.Example, lcnn_jax.Prediction]], list[str]]:
    """The clips that can be answered with their answers, and what is wrong with the others."""
    from lcnn_jax.preprocessing.inputs import as_read_for
    from lcnn_jax.support.progress import progress
    from lcnn_jax.support.threads import map_ahead

    def read(example: lcnn_jax.Example) -> lcnn_jax.Clip | str:
        try:
            clip = example.read()
            model.config.input.check(as_read_for(clip, model.config.input))
        except DataError as error:
            return str(error)
        return clip

    answered, problems = [], []

    def clips() -> Iterator[lcnn_jax.Clip]:
        outcomes = progress(map_ahead(read, dataset), "Predicting", len(dataset), "clip")
        for example, outcome in zip(dataset, outcomes, strict=True):
            if isinstance(outcome, str):
                problems.append(outcome)
            else:
                answered.append(example)
                yield outcome

    predictions = model.predict(clips())
    return list(zip(answered, predictions, strict=True)), problems


def _describe(prediction: lcnn_jax.Prediction) -> str:
    lines = [f"{prediction.label} (score {prediction.scores[prediction.label]:.2f})"]
    for number, part in enumerate(prediction.segments, start=1):
        timed = part.start_seconds is not None
        seconds = f"  {part.start_seconds:.2f}-{part.end_seconds:.2f} s" if timed else ""
        name = part.name or f"part {number}"
        lines.append(f"  {name}: frames [{part.start_frame}, {part.end_frame}){seconds}")
    return "\n".join(lines)
