"""The row on `video`, from a file to its label, beside the same tower in transformers."""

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
from experiments.benchmark.contenders import OURS
from experiments.benchmark.machine import seconds_of
from experiments.benchmark.recordings import DISTINCT_FILES, FPS, write_clips
from lcnn_jax import train
from lcnn_jax.encoders.video.tower import DEVIATION, EMBEDDING, MEAN, SIDE
from lcnn_jax.encoders.video.weights import XCLIP
from lcnn_jax.reading.clip import key_positions
from lcnn_jax.support.threads import map_ahead

_ROUNDS = 3


def file_to_label(scratch: Path, count: int) -> Finding:
    """Both take the same key frames. Ours also finds the flow; the peer's head is one layer."""
    manifest, _ = write_clips("rgb", DISTINCT_FILES, scratch)
    _, files = write_clips("rgb", count, scratch)
    with patch.dict(os.environ, LCNN_CACHE_GB="0"):
        model = train(manifest, scratch / "colour-run", epochs=1, calibration_folds=0)
        calls: dict[str, Callable[[], object]] = {OURS: partial(model.predict, files)}
        for name in ("float32", "bfloat16"):
            calls[f"transformers, {name}"] = partial(
                _theirs, peer_tower(getattr(torch, name)), files
            )
        rounds = [[seconds_of(call) for call in calls.values()] for _ in range(1 + _ROUNDS)][1:]
    figures = {
        f"{name}: ms a clip": 1000 * statistics.median(own) / count
        for name, own in zip(calls, zip(*rounds, strict=True), strict=True)
    }
    return Finding("auto, 40 colour frames of 320x240, from file to label", figures)


def peer_tower(kind: torch.dtype) -> Any:
    from transformers import XCLIPModel

    return XCLIPModel.from_pretrained(XCLIP.hub_name, revision=XCLIP.revision, dtype=kind).eval()


def peer_input(pictures: np.ndarray) -> torch.Tensor:
    return torch.from_numpy((pictures - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def _theirs(model: Any, files: Sequence[Path]) -> None:
    head = torch.nn.Linear(EMBEDDING, 2, dtype=model.dtype)
    with torch.inference_mode():
        for pictures in map_ahead(_key_frames, files):
            found = model.vision_model(peer_input(pictures).to(model.dtype))
            head(model.visual_projection(found.pooler_output).mean(0)).argmax().item()


def _key_frames(file: Path) -> np.ndarray:
    with av.open(file) as container:
        count = container.streams.video[0].frames
        wanted = key_positions(count, count / FPS)
        frames = (each for at, each in enumerate(container.decode(video=0)) if at in wanted)
        return np.stack(
            [each.to_ndarray(width=SIDE, height=SIDE, format="rgb24") for each in frames]
        )
