"""The `paper` network as a careful PyTorch user would write it, with our weights."""

from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmark.peer_parts import Scored, indices, linear, parameter
from lcnn_jax.encoders.paper import PaperNetwork
from lcnn_jax.encoders.subnetwork import distinct_rows
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import segment_frames, segmentations
from lcnn_jax.preprocessing.frames import FRAMES_PER_INTERVAL

# What is computed only once: each distinct segment, or each frame and window of frames.
Sharing: TypeAlias = Literal["segments", "frames"]


class PaperPeer(nn.Module):
    """Features and scores of every segmentation or, with `chosen`, of one for each clip."""

    def __init__(
        self, params: dict[str, Any], config: ModelConfig, sharing: Sharing, chosen: bool = False
    ) -> None:
        super().__init__()
        self.config, weights = config, params["params"]
        assert isinstance(config.subnetwork, PaperNetwork)
        if chosen:
            tables = [np.arange(config.frames_per_part)[None]] * config.num_parts
            choices = np.zeros((config.num_parts, 1))
        else:
            tables, choices = segment_tables(config)
        kind = _FramewisePart if sharing == "frames" else _SegmentwisePart
        self.parts = nn.ModuleList(
            kind(_layers(weights["subnetwork"], part), table, config.subnetwork.pool)
            for part, table in enumerate(tables)
        )
        self.choices = indices(choices)
        self.kernels = nn.ParameterList(map(parameter, weights["fully_connected"]["kernel"]))
        self.bias = parameter(weights["fully_connected"]["bias"])
        self.classifier = linear(weights["classifier"])

    def forward(self, videos: Tensor, boundaries: Tensor | None = None) -> Scored:
        inputs = [videos] * len(self.parts)
        if boundaries is not None:
            inputs = self._chosen_frames(videos, boundaries)
        total = self.bias
        for index, part in enumerate(self.parts):
            total = total + (part(inputs[index]) @ self.kernels[index])[:, self.choices[index]]
        features = total.tanh()
        return Scored(features, self.classifier(features))

    def _chosen_frames(self, videos: Tensor, boundaries: Tensor) -> list[Tensor]:
        count = self.config.frames_per_part
        edges = boundaries[..., None].long() * FRAMES_PER_INTERVAL
        odd = torch.arange(1, 2 * count, 2, device=videos.device)
        frames = edges[:, :-1] + edges.diff(dim=1) * odd // (2 * count)
        clips = torch.arange(len(videos), device=videos.device)[:, None]
        return [videos[clips, table] for table in frames.unbind(1)]


class _SegmentwisePart(nn.Module):
    """3D convolutions on each segment of a table."""

    def __init__(self, layers: list[tuple[np.ndarray, ...]], table: np.ndarray, pool: int) -> None:
        super().__init__()
        self.pool = (1, pool, pool)
        self.whole_input = _in_order(table)
        self.table = indices(table)
        self.layers = nn.ModuleList(_convolution(nn.Conv3d, *layer) for layer in layers)
        self.layers.to(memory_format=torch.channels_last_3d)

    def forward(self, videos: Tensor) -> Tensor:
        segments = videos if self.whole_input else videos[:, self.table].flatten(0, 1)
        maps = segments.permute(0, 4, 1, 2, 3)
        for layer in self.layers[:2]:
            maps = functional.max_pool3d(layer(maps), self.pool).tanh()
        features = self.layers[2](maps).tanh().transpose(1, 2)
        return features.reshape(len(videos), len(self.table), -1)


