"""The `lite` network as a careful PyTorch user would write it, with our weights.

As in ours, each frame is encoded once and each distinct segment is pooled once.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from experiments.benchmark.peer_parts import Scored, constant, indices, linear, parameter
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.segmentation import distinct_rows, segment_frames, segmentations

_DEPTH_STEPS, _BACKGROUND_STEPS = 16, 3
_PROFILES = ("side", "top")
_THIRDS, _PHASES = 3, 6


class LitePeer(nn.Module):
    """Scores every segmentation. Unless it is to be trained, batch normalisation is folded away."""

    def __init__(self, params: dict[str, Any], config: ModelConfig, training: bool = False) -> None:
        super().__init__()
        weights = params["params"]
        self.alignment_weight = config.alignment_weight
        self.encoder = _Encoder(
            weights["subnetwork"], params["batch_stats"]["subnetwork"], config, training
        )
        boundaries = segmentations(config)
        parts = [distinct_rows(boundaries[:, at : at + 2]) for at in range(config.num_parts)]
        self.parts = nn.ModuleList(
            _Part(kernel, bounds, config)
            for kernel, (bounds, _) in zip(weights["fully_connected"]["kernel"], parts, strict=True)
        )
        firsts = np.cumsum([0, *(len(bounds) for bounds, _ in parts[:-1])])
        self.choices = indices(np.stack([choice for _, choice in parts], axis=1) + firsts)
        self.bias = parameter(weights["fully_connected"]["bias"])
        self.classifier = linear(weights["classifier"])
        self.phases = linear(weights["alignment"]["Dense_0"])
        self.train(training)

    def forward(self, videos: Tensor) -> Scored:
        # Clips are the second axis throughout, so that a segment's values are one contiguous row.
        intervals = self.encoder(videos).transpose(0, 1).contiguous()
        count, clips, _ = intervals.shape
        terms = [part.connect(intervals) for part in self.parts]
        terms[0] = terms[0] + self.bias
        features = self._sum_over_parts(terms).tanh()

        logits = self.phases(intervals).view(count, clips, len(self.parts) * _PHASES, -1)
        by_part = logits.log_softmax(dim=2).transpose(1, 2).split(_PHASES, dim=1)
        alignment = self._sum_over_parts(
            [part.align(logs) for part, logs in zip(self.parts, by_part, strict=True)]
        )
        misfit = (alignment.amax(dim=0) - alignment).detach()
        scores = self.classifier(features).sub(misfit, alpha=self.alignment_weight)
        return Scored(*(values.transpose(0, 1) for values in (features, scores, alignment)))

    def _sum_over_parts(self, terms: list[Tensor]) -> Tensor:
        """A bag of embeddings gathers and adds in one pass."""
        rows = torch.cat(terms)
        total = functional.embedding_bag(self.choices, rows.flatten(1), mode="sum")
        return total.unflatten(1, rows.shape[1:])


class _Part(nn.Module):
    """One part's terms for each of its distinct segments, `[segments, clips, values]`."""

    def __init__(self, kernel: np.ndarray, bounds: np.ndarray, config: ModelConfig) -> None:
        super().__init__()
        count = config.num_intervals
        self.kernels = parameter(kernel.reshape(_THIRDS, -1, kernel.shape[-1]))
        drawn = np.eye(count)[segment_frames(*bounds.T, config) * count // config.num_frames]
        self.shares = constant(drawn.reshape(len(bounds), _THIRDS, -1, count).mean(axis=2))
        edges = np.linspace(*bounds.T, _PHASES + 1, axis=1)[:, None]
        covered = np.clip(np.arange(count + 1)[:, None], edges[..., :-1], edges[..., 1:])
        self.overlaps = constant(np.diff(covered, axis=1) / count)

    def connect(self, intervals: Tensor) -> Tensor:
        # Pooling is linear and there are fewer intervals than segments, so the weights go first.
        projected = intervals.flatten(0, 1) @ self.kernels
        return torch.tensordot(self.shares, projected.unflatten(1, intervals.shape[:2]))

    def align(self, logs: Tensor) -> Tensor:
        return torch.tensordot(self.overlaps, logs)


class _Encoder(nn.Module):
    """Features of each interval, `[clips, intervals, features]`."""

    def __init__(
        self, weights: dict[str, Any], moments: dict[str, Any], config: ModelConfig, training: bool
    ) -> None:
        super().__init__()
        self.planes = {channel: config.planes_of(channel) for channel in config.channels}
        self.filters = constant(_time_filters(config.num_frames))
        names = [*config.channels, *(_PROFILES if "depth" in config.channels else ())]
        self.views = nn.ModuleDict(
            {name: _view(name, weights, moments, training) for name in names}
        )

        def dense(kernel: np.ndarray, norm: str) -> nn.Module:
            layer = linear({"kernel": kernel})
            return _normalised(layer, nn.BatchNorm1d, weights[norm], moments[norm], training)

        kernels = [weights[f"{name}_dense"]["kernel"] for name in names]
        self.project = dense(np.concatenate(kernels), "norm")
        reaches = np.array(config.subnetwork.dilations)  # type: ignore[attr-defined]
        self.in_time = nn.ModuleList(
            dense(weights[f"time{layer}_dense"]["kernel"], f"time{layer}_norm")
            for layer in range(len(reaches))
        )
        taps = np.arange(config.num_intervals)[:, None] + reaches[:, None, None] * [-1, 0, 1]
        self.taps = indices(taps.clip(0, config.num_intervals - 1).reshape(len(reaches), -1))
        self.views.to(memory_format=torch.channels_last)

    def forward(self, videos: Tensor) -> Tensor:
        pictures = {name: videos[..., planes] for name, planes in self.planes.items()}
        if "depth" in pictures:
            pictures |= _profiles(pictures["depth"][:, :, ::2, ::2, 0])
        views = [
            view(self._filtered(pictures[name])).amax(dim=3).flatten(1)
            for name, view in self.views.items()
        ]
        intervals = self.project(torch.cat(views, dim=1))
        shape = (len(videos), -1, intervals.shape[1])
        for layer, taps in zip(self.in_time, self.taps, strict=True):
            neighbours = intervals.view(shape).index_select(1, taps)
            intervals = intervals + layer(neighbours.view(len(intervals), -1))
        return intervals.view(shape)

    def _filtered(self, frames: Tensor) -> Tensor:
        """Channels-last images of each interval, with the three filters as planes."""
        filtered = (self.filters @ frames.flatten(2)).view(-1, 3, *frames.shape[2:])
        return torch.cat(filtered.unbind(1), dim=-1).permute(0, 3, 1, 2)


class _RepeatEdges(nn.Module):
    """Pads so that a convolution's output has its input's size over the stride, rounded up."""

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, maps: Tensor) -> Tensor:
        before = (self.size - self.stride) // 2
        below, right = (self.size - before - 1 - (n - 1) % self.stride for n in maps.shape[2:])
        return functional.pad(maps, (before, right, before, below), mode="replicate")


