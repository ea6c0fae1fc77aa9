"""The search and the training step in PyTorch, on any network that returns features and scores."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor, nn

from experiments.benchmark.machine import on_gpu, torch_device
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.segmentation import segmentations
from lcnn_jax.training.settings import TrainSettings

Program: TypeAlias = Callable[..., dict[str, Tensor]]

# A CPU is fastest within its cache. On a GPU this many clips fill the card, in bounded memory.
_CLIPS_AT_ONCE_ON_A_GPU = 32


def search(network: nn.Module, config: ModelConfig, compiled: bool = False) -> Program:
    """The counterpart of `lcnn_jax.infer`."""
    run = _runnable(network, compiled)
    boundaries = torch.tensor(segmentations(config), device=torch_device())

    @torch.inference_mode()
    def infer(videos: Tensor) -> dict[str, Tensor]:
        pieces = [run(piece) for piece in videos.split(_CLIPS_AT_ONCE_ON_A_GPU if on_gpu() else 1)]
        features, scores = (torch.cat(column) for column in zip(*pieces, strict=True))
        class_scores, best = scores.max(dim=1)
        labels = class_scores.argmax(dim=1)
        clips = torch.arange(len(videos), device=videos.device)
        chosen = best[clips, labels]
        return {
            "labels": labels,
            "scores": class_scores,
            "boundaries": boundaries[chosen],
            "features": features[clips, chosen],
        }

    return infer


def training_step(network: nn.Module, settings: TrainSettings, compiled: bool = False) -> Program:
    """The counterpart of `train_step`, for SGD on Eq. 7 with chosen segmentations."""
    run = _runnable(network, compiled)
    below = [value for name, value in network.named_parameters() if "classifier" not in name]
    groups = [
        {"params": below, "lr": settings.network_rate},
        {"params": network.classifier.parameters(), "lr": settings.classifier_rate},
    ]
    optimizer = torch.optim.SGD(groups, momentum=settings.momentum, foreach=True)

    def step(
        videos: Tensor, labels: Tensor, boundaries: Tensor, centre: Tensor
    ) -> dict[str, Tensor]:
        features, scores = (values[:, 0] for values in run(videos, boundaries))
        is_label = labels[:, None] == torch.arange(scores.shape[1], device=scores.device)
        hinge = (1 - torch.where(is_label, scores, -scores)).relu().square().sum(dim=1).mean()
        radius = 2 * (features - centre).square().sum(dim=1).mean()
        margin = network.classifier.weight.square().sum() / 2
        loss = hinge + (margin + settings.radius_weight * radius) / settings.hinge_weight
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return {"loss": loss.detach(), "features": features.detach()}

    return step


def _runnable(network: nn.Module, compiled: bool) -> Callable[..., tuple[Tensor, Tensor]]:
    network.to(torch_device())
    if not compiled:
        return network
    # Every case compiles the same `forward` anew; past its limit, PyTorch would fall back to eager.
    torch._dynamo.config.recompile_limit = 64
    return torch.compile(network, dynamic=False)
