"""The search and the training step in PyTorch, on any network that returns a `Scored`."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from experiments.benchmark.machine import torch_device
from experiments.benchmark.peer_parts import Scored
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import segmentations
from lcnn_jax.settings import TrainSettings

Program: TypeAlias = Callable[..., dict[str, Tensor]]

_EVIDENCE, _EVENNESS = 0.3, 4  # of the alignment loss


def search(
    network: nn.Module, config: ModelConfig, clips_at_once: int, compiled: bool = False
) -> Program:
    """The counterpart of `lcnn_jax.infer`."""
    network.to(torch_device())
    boundaries = torch.tensor(segmentations(config), device=torch_device())

    def best_of(videos: Tensor) -> dict[str, Tensor]:
        features, scores, _ = network(videos)
        class_scores, best = scores.max(dim=1)
        labels, clips = class_scores.argmax(dim=1), torch.arange(len(videos), device=videos.device)
        chosen = best[clips, labels]
        return {
            "labels": labels,
            "scores": class_scores,
            "boundaries": boundaries[chosen],
            "features": features[clips, chosen],
        }

    run = compiled_whole(best_of) if compiled else best_of

    @torch.inference_mode()
    def infer(videos: Tensor) -> dict[str, Tensor]:
        return _joined([run(each) for each in videos.split(clips_at_once)])

    return infer


def training_step(
    network: nn.Module, config: ModelConfig, settings: TrainSettings, compiled: bool = False
) -> Program:
    """The counterpart of `train_step` on Eq. 7, at constant rates. It takes a `Batch`'s fields."""
    network.to(torch_device())
    optimizer = optimizer_for(network, settings)
    lengths = np.diff(segmentations(config))
    evenness = torch.tensor(_EVENNESS * np.log(lengths).sum(axis=1), dtype=torch.float32)
    prior = evenness.log_softmax(dim=0).to(torch_device())

    def objective(
        videos: Tensor,
        labels: Tensor,
        boundaries: Tensor | None = None,
        centre: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        scored: Scored = network(videos) if boundaries is None else network(videos, boundaries)
        clips = torch.arange(len(labels), device=labels.device)
        features, scores = _over_segmentations(scored, clips, labels, settings.temperature)
        is_label = labels[:, None] == torch.arange(scores.shape[1], device=scores.device)
        hinge = (1 - torch.where(is_label, scores, -scores)).relu().square().sum(dim=1).mean()
        offsets = features - (features.mean(dim=0) if centre is None else centre)
        radius = 2 * offsets.square().sum(dim=1).mean()
        margin = network.classifier.weight.square().sum() / 2
        loss = hinge + (margin + settings.radius_weight * radius) / settings.hinge_weight
        if scored.alignment is not None:
            evidence = _EVIDENCE * config.num_intervals
            likelihood = (evidence * scored.alignment[clips, :, labels] + prior).logsumexp(dim=1)
            loss = loss - likelihood.mean() / evidence
        return loss, features.detach()

    run = compiled_whole(objective) if compiled else objective

    def step(*batch: Tensor) -> dict[str, Tensor]:
        loss, features = run(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return {"loss": loss.detach(), "features": features}

    return step


def _joined(pieces: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    if len(pieces) == 1:
        return pieces[0]
    return {name: torch.cat([piece[name] for piece in pieces]) for name in pieces[0]}


def _over_segmentations(
    scored: Scored, clips: Tensor, labels: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """The features of each label's best segmentation, and the soft maximum of the scores."""
    features, scores, _ = scored
    count = scores.shape[1]
    if count == 1:
        return features.squeeze(1), scores.squeeze(1)
    best = scores.detach()[clips, :, labels].argmax(dim=1)
    softened = (scores / temperature).logsumexp(dim=1) - math.log(count)
    # Indexed in the order of memory, so that its gradient adds to the scores' without a copy.
    return features.transpose(0, 1)[best, clips], temperature * softened


def optimizer_for(network: nn.Module, settings: TrainSettings) -> torch.optim.Optimizer:
    below = [value for name, value in network.named_parameters() if "classifier" not in name]
    groups = [
        {
            "params": [each for each in below if each.ndim > 1],
            "weight_decay": settings.weight_decay,
        },
        {"params": [each for each in below if each.ndim == 1]},
        {"params": network.classifier.parameters(), "lr": settings.classifier_rate},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, settings.network_rate, settings.momentum, foreach=True)
    return torch.optim.AdamW(groups, settings.network_rate, weight_decay=0, fused=True)


def compiled_whole(function: Callable[..., object]) -> Callable[..., Any]:
    # Every case compiles the same function anew; past its limit, PyTorch would fall back to eager.
    torch._dynamo.config.recompile_limit = 256
    # A whole graph or an error: nothing is quietly left uncompiled.
    return torch.compile(function, dynamic=False, fullgraph=True)
