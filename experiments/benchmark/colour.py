"""The rows on `video`, from a file to features, beside the same tower in transformers."""

import os
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import numpy as np
import torch

from experiments.benchmark.commands import Finding
from experiments.benchmark.machine import seconds_of
from experiments.benchmark.recordings import KINDS, write_files
from lcnn_jax import read_clip
from lcnn_jax.encoders.video.encoder import VideoEncoder
from lcnn_jax.encoders.video.tower import DEVIATION, MEAN, SIDE
from lcnn_jax.encoders.video.weights import HUB_HASH, XCLIP
from lcnn_jax.reading.clip import key_positions
from lcnn_jax.support.threads import map_ahead

_ROUNDS, _FPS, _STEPS = 3, 30, 32


def file_to_features(scratch: Path, count: int) -> list[Finding]:
    """Both sides take the same key frames. Ours also finds the flow, and remembers nothing."""
    towers = {name: peer_tower(getattr(torch, name)) for name in ("float32", "bfloat16")}
    findings = []
    for shape in ((40, 240, 320), KINDS[0].shape):
        (folder := scratch / f"colour{shape[0]}").mkdir()
        files = write_files(KINDS[0]._replace(shape=shape), count, folder)[1]
        calls: dict[str, Callable[[], object]] = {"ours": partial(_ours, files)}
        calls |= {
            f"transformers, {name}": partial(_theirs, each, files) for name, each in towers.items()
        }
        rounds = [[seconds_of(call) for call in calls.values()] for _ in range(1 + _ROUNDS)][1:]
        figures = {
            f"{name}: ms a clip": 1000 * statistics.median(own) / count
            for name, own in zip(calls, zip(*rounds, strict=True), strict=True)
        }
        findings.append(
            Finding("{} frames of {}x{} to features".format(shape[0], *shape[:0:-1]), figures)
        )
    return findings


def peer_tower(kind: torch.dtype) -> Any:
    from transformers import XCLIPModel

    return XCLIPModel.from_pretrained(XCLIP.hub_name, revision=XCLIP.revision, dtype=kind).eval()


def peer_input(pictures: np.ndarray) -> torch.Tensor:
    return torch.from_numpy((pictures - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def _ours(files: Sequence[Path]) -> None:
    with patch.dict(os.environ, LCNN_CACHE_GB="0"):
        list(map_ahead(lambda file: VideoEncoder(HUB_HASH).encode(read_clip(file), _STEPS), files))


def _theirs(model: Any, files: Sequence[Path]) -> None:
    with torch.inference_mode():
        for pictures in map_ahead(_key_frames, files):
            found = model.vision_model(peer_input(pictures).to(model.dtype))
            model.visual_projection(found.pooler_output)


def _key_frames(file: Path) -> np.ndarray:
    with av.open(file) as container:
        count = container.streams.video[0].frames
        wanted = key_positions(count, count / _FPS)
        frames = (each for at, each in enumerate(container.decode(video=0)) if at in wanted)
        return np.stack(
            [each.to_ndarray(width=SIDE, height=SIDE, format="rgb24") for each in frames]
        )
