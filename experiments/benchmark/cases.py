"""The rows that time one call on arrays: the search, and a training step."""

from functools import cache, partial

import jax

from experiments.benchmark import measure, peer_programs, programs
from experiments.benchmark.commands import Finding
from experiments.benchmark.contenders import OURS, Case, Contender, Entry, side_by_side
from experiments.benchmark.machine import configure_torch
from experiments.benchmark.networks import PAPER, Network, Peer
from experiments.benchmark.programs import random_params
from lcnn_jax.model.enumerated.config import ModelConfig


def search_case(network: Network, clips: int, try_compile: bool = False) -> Case:
    peers = {each.name: partial(_peer_search, network, each) for each in network.search_peers}
    work = network.search_work(network.config, clips)
    entries = side_by_side(_our_search(network.config, clips), peers, try_compile, work)
    return _search_case(network, "search", clips, entries)


def training_case(network: Network, clips: int, try_compile: bool = False) -> Case:
    config, settings, params = network.config, network.settings, random_params(network.config)
    latent = settings.objective == "algorithm1"
    draw = partial(programs.random_batch, config=config, clips=clips, latent=latent)
    ours = programs.training_step(params, config, settings, draw)

    def peer_step(peer: Peer, compiled: bool) -> peer_programs.Program:
        return peer_programs.training_step(peer.build(params, config), config, settings, compiled)

    peers = {each.name: partial(peer_step, each) for each in network.training_peers}
    entries = side_by_side(ours, peers, try_compile, network.training_work(config, clips))
    title = network.title("training step", f"batch of {clips}")
    return Case(title, clips, draw, entries, network.training_check)


def precision_case(network: Network, clips: int) -> Case:
    exact = search_case(network, clips).entries[0]
    entries = [exact]
    for name in ("tensorfloat32", "bfloat16"):
        reduced = _our_search(network.changed(precision=name).config, clips)
        entries.append(Entry(f"{OURS}, {name}", reduced, exact.contender, exact=False))
    return _search_case(network, "search by precision", clips, entries)


def untuned_search(try_compile: bool) -> Finding:
    """For a new process, as `tune_process` cannot be undone."""
    configure_torch()
    ours, *peers = measure.measure(search_case(PAPER, 1, try_compile), seconds=6)
    figures = {f"{OURS}, ms": 1e3 * ours.median_seconds}
    figures |= {f"{e.name}, ratio": e.median_seconds / ours.median_seconds for e in peers}
    return Finding(PAPER.title("search", "batch of 1, without tune_process"), figures)


@cache
def _our_search(config: ModelConfig, clips: int) -> Contender:
    return programs.search(random_params(config), config, (clips, *config.input_shape))


def _peer_search(network: Network, peer: Peer, compiled: bool) -> peer_programs.Program:
    module = peer.build(random_params(network.config), network.config)
    return peer_programs.search(module, network.config, network.clips_at_once, compiled)


def _search_case(network: Network, task: str, clips: int, entries: list[Entry]) -> Case:
    def draw(key: jax.Array) -> tuple[jax.Array]:
        return (programs.random_videos(key, network.config, clips),)

    return Case(network.title(task, f"batch of {clips}"), clips, draw, entries)
