"""Saves UTD-MHAD's clips in other ways: are they still labelled rightly, and known as copies?"""

import re
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import lcnn_jax
from data_builders.utd_mhad import UtdMhad
from experiments.harness.arguments import run_command
from experiments.synthetic.lossy_files import as_h264, as_jpeg
from lcnn_jax.errors import DataError
from lcnn_jax.preprocessing.copies import Originals, fingerprint
from lcnn_jax.reading.read import Source, open_stream
from lcnn_jax.support.progress import progress
from lcnn_jax.support.threads import map_ahead

# From depth in millimetres and an empty folder, to something that `read_clip` takes.
Alteration = Callable[[np.ndarray, Path], Source]


def _trimmed(depth: np.ndarray) -> np.ndarray:
    return depth[len(depth) // 5 : -len(depth) // 5]


def _resized(depth: np.ndarray, size: tuple[int, int], method: Image.Resampling) -> np.ndarray:
    frames = (Image.fromarray(frame.astype(np.float32)).resize(size, method) for frame in depth)
    return np.rint(np.stack([np.asarray(frame) for frame in frames])).astype(np.uint16)


_smaller = partial(_resized, size=(240, 180), method=Image.Resampling.BILINEAR)
LOSSY: dict[str, Alteration] = {"H.264": as_h264, "JPEG": as_jpeg}
ALTERATIONS: dict[str, Alteration] = {
    "a fifth trimmed off each end": lambda depth, _: _trimmed(depth),
    "in metres": lambda depth, _: depth / np.float32(1000),
    "160x120, nearest": lambda depth, _: _resized(depth, (160, 120), Image.Resampling.NEAREST),
    "240x180, bilinear": lambda depth, _: _smaller(depth),
    **LOSSY,
    "trimmed, 240x180 and H.264": lambda depth, folder: as_h264(_smaller(_trimmed(depth)), folder),
}


def _read_altered(alterations: dict[str, Alteration], path: Path) -> dict[str, lcnn_jax.Clip]:
    stream = open_stream(path, "depth")
    depth, clips = np.stack(list(stream.read(range(stream.count)))), {}
    for name, alter in alterations.items():
        with tempfile.TemporaryDirectory() as folder:
            clips[name] = lcnn_jax.read_clip(depth=alter(depth, Path(folder)))
    return clips


def _score_lossy(run: Path, paths: Sequence[Path]) -> None:
    model = lcnn_jax.load(run)
    chosen = {path: match for path in paths if (match := re.match(r"a(\d+)_s[24]_t1", path.name))}
    labels = np.array([UtdMhad.CLASSES[int(match[1]) - 1] for match in chosen.values()])
    forms: dict[str, Alteration] = {"clean": lambda depth, _: depth, **LOSSY}
    clips = list(map_ahead(partial(_read_altered, forms), chosen))
    for form in forms:
        answers = [each.label for each in model.predict(clip[form] for clip in clips)]
        print(f"{form}: {np.sum(labels == answers)} of {len(labels)} right", flush=True)


def _find_copies(paths: Sequence[Path]) -> None:
    prints = list(
        map_ahead(lambda path: fingerprint(lcnn_jax.read_clip(depth=path), "depth"), paths)
    )
    originals = Originals(prints, "depth")
    mistaken = sum(bool(set(originals.of(each)) - {at}) for at, each in enumerate(prints))
    print(f"taken for a copy of another clip: {mistaken} of {len(paths)}", flush=True)

    def found(at: int) -> list[bool]:
        copies = _read_altered(ALTERATIONS, paths[at]).values()
        return [at in originals.of(fingerprint(copy, "depth")) for copy in copies]

    rows = progress(map_ahead(found, range(len(paths))), "Altering", len(paths), "clip")
    for name, count in zip(ALTERATIONS, np.sum(list(rows), axis=0), strict=True):
        print(f"{name}: {count} of {len(paths)} found")


def _run(options: Namespace) -> None:
    if not (paths := sorted(options.source.rglob("a*_s*_t*_depth.mat"))):
        raise DataError(f"{options.source} holds none of UTD-MHAD's depth files")
    if options.run:
        _score_lossy(options.run, paths)
    else:
        _find_copies(paths)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m experiments.altered_copies", description=__doc__)
    parser.add_argument("--source", type=Path, metavar="DIR", required=True, help="unpacked")
    parser.add_argument(
        "--run",
        type=Path,
        help="score this run of utd_mhad on lossy files, instead of finding copies",
    )
    return run_command(parser, _run, arguments)


if __name__ == "__main__":
    sys.exit(main())
