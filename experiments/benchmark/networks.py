"""What the rows need to know of each preset: its settings and its peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from experiments.benchmark import paper_work
from experiments.benchmark.contenders import TOLERANCE, Check
from experiments.benchmark.lite_peer import LitePeer
from experiments.benchmark.machine import on_gpu
from experiments.benchmark.paper_peer import PaperPeer
from lcnn_jax.encoders.subnetwork import Params
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.settings import TrainSettings
from lcnn_jax.training.presets import RECIPES


class Peer(NamedTuple):
    """A network in PyTorch."""

    name: str
    build: Callable[[Params, ModelConfig], nn.Module]


@dataclass(frozen=True)
class Network:
    """A preset without dropout or augmentation, which the libraries would draw differently.

    Attributes:
        name: the preset's.
        config: with both channels.
        settings: at constant rates.
        search_peers: our search is checked against the first.
        training_peers: likewise for the training step.
        training_check: how a training step is compared.
        clips_at_once: in a peer's search. A CPU is fastest within its cache, and a GPU when full.
        search_work: the useful multiply-adds for a config and a batch size, if they are counted.
        training_work: likewise.
    """

    name: str
    config: ModelConfig
    settings: TrainSettings
    search_peers: tuple[Peer, ...]
    training_peers: tuple[Peer, ...]
    training_check: Check
    clips_at_once: int
    search_work: Callable[[ModelConfig, int], int | None] = lambda *_: None
    training_work: Callable[[ModelConfig, int], int | None] = lambda *_: None

    def changed(self, **changes: Any) -> "Network":
        return replace(self, config=replace(self.config, **changes))

    def title(self, task: str, size: str) -> str:
        return f"{self.name} {task}, {' and '.join(self.config.channels)}, {size}"


PAPER = Network(
    "paper",
    ModelConfig.paper(10, dropout=0.0),
    TrainSettings(schedule="constant", network_rate=0.002, classifier_rate=0.001),
    search_peers=(
        Peer("PyTorch, distinct segments", partial(PaperPeer, sharing="segments")),
        Peer("PyTorch, with our sharing", partial(PaperPeer, sharing="frames")),
    ),
    training_peers=(
        Peer("PyTorch", partial(PaperPeer, sharing="segments", chosen=True)),
        Peer("PyTorch, frame by frame", partial(PaperPeer, sharing="frames", chosen=True)),
    ),
    # The third call shows momentum. Rounding may decide a near tie in a pooling block either way,
    # which changes that update a little.
    training_check=Check(("loss", "features"), (TOLERANCE, 10 * TOLERANCE, 10 * TOLERANCE)),
    clips_at_once=32 if on_gpu() else 1,
    search_work=paper_work.search_work,
    training_work=paper_work.training_work,
)

# The rates are those at which the schedules of `lite` and `auto` start.
STEADY = {
    "augment": False,
    "schedule": "constant",
    "network_rate": 1.2e-4,
    "classifier_rate": 1.2e-4,
}
LITE = Network(
    "lite",
    ModelConfig.lite(10, dropout=0.0),
    TrainSettings(**{**RECIPES["lite"].learning, **STEADY}),
    search_peers=(Peer("PyTorch", LitePeer),),
    training_peers=(Peer("PyTorch", partial(LitePeer, training=True)),),
    # Adam first moves each weight by the sign of its gradient, which near zero is rounding. That
    # hardly changes the loss, but it can change the best segmentation, and so the features.
    training_check=Check(("loss",), (TOLERANCE, 10 * TOLERANCE, 10 * TOLERANCE)),
    clips_at_once=256 if on_gpu() else 8,
)
