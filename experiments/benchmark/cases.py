"""The rows that time one call on arrays: the search, and a training step."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import jax

from experiments.benchmark import peer_programs, programs
from experiments.benchmark.contenders import Case, Contender, Entry, TorchContender
from experiments.benchmark.networks import Network, Peer
from experiments.benchmark.programs import random_params
from lcnn_jax.model.enumerated.config import ModelConfig
from lcnn_jax.model.enumerated.segmentation import segmentations

OURS = "lcnn-jax"


def search_case(network: Network, clips: int, try_compile: bool = False) -> Case:
    ours = _our_search(network.config, clips)
    peers = [peer for peer in network.search_peers if clips == 1 or not peer.naive]
    entries = peer_entries(peers, partial(_peer_search, network), ours, try_compile)
    work = network.search_work(network.config, clips)
    entries.insert(0, Entry(OURS, ours, entries[0].contender, multiply_adds=work))
    return _search_case(network, "search", clips, entries)


def training_case(network: Network, clips: int, try_compile: bool = False) -> Case:
    config, settings, params = network.config, network.settings, random_params(network.config)
    latent = settings.objective == "algorithm1"
    draw = partial(programs.random_batch, config=config, clips=clips, latent=latent)
    ours = programs.training_step(params, config, settings, draw)

    def peer_step(peer: Peer, compiled: bool) -> Contender:
        module = peer.build(params, config)
        return TorchContender(peer_programs.training_step(module, config, settings, compiled))

    entries = peer_entries(network.training_peers, peer_step, ours, try_compile)
    work = network.training_work(config, clips)
    entries.insert(0, Entry(OURS, ours, entries[0].contender, multiply_adds=work))
    title = network.title("training step", f"batch of {clips}")
    return Case(title, clips, draw, entries, network.training_check)


def classes_case(network: Network, clips: int) -> Case:
    both = (network, network.changed(num_classes=1000))
    counts = [each.config.num_classes for each in both]
    return _growth_case("classes", dict(zip(counts, both, strict=True)), clips)


def segmentations_case(network: Network, clips: int) -> Case:
    both = [network.changed(segment_lengths=limits) for limits in ((5, 9), (1, 26))]
    by_count = {len(segmentations(each.config)): each for each in both}
    return _growth_case("segmentations", by_count, clips)


def precision_case(network: Network, clips: int) -> Case:
    exact = _checked_search(f"{OURS}, highest", network, clips)
    entries = [exact]
    for name in ("tensorfloat32", "bfloat16"):
        reduced = _our_search(network.changed(precision=name).config, clips)
        entries.append(Entry(f"{OURS}, {name}", reduced, exact.contender, exact=False))
    return _search_case(network, "search by precision", clips, entries)


def peer_entries(
    peers: Sequence[Peer],
    contender: Callable[[Peer, bool], Contender],
    ours: Contender,
    try_compile: bool,
) -> list[Entry]:
    return [
        Entry(peer.name, contender(peer, compiled), ours, compiled=compiled)
        for peer in peers
        for compiled in ((False, True) if try_compile and not peer.naive else (False,))
    ]


@cache
def _our_search(config: ModelConfig, clips: int) -> Contender:
    return programs.search(random_params(config), config, clips)


def _peer_search(network: Network, peer: Peer, compiled: bool = False) -> Contender:
    config = network.config
    module = peer.build(random_params(config), config)
    return TorchContender(peer_programs.search(module, config, network.clips_at_once, compiled))


def _checked_search(name: str, network: Network, clips: int) -> Entry:
    """Our search, with a peer that only vouches for its scores."""
    reference = _peer_search(network, network.search_peers[0])
    work = network.search_work(network.config, clips)
    return Entry(name, _our_search(network.config, clips), reference, multiply_adds=work)


def _growth_case(what: str, by_count: dict[int, Network], clips: int) -> Case:
    entries = [_checked_search(f"{OURS}, {n:,} {what}", by_count[n], clips) for n in by_count]
    return _search_case(by_count[min(by_count)], f"search by {what}", clips, entries)


def _search_case(network: Network, task: str, clips: int, entries: list[Entry]) -> Case:
    def draw(key: jax.Array) -> tuple[jax.Array]:
        return (programs.random_videos(key, network.config, clips),)

    return Case(network.title(task, f"batch of {clips}"), clips, draw, entries)
