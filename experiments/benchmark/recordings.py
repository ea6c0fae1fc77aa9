"""Generated files of the sizes that cameras write: someone moves from side to side in a room."""

from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from scipy.io import savemat

from experiments.pose_training import plain_room

DISTINCT_FILES, FPS = 4, 30
DEPTH_FRAMES, _COLOUR_FRAMES = 70, 40


def depth_frames(seed: int, count: int, enlarged: int = 2) -> np.ndarray:
    """Millimetres, with a sensor's noise and holes, at `enlarged` times 160x120."""
    way = 0.5 * (-1) ** seed * np.cos(np.linspace(0, 2 * np.pi, count))
    depth = np.stack([plain_room.frame(plain_room.standing()[seed], x) for x in way])
    depth = depth.repeat(enlarged, axis=1).repeat(enlarged, axis=2)
    noise = np.random.default_rng(seed).integers(0, 128, depth.shape, np.uint8)
    return (depth + noise // 8) * (noise > 0)


def write_clips(stream: str, count: int, folder: Path) -> tuple[Path, list[Path]]:
    """A manifest of two classes, and its files. All but the first few are hard links to those."""
    files = [folder / f"{at}{'.mp4' if stream == 'rgb' else '.mat'}" for at in range(count)]
    for number, file in enumerate(files):
        if file.exists():
            continue
        if number >= DISTINCT_FILES:
            file.hardlink_to(files[number % DISTINCT_FILES])
        elif stream == "rgb":
            shades = _eight_bit(depth_frames(number, _COLOUR_FRAMES))
            _write_video(file, shades[..., None] // np.array([1, 2, 3], np.uint8), "rgb24")
        else:
            frames_last = np.moveaxis(depth_frames(number, DEPTH_FRAMES), 0, -1)
            savemat(file, {"depth": frames_last}, do_compression=True)
    manifest = folder / f"{stream}-{count}.csv"
    rows = [f"{file.name},{'ab'[number % 2]}\n" for number, file in enumerate(files)]
    manifest.write_text("".join([f"{stream},label\n", *rows]))
    return manifest, files


def write_recording(seconds: int, folder: Path) -> Path:
    """8-bit depth, without holes, which a video codec would smear."""
    depth = depth_frames(0, DEPTH_FRAMES)
    frames = _eight_bit(np.where(depth > 0, depth, depth.max(axis=0)))
    _write_video(path := folder / f"{seconds}s.mp4", islice(cycle(frames), FPS * seconds), "gray")
    return path


def _eight_bit(depth: np.ndarray) -> np.ndarray:
    return (depth // 24).astype(np.uint8)


def _write_video(path: Path, frames: Iterable[np.ndarray], pixels: str) -> None:
    with av.open(path, "w") as container:
        track = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast"})
        track.height, track.width = 240, 320
        for frame in frames:
            container.mux(track.encode(av.VideoFrame.from_ndarray(frame, format=pixels)))
        container.mux(track.encode())
