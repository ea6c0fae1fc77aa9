"""The preset `auto` on UTD-MHAD's skeletons, cross-subject: as joints, and as plain numbers."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from data_builders.utd_mhad import TRAINING_SUBJECTS, UtdMhad
from experiments.harness import arguments
from experiments.harness.division import training_folds
from experiments.harness.plan import Recipe, Variant
from experiments.harness.report import Report, accuracy_cells
from experiments.synthetic.idle_stretches import back_and_forth
from experiments.synthetic.perturbations import perturbed
from lcnn_jax import Clip, DataError, Dataset, Example, read_clip
from lcnn_jax.command.options import user_path

_NAME = re.compile(r"a(\d+)_s(\d+)_t\d+")
_FPS = 30
_IDLE_FRAMES, _IDLE_NOISE = 4, 0.002  # metres


def main(command: Sequence[str] | None = None) -> int:
    parser = arguments.make_parser("skeletons", __doc__, seeds=(0, 1, 2))
    parser.add_argument(
        "source",
        type=user_path,
        help="the dataset's Skeleton folder, or a .npz with an array for each name like a1_s1_t1",
    )
    parser.add_argument(
        "--validate", action="store_true", help="hold out each training subject, and test on none"
    )
    return arguments.run_command(parser, _run, command)


def _run(options: Namespace) -> None:
    experiment = arguments.experiment_of(options, "skeletons")
    joints = Recipe(partial(open_skeletons, options.source))
    if options.validate:
        joints = joints.then(training_folds, held_out=None)
    settings = arguments.settings_of(options)
    variants = [
        Variant(name, data, "auto", settings, probes={"idle": with_idle_time})
        for name, data in (("joints", joints), ("numbers", joints.then(perturbed, change=_flat)))
    ]
    with experiment.holding(variants):
        summaries = experiment.run(variants)
        report = Report("UTD-MHAD's skeletons", joints.open())
        report.conditions(variants, summaries.values())
        rows, results = [], {}
        for name, summary in summaries.items():
            idle, seconds = summary.accuracy("idle"), f"{summary.training_seconds:.0f} s"
            rows.append({"As": name, **accuracy_cells(summary), "Idle": idle, "Training": seconds})
            results[name] = summary.to_dict() | {"idle": idle.to_dict()}
        report.table(rows)
        report.text(
            "Idle is the accuracy with generated idle time of twice the clip's length at each end:",
            "its outermost frames, played back and forth with noise.",
        )
        experiment.publish(report, results)


def with_idle_time(clip: Clip) -> Clip:
    values = clip.frames("features")
    ends = [back_and_forth(each[:_IDLE_FRAMES], 2 * len(values)) for each in (values, values[::-1])]
    before, after = np.random.default_rng(len(values)).normal(ends, _IDLE_NOISE)
    return read_clip(features=np.concatenate([before[::-1], values, after]), fps=_FPS)


def _flat(clip: Clip) -> Clip:
    return read_clip(features=clip.frames("features").reshape(clip.source_frames, -1), fps=_FPS)


def open_skeletons(source: Path) -> Dataset:
    clips = dict(np.load(source)) if source.is_file() else {}
    clips |= {path.stem: path for path in source.glob("*.mat")}
    examples = []
    for name, features in sorted(clips.items()):
        if match := _NAME.match(name):
            action, subject = match.groups()
            read: Callable[[], Clip] = partial(read_clip, features=features, fps=_FPS)
            label, trains = UtdMhad.CLASSES[int(action) - 1], subject in TRAINING_SUBJECTS
            examples.append(Example(name, label, read, (subject,), "train" if trains else "test"))
    if not examples:
        raise DataError(f"{source}: has no skeletons named like a1_s1_t1")
    return Dataset("UTD-MHAD's skeletons", UtdMhad.CLASSES, tuple(examples))


if __name__ == "__main__":
    sys.exit(main())
