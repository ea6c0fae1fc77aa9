"""The rows for the `paper` preset. Each group is a function of the batch sizes and `--compile`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmark import peer_programs, programs
from experiments.benchmark.contenders import Case, Contender, Entry, TorchContender
from experiments.benchmark.machine import on_gpu
from experiments.benchmark.paper_peer import PaperPeer, Sharing, segment_tables, shared_windows
from lcnn_jax.model.config import ModelConfig
from lcnn_jax.model.network import init
from lcnn_jax.model.paper import PaperNetwork
from lcnn_jax.model.subnetwork import Params
from lcnn_jax.training.settings import TrainSettings

Batches: TypeAlias = Sequence[int] | None

# Without dropout, whose masks the libraries would draw differently, what is timed is checked.
CONFIG = ModelConfig.paper(10, dropout=0.0)
SETTINGS = TrainSettings(
    loss="radius_margin",
    optimizer="sgd",
    schedule="constant",
    augment=False,
    network_rate=0.002,
    classifier_rate=0.001,
)
_SEARCH_PEERS: dict[Sharing, str] = {
    "segments": "PyTorch, distinct segments",
    "frames": "PyTorch, with our sharing",
    "none": "PyTorch, every segmentation",
}
_TRAINING_PEERS: dict[Sharing, str] = {
    "segments": "PyTorch",
    "frames": "PyTorch, frame by frame",
}


def search_case(config: ModelConfig, clips: int, try_compile: bool = False) -> Case:
    ours = _our_search(config, clips)
    entries = [Entry("lcnn-jax", ours, _peer_search(config), True, search_work(config, clips))]
    for sharing, name in _SEARCH_PEERS.items():
        if sharing != "none" or clips == 1:
            peer = partial(_peer_search, config, sharing)
            entries += _peer_entries(name, peer, ours, try_compile and sharing != "none")
    return _search_case("paper search", config, clips, entries)


def training_case(config: ModelConfig, clips: int, try_compile: bool = False) -> Case:
    params = random_params(config)
    draw = partial(programs.random_batch, config=config, clips=clips)
    ours = programs.training_step(params, config, SETTINGS, draw)

    def peer(sharing: Sharing, compiled: bool) -> Contender:
        network = PaperPeer(params["params"], config, sharing, chosen=True)
        return TorchContender(peer_programs.training_step(network, SETTINGS, compiled))

    peers = [
        entry
        for sharing, name in _TRAINING_PEERS.items()
        for entry in _peer_entries(name, partial(peer, sharing), ours, try_compile)
    ]
    first = Entry("lcnn-jax", ours, peers[0].contender, True, _training_work(config, clips))
    title = _title("paper training step", config, clips)
    return Case(title, clips, draw, [first, *peers], checked_calls=3)  # the third shows momentum


def classes_case(config: ModelConfig, clips: int) -> Case:
    entries = [
        Entry(
            f"lcnn-jax, {each.num_classes:,} classes",
            _our_search(each, clips),
            _peer_search(each),
            multiply_adds=search_work(each, clips),
        )
        for each in (config, replace(config, num_classes=1000))
    ]
    return _search_case("paper search by classes", config, clips, entries)


def precision_case(config: ModelConfig, clips: int) -> Case:
    exact = _our_search(config, clips)
    entries = [Entry("lcnn-jax, highest", exact, _peer_search(config))]
    for name in ("tensorfloat32", "bfloat16"):
        reduced = _our_search(replace(config, precision=name), clips)
        entries.append(Entry(f"lcnn-jax, {name}", reduced, exact, exact=False))
    return _search_case("paper search by precision", config, clips, entries)


def _search_group(batches: Batches, try_compile: bool) -> list[Case]:
    configs = (CONFIG, replace(CONFIG, channels=("depth",)))
    return [search_case(each, n, try_compile) for each in configs for n in _or_default(batches)]


def _training_group(batches: Batches, try_compile: bool) -> list[Case]:
    return [training_case(CONFIG, clips, try_compile) for clips in batches or (8,)]


def _classes_group(batches: Batches, _: bool) -> list[Case]:
    return [classes_case(CONFIG, max(_or_default(batches)))]


def _precision_group(batches: Batches, _: bool) -> list[Case]:
    return [precision_case(CONFIG, max(_or_default(batches)))] if on_gpu() else []


GROUPS: dict[str, Callable[[Batches, bool], list[Case]]] = {
    "search": _search_group,
    "training": _training_group,
    "classes": _classes_group,
    "precision": _precision_group,
}


@cache
def random_params(config: ModelConfig) -> Params:
    """Weights on the host that depend on the shapes alone. No bias is zero, so each is checked."""
    random = np.random.default_rng(0)

    def draw(path: tuple[Any, ...], leaf: Any) -> np.ndarray:
        layer, name = path[-2].key, path[-1].key
        inputs = math.prod(leaf.shape[2:-1] if layer.startswith("conv") else leaf.shape[:-1])
        scale = 0.1 if name == "bias" else inputs**-0.5
        return random.normal(0, scale, leaf.shape).astype(np.float32)

    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    return jax.tree.map_with_path(draw, jax.eval_shape(partial(init, config=config), key))


@cache
def _our_search(config: ModelConfig, clips: int) -> Contender:
    return programs.search(random_params(config), config, clips)


def _peer_search(
    config: ModelConfig, sharing: Sharing = "frames", compiled: bool = False
) -> Contender:
    network = PaperPeer(random_params(config)["params"], config, sharing)
    return TorchContender(peer_programs.search(network, config, compiled))


def _peer_entries(
    name: str, peer: Callable[[bool], Contender], ours: Contender, try_compile: bool
) -> list[Entry]:
    entries = [Entry(name, peer(False), ours)]
    if try_compile:
        entries.append(Entry(name, peer(True), ours, note="(compiled)"))
    return entries


def _search_case(what: str, config: ModelConfig, clips: int, entries: list[Entry]) -> Case:
    def draw(key: jax.Array) -> tuple[jax.Array]:
        return (programs.random_videos(key, config.input_shape, clips),)

    return Case(_title(what, config, clips), clips, draw, entries)


def _title(what: str, config: ModelConfig, clips: int) -> str:
    return f"{what}, {' and '.join(config.channels)}, batch of {clips}"


def _or_default(batches: Batches) -> Sequence[int]:
    return batches or ((1, 32, 256) if on_gpu() else (1, 32))


def search_work(config: ModelConfig, clips: int) -> int:
    """Multiply-adds when nothing is computed twice."""
    tables, choices = segment_tables(config, distinct=True)
    classifier = choices.shape[1] * config.feature_size * config.num_classes
    return clips * (sum(sum(_layer_work(config, table)) for table in tables) + classifier)


def _training_work(config: ModelConfig, clips: int) -> int:
    """Each layer is run for its output, its weights' gradient and, above the first, its input's."""
    first, *others = _layer_work(config, np.arange(config.frames_per_part)[None])
    return clips * config.num_parts * (2 * first + 3 * sum(others))


def _layer_work(config: ModelConfig, table: np.ndarray) -> list[int]:
    """The multiply-adds of each layer of one part, on a table of segments."""
    network = config.subnetwork
    assert isinstance(network, PaperNetwork)
    shapes = (network.first_shape, network.second_shape)
    frames, windows, places = shared_windows(table, [shape[0] for shape in shapes])
    _, height, width, planes = config.input_shape
    inputs, sets, work = len(frames), 1, []
    for (time, rows, columns), kernels, outputs in zip(
        shapes, network.kernels[:2], windows, strict=True
    ):
        height, width, sets = height - rows + 1, width - columns + 1, sets * kernels
        slices = time * min(inputs, len(outputs))
        work.append(slices * height * width * rows * columns * planes * sets)
        height, width = height // network.pool, width // network.pool
        inputs, planes = len(outputs), 1
    sets *= network.kernels[2]
    return [*work, inputs * height * width * sets, places.size * sets * config.feature_size]
