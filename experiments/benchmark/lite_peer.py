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
from lcnn_jax.encoders.subnetwork import distinct_rows
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import segment_frames, segmentations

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
        start, end = bounds.T
        drawn = np.eye(count)[segment_frames(start, end, config) * count // config.input.num_frames]
        self.shares = constant(drawn.reshape(len(bounds), _THIRDS, -1, count).mean(axis=2))
        edges = np.linspace(start, end, _PHASES + 1, axis=1)[:, None]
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
        self.planes: dict[str, slice] = {
            name: config.input.planes_of(name) for name in config.channels
        }
        names = [*config.channels, *(_PROFILES if "depth" in config.channels else ())]
        self.views = nn.ModuleDict(
            {name: _View(name, weights, moments, training) for name in names}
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
        pictures = {name: videos[..., at].movedim(-1, 2) for name, at in self.planes.items()}
        if "depth" in pictures:
            pictures |= _profiles(pictures["depth"][:, :, 0, ::2, ::2])
        views = [view(pictures[name]) for name, view in self.views.items()]
        intervals = self.project(torch.cat(views, dim=1))
        shape = (len(videos), -1, intervals.shape[1])
        for layer, taps in zip(self.in_time, self.taps, strict=True):
            neighbours = intervals.view(shape).index_select(1, taps)
            intervals = intervals + layer(neighbours.view(len(intervals), -1))
        return intervals.view(shape)


class _View(nn.Module):
    """From `[clips, frames, planes, height, width]` to a row of features for each interval."""

    def __init__(
        self, name: str, weights: dict[str, Any], moments: dict[str, Any], training: bool
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for key in sorted(key for key in weights if key.startswith(f"{name}_conv")):
            width, planes, size, _ = weights[key]["kernel"].shape
            stride = 2 if layers or name in _PROFILES else 4
            layer = nn.Conv2d(planes, width, size, stride, bias=False)
            layer.weight = parameter(weights[key]["kernel"])
            norm = (weights[key]["BatchNorm_0"], moments[key]["BatchNorm_0"])
            layers += [
                _RepeatEdges(size, stride),
                _normalised(layer, nn.BatchNorm2d, *norm, training),
            ]
        self.pad, self.layers = layers[0], nn.Sequential(*layers[1:])

    def forward(self, frames: Tensor) -> Tensor:
        # Padded before the filters multiply the planes, and interleaved only at the end.
        padded = self.pad(frames.flatten(0, 1).contiguous()).unflatten(0, frames.shape[:2])
        images = _filtered_in_time(padded).flatten(0, 1)
        maps = self.layers(images.contiguous(memory_format=torch.channels_last))
        return maps.amax(dim=3).flatten(1)


class _RepeatEdges(nn.Module):
    """Pads so that a convolution's output has its input's size over the stride, rounded up."""

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, maps: Tensor) -> Tensor:
        before = (self.size - self.stride) // 2
        below, right = (self.size - before - 1 - (n - 1) % self.stride for n in maps.shape[2:])
        if not (torch.compiler.is_compiling() and maps.requires_grad):
            return functional.pad(maps, (before, right, before, below), mode="replicate")
        # Compiled, the gradient of that padding fails on channels-last maps.
        for axis, after in ((2, below), (3, right)):
            first, last = maps.narrow(axis, 0, 1), maps.narrow(axis, -1, 1)
            maps = torch.cat([*[first] * before, maps, *[last] * after], dim=axis)
        return maps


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


def _filtered_in_time(frames: Tensor) -> Tensor:
    """Each interval's picture, its motion, and how it differs from usual, as planes."""
    early, late = frames[:, 0::2], frames[:, 1::2]
    picture = torch.lerp(early, late, 0.5)
    first, last = early[:, 1:2] - early[:, :1], late[:, -1:] - late[:, -2:-1]
    motion = torch.cat([first, early[:, 2:] - late[:, :-2], last], dim=1)
    return torch.cat([picture, motion, picture - picture.mean(dim=1, keepdim=True)], dim=2)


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
        return steps[:, :, None]

    return {"side": along(3), "top": along(2)}
