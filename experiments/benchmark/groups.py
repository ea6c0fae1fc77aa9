"""The groups of rows that `--only` chooses from."""

from collections.abc import Sequence

from experiments.benchmark import cases
from experiments.benchmark.contenders import Case
from experiments.benchmark.machine import on_gpu
from experiments.benchmark.networks import LITE, PAPER, Network


def build(group: str, batches: Sequence[int] | None, try_compile: bool) -> list[Case]:
    usual = batches or (1, 32)
    large = batches or ((1, 32, 256) if on_gpu() else usual)

    def searches(network: Network, sizes: Sequence[int]) -> list[Case]:
        return [
            cases.search_case(each, n, try_compile) for each in _channels(network) for n in sizes
        ]

    def steps(*networks: Network) -> list[Case]:
        return [
            cases.training_case(network, clips, try_compile)
            for network in networks
            for clips in batches or (network.settings.batch_size,)
        ]

    return {
        "search": lambda: searches(PAPER, large),
        "training": lambda: steps(PAPER),
        "lite-search": lambda: searches(LITE, usual),
        "lite-training": lambda: steps(*_channels(LITE)),
        "classes": lambda: [cases.classes_case(PAPER, max(large))],
        "segmentations": lambda: [cases.segmentations_case(n, max(usual)) for n in _channels(LITE)],
        "precision": lambda: [cases.precision_case(PAPER, max(large))] if on_gpu() else [],
    }[group]()


def _channels(network: Network) -> tuple[Network, Network]:
    return network, network.changed(channels=("depth",))
