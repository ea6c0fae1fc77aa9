"""What the PyTorch networks have in common: our arrays as their weights, and what they return."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class Scored(NamedTuple):
    """Each is `[clips, segmentations, ...]`."""

    features: Tensor
    scores: Tensor
    alignment: Tensor | None = None


def parameter(values: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.ascontiguousarray(values)))


def constant(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(np.ascontiguousarray(values), dtype=torch.float32))


def indices(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(np.ascontiguousarray(values), dtype=torch.long))


def linear(weights: dict[str, Any]) -> nn.Linear:
    layer = nn.Linear(*weights["kernel"].shape, bias="bias" in weights)
    layer.weight = parameter(weights["kernel"].T)
    if "bias" in weights:
        layer.bias = parameter(weights["bias"])
    return layer
