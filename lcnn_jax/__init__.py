"""Activity recognition from colour and depth video with latent sub-activities.

Each name is imported when it is first used, so that the array core loads no video, dataset,
checkpoint or plotting library.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lcnn_jax import losses
    from lcnn_jax.checking import check
    from lcnn_jax.cross_validation import cross_validate
    from lcnn_jax.data.clip import Clip
    from lcnn_jax.data.dataset import Dataset, Example
    from lcnn_jax.data.prepare import prepare
    from lcnn_jax.data.read import read_clip
    from lcnn_jax.data.sources import open_dataset
    from lcnn_jax.errors import LcnnError
    from lcnn_jax.evaluation import evaluate
    from lcnn_jax.exporting import export
    from lcnn_jax.long_recordings.labelling import timeline
    from lcnn_jax.model.config import ModelConfig
    from lcnn_jax.model.network import init
    from lcnn_jax.model.search import Inference, infer, score_segmentations
    from lcnn_jax.model.segmentation import segmentations
    from lcnn_jax.model.subnetwork import Encoding, SubNetwork
    from lcnn_jax.pretrained import load_resnet18
    from lcnn_jax.process import tune_process
    from lcnn_jax.trained import Model, Prediction, load
    from lcnn_jax.training.train import pretrain, train

_HOMES = {
    "checking": ("check",),
    "cross_validation": ("cross_validate",),
    "data.clip": ("Clip",),
    "data.dataset": ("Dataset", "Example"),
    "data.prepare": ("prepare",),
    "data.read": ("read_clip",),
    "data.sources": ("open_dataset",),
    "errors": ("LcnnError",),
    "evaluation": ("evaluate",),
    "exporting": ("export",),
    "long_recordings.labelling": ("timeline",),
    "model.config": ("ModelConfig",),
    "model.network": ("init",),
    "model.search": ("Inference", "infer", "score_segmentations"),
    "model.segmentation": ("segmentations",),
    "model.subnetwork": ("Encoding", "SubNetwork"),
    "pretrained": ("load_resnet18",),
    "process": ("tune_process",),
    "trained": ("Model", "Prediction", "load"),
    "training.train": ("pretrain", "train"),
}

__all__ = [
    "Clip",
    "Dataset",
    "Encoding",
    "Example",
    "Inference",
    "LcnnError",
    "Model",
    "ModelConfig",
    "Prediction",
    "SubNetwork",
    "check",
    "cross_validate",
    "evaluate",
    "export",
    "infer",
    "init",
    "load",
    "load_resnet18",
    "losses",
    "open_dataset",
    "prepare",
    "pretrain",
    "read_clip",
    "score_segmentations",
    "segmentations",
    "timeline",
    "train",
    "tune_process",
]


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module(f"{__name__}.losses")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
