"""Generated files of the sizes that cameras write, and the manifests that list them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.benchmark import scenes

DISTINCT_FILES = 4


class Kind(NamedTuple):
    """A kind of recording. `shape` is its frames, height and width."""

    name: str
    stream: str
    suffix: str
    shape: tuple[int, int, int]
    write: Callable[[Path, int, tuple[int, int, int]], None]


def _write_video(path: Path, seed: int, shape: tuple[int, int, int]) -> None:
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.height, stream.width = shape[1:]
        stream.bit_rate = 2_000_000  # a camera's; left open, these plain scenes would take a tenth
        for frame in scenes.colour_frames(seed, shape):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def _write_depth(path: Path, seed: int, shape: tuple[int, int, int]) -> None:
    from scipy.io import savemat

    frames_last = np.moveaxis(scenes.depth_frames(seed, shape), 0, -1)
    savemat(path, {"depth": frames_last}, do_compression=True)


KINDS = (
    Kind("640x480 H.264", "rgb", ".mp4", (120, 480, 640), _write_video),
    Kind("320x240 depth .mat", "depth", ".mat", (70, 240, 320), _write_depth),
)


def write_files(kind: Kind, count: int, folder: Path) -> tuple[Path, list[Path]]:
    """A manifest of two classes, and its files. All but the first few are hard links to those."""
    files = [folder / f"{number}{kind.suffix}" for number in range(count)]
    for number, file in enumerate(files):
        if file.exists():
            continue
        if number < DISTINCT_FILES:
            kind.write(file, number, kind.shape)
        else:
            file.hardlink_to(files[number % DISTINCT_FILES])
    manifest = folder / f"{kind.stream}-{count}.csv"
    rows = [f"{file.name},{'ab'[number % 2]}\n" for number, file in enumerate(files)]
    manifest.write_text("".join([f"{kind.stream},label\n", *rows]))
    return manifest, files