class _FramewisePart(nn.Module):
    """2D convolutions on each distinct frame, summed over each distinct window of frames."""

    def __init__(self, layers: list[tuple[np.ndarray, ...]], table: np.ndarray, pool: int) -> None:
        super().__init__()
        frames, windows, places = shared_windows(table, [layer[0].shape[1] for layer in layers[:2]])
        self.whole_input = _in_order(table)
        self.frames, self.places = indices(frames), indices(places)
        self.layers = nn.ModuleList(
            _FramewiseLayer(kernel, bias, rows, pool)
            for (kernel, bias), rows in zip(layers[:2], windows, strict=True)
        )
        kernel, bias = layers[2]
        self.last = _convolution(nn.Conv2d, kernel[:, 0], bias)
        self.to(memory_format=torch.channels_last)

    def forward(self, videos: Tensor) -> Tensor:
        maps = videos if self.whole_input else videos.index_select(1, self.frames)
        for layer in self.layers:
            maps = layer(maps)
        features = self.last(maps.flatten(0, 1).permute(0, 3, 1, 2)).tanh()
        return features.reshape(*maps.shape[:2], -1)[:, self.places].flatten(2)


class _FramewiseLayer(nn.Module):
    """A 3D convolution and pooling, on `[clips, frames, height, width, planes]`."""

    def __init__(
        self, kernel: np.ndarray, bias: np.ndarray, windows: np.ndarray, pool: int
    ) -> None:
        super().__init__()
        self.pool = pool
        self.windows = indices(windows.T)
        self.slices = nn.ModuleList(
            _convolution(nn.Conv2d, kernel[:, time], None if time else bias)
            for time in range(kernel.shape[1])
        )

    def forward(self, maps: Tensor) -> Tensor:
        clips = len(maps)
        images = maps.flatten(0, 1).permute(0, 3, 1, 2)

        def responses(time: int) -> Tensor:
            by_frame = self.slices[time](images).permute(0, 2, 3, 1).unflatten(0, (clips, -1))
            return by_frame.index_select(1, self.windows[time])

        total = responses(0)
        for time in range(1, len(self.slices)):
            total += responses(time)
        pooled = functional.max_pool2d(total.flatten(0, 1).permute(0, 3, 1, 2), self.pool)
        return pooled.tanh().permute(0, 2, 3, 1).unflatten(0, (clips, -1))


def segment_tables(config: ModelConfig) -> tuple[list[np.ndarray], np.ndarray]:
    """The frames of each part's segments, and each segmentation's segment, `[parts, count]`."""
    boundaries = segmentations(config)
    tables = list(segment_frames(boundaries[:, :-1], boundaries[:, 1:], config).swapaxes(0, 1))
    rows, choices = zip(*map(distinct_rows, tables), strict=True)
    return list(rows), np.stack(choices)


def shared_windows(
    table: np.ndarray, spans: list[int]
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """A table's distinct frames, each layer's distinct windows, and each segment's last windows."""
    frames, places = distinct_rows(table[..., None])
    layers = []
    for span in spans:
        windows, places = distinct_rows(sliding_window_view(places, span, axis=1))
        layers.append(windows)
    return frames[:, 0], layers, places


def _layers(weights: dict[str, Any], part: int) -> list[tuple[np.ndarray, ...]]:
    """A part's biases and kernels, all `[groups, time, rows, columns, planes, kernels]`."""
    first, second, (kernel, bias) = (
        (weights[name]["kernel"][part], weights[name]["bias"][part])
        for name in ("conv1", "conv2", "conv3")
    )
    return [first, second, (kernel[:, None, :, :, None], bias)]


def _convolution(kind: Any, kernel: np.ndarray, bias: np.ndarray | None) -> nn.Module:
    groups, *shape, planes, kernels = kernel.shape
    layer = kind(groups * planes, groups * kernels, tuple(shape), groups=groups, bias=False)
    layer.weight = parameter(np.moveaxis(kernel, (-1, -2), (1, 2)).reshape(-1, planes, *shape))
    if bias is not None:
        layer.bias = parameter(bias.ravel())
    return layer


def _in_order(table: np.ndarray) -> bool:
    """Whether the input is already the one segment, as it is for a chosen segmentation."""
    return np.array_equal(table, np.arange(table.size)[None])