def _view(name: str, weights: dict[str, Any], moments: dict[str, Any], training: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for key in sorted(key for key in weights if key.startswith(f"{name}_conv")):
        width, planes, size, _ = weights[key]["kernel"].shape
        stride = 2 if layers or name in _PROFILES else 4
        layer = nn.Conv2d(planes, width, size, stride, bias=False)
        layer.weight = parameter(weights[key]["kernel"])
        norm = (tree[key]["BatchNorm_0"] for tree in (weights, moments))
        layers += [_RepeatEdges(size, stride), _normalised(layer, nn.BatchNorm2d, *norm, training)]
    return nn.Sequential(*layers)


def _normalised(
    layer: nn.Module, kind: Any, weights: dict[str, Any], moments: dict[str, Any], training: bool
) -> nn.Module:
    """A layer, then batch normalisation and ReLU."""
    norm = kind(len(weights["scale"]))
    norm.weight, norm.bias = parameter(weights["scale"]), parameter(weights["bias"])
    norm.running_mean, norm.running_var = constant(moments["mean"]), constant(moments["var"])
    fuse = fuse_conv_bn_eval if kind is nn.BatchNorm2d else fuse_linear_bn_eval
    layers = (layer, norm) if training else (fuse(layer.eval(), norm.eval()),)
    return nn.Sequential(*layers, nn.ReLU(inplace=True))


def _time_filters(frames: int) -> np.ndarray:
    """`[intervals * 3, frames]`: the picture, its motion, and how it differs from usual."""
    before, early, late, after = (
        np.eye(frames)[np.clip(np.arange(0, frames, 2) + step, 0, frames - 1)]
        for step in range(-1, 3)
    )
    picture = (early + late) / 2
    return np.stack([picture, after - before, picture - 1 / frames], axis=1).reshape(-1, frames)


def _profiles(closeness: Tensor) -> dict[str, Tensor]:
    """Which depths are occupied in each row, and in each column."""
    # A pixel touches only the two steps beside it, so scattering beats comparing it with all.
    scaled = (closeness * _DEPTH_STEPS).clamp_(0, _DEPTH_STEPS + 1)
    lower, to_upper = scaled.long(), scaled.frac()
    to_lower = 1 - to_upper

    def along(axis: int) -> Tensor:
        shape = list(scaled.shape)
        shape[axis] = _DEPTH_STEPS + 2
        own, above = (
            scaled.new_zeros(shape).scatter_reduce_(axis, lower, share, "amax").movedim(axis, 3)
            for share in (to_lower, to_upper)
        )
        steps = torch.maximum(
            own[..., _BACKGROUND_STEPS:-1], above[..., _BACKGROUND_STEPS - 1 : -2]
        )
        return steps.contiguous()[..., None]

    return {"side": along(3), "top": along(2)}
