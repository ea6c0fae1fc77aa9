"""Draws the `pose` encoder's skeleton on frames drawn at random, for judging it by eye."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from experiments.harness.arguments import run_command
from lcnn_jax import read_clip
from lcnn_jax.drawing.filmstrip import pictures
from lcnn_jax.encoders.pose.encoder import PoseEncoder

_TILE, _GRID = (240, 180), (7, 6)


def _tiles(path: Path, count: int, random: np.random.Generator) -> list[Image.Image]:
    clip = read_clip(depth=path)
    frames, outlines = (
        pictures(clip, "depth"),
        PoseEncoder().outlines(clip, clip.source_frames // 2),
    )
    tiles = []
    for at in np.sort(random.choice(len(frames), min(count, len(frames)), replace=False)):
        pen = ImageDraw.Draw(tile := Image.fromarray(frames[at]).resize(_TILE))
        for line in outlines[at][np.isfinite(outlines[at]).all(axis=(1, 2))]:
            pen.line((line * _TILE).ravel().tolist(), "red", width=2)
        pen.text(
            (4, 2), f"{path.stem} {clip.positions[at]}", "white", stroke_width=1, stroke_fill=0
        )
        tiles.append(tile)
    return tiles


def _run(options: Namespace) -> None:
    random, each = np.random.default_rng(0), _GRID[0] * _GRID[1]
    tiles = [tile for path in options.depth for tile in _tiles(path, options.frames, random)]
    options.out.mkdir(parents=True)
    for first in range(0, len(tiles), each):
        sheet = Image.new("RGB", (_TILE[0] * _GRID[0], _TILE[1] * _GRID[1]))
        for at, tile in enumerate(tiles[first : first + each]):
            sheet.paste(tile, (at % _GRID[0] * _TILE[0], at // _GRID[0] * _TILE[1]))
        sheet.save(options.out / f"{1 + first // each}.png")


def main(command: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m experiments.skeleton_sheets", description=__doc__)
    parser.add_argument("depth", type=Path, nargs="+", help="recordings")
    parser.add_argument("--frames", type=int, default=10, help="of each")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    return run_command(parser, _run, command)


if __name__ == "__main__":
    sys.exit(main())
