"""`lcnn build`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from lcnn_jax.command.options import add_command, add_source
from lcnn_jax.data.store.catalogue import builder_names


def register(commands: Any) -> None:
    parser = add_command(commands, "build", build, "lcnn build utd_mhad --source ~/data/utd-mhad")
    parser.add_argument("name", metavar="NAME[/CONFIG]", help=", ".join(builder_names()))
    add_source(parser)
    parser.add_argument("--partial", action="store_true", help="merge only the sources at hand")
    parser.add_argument("--class-map", type=Path, metavar="CSV", help="your own, for `merged`")
    parser.add_argument("--beam", action="store_true", help="read the clips on Apache Beam")
    parser.add_argument(
        "--beam-option",
        metavar="NAME=VALUE",
        nargs="+",
        action="extend",
        default=[],
        help="Beam's pipeline options, such as direct_num_workers=8; implies --beam",
    )


def build(options: Namespace) -> None:
    """Store a named dataset in the TFDS format.

    A build is reused until its source or settings change.
    """
    from lcnn_jax.data.store.building import build_dataset

    dataset = build_dataset(
        options.name,
        options.source,
        data_dir=options.data_dir,
        partial=options.partial,
        class_map=options.class_map,
        beam=options.beam,
        beam_options=options.beam_option,
    )
    sides = Counter(f"fold {e.fold}" if e.fold else e.split or "train" for e in dataset)
    counts = ", ".join(f"{side}: {count}" for side, count in sorted(sides.items()))
    kind = "generated clips" if dataset.generated else "clips"
    print(f"{dataset.name}: {len(dataset)} {kind} of {len(dataset.classes)} classes ({counts})")
