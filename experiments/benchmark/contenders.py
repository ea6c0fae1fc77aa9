"""One interface for a JAX program and a PyTorch one, so that both are measured alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import torch

from experiments.benchmark.machine import finish_torch, torch_peak_bytes

OURS, TOLERANCE = "lcnn-jax", 1e-4

Inputs: TypeAlias = tuple[jax.Array, ...]
Outputs: TypeAlias = dict[str, np.ndarray]


class Contender(ABC):
    """A program that takes arrays on the device and returns a dictionary of arrays."""

    @abstractmethod
    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        """The call to time. It returns once the device has finished."""

    def outputs(self, inputs: Inputs) -> Outputs:
        """Run once, and bring the results to the host."""
        return jax.device_get(self.bind(inputs)())

    def peak_bytes(self, inputs: Inputs) -> int | None:
        """The memory that a call needs beyond its inputs and weights, if that can be told."""
        return None

    def compile(self) -> Any:
        """Do any compiling that can go on beside other contenders'."""
        return None


class JaxContender(Contender):
    """Runs `function(state, *inputs) -> (new state or None, outputs)`, compiled ahead of time."""

    def __init__(self, function: Callable[..., Any], state: Any, shapes: tuple[Any, ...]) -> None:
        self._state = jax.device_put(state)
        self._lowered = jax.jit(function).lower(self._state, *shapes)
        self._compiled: Any = None

    def compile(self) -> Any:
        if self._compiled is None:
            self._compiled = self._lowered.compile()
        return self._compiled

    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        return partial(self._run, self.compile(), inputs)

    def peak_bytes(self, inputs: Inputs) -> int:
        memory = self.compile().memory_analysis()
        return memory.temp_size_in_bytes + memory.output_size_in_bytes

    def _run(self, compiled: Any, inputs: Inputs) -> dict[str, Any]:
        state, outputs = jax.block_until_ready(compiled(self._state, *inputs))
        if state is not None:
            self._state = state
        return outputs


class TorchContender(Contender):
    """Runs `function(*tensors) -> outputs` on the very memory that JAX's inputs are in."""

    def __init__(self, function: Callable[..., dict[str, Any]]) -> None:
        self._function = function

    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        tensors = finish_torch([torch.from_dlpack(array) for array in inputs])
        return lambda: finish_torch(self._function(*tensors))

    def outputs(self, inputs: Inputs) -> Outputs:
        return {name: value.detach().cpu().numpy() for name, value in self.bind(inputs)().items()}

    def peak_bytes(self, inputs: Inputs) -> int:
        return torch_peak_bytes(self.bind(inputs))


@dataclass(frozen=True)
class Entry:
    """A row of the table.

    Attributes:
        name: what the row is called. Of entries with one name, the fastest is reported.
        contender: what is timed.
        reference: what its outputs are compared with first, if anything computes the same.
        exact: whether a difference stops the benchmark, or is only reported.
        multiply_adds: the useful work in a call, for the share of the machine's rate.
        compiled: whether it uses `torch.compile`. If that fails, it is reported and not timed.
    """

    name: str
    contender: Contender
    reference: Contender | None
    exact: bool = True
    multiply_adds: int | None = None
    compiled: bool = False


def side_by_side(
    ours: Contender,
    peers: Mapping[str, Callable[[bool], Callable[..., Any]]],
    try_compile: bool,
    multiply_adds: int | None = None,
) -> list[Entry]:
    """Each peer is made by a function, which is told whether to compile it."""
    entries = [
        Entry(name, TorchContender(make(compiled)), ours, compiled=compiled)
        for name, make in peers.items()
        for compiled in (False, True)[: 1 + try_compile]
    ]
    return [Entry(OURS, ours, entries[0].contender, multiply_adds=multiply_adds), *entries]


class Check(NamedTuple):
    """The outputs to compare, and the tolerance of each call in a series on the same inputs.

    A training step needs several calls, because an update shows only in the next one's outputs.
    A search is judged by its scores: rounding may decide a near tie either way.
    """

    outputs: tuple[str, ...] = ("scores",)
    tolerances: tuple[float, ...] = (TOLERANCE,)


@dataclass(frozen=True)
class Case:
    """Entries that run in turn on inputs of one kind. Ratios are to the first entry.

    Attributes:
        title: the heading of its rows.
        clips: how many a call takes.
        draw: makes random inputs from a key.
        entries: the rows.
        check: how entries are compared with their references.
    """

    title: str
    clips: int
    draw: Callable[[jax.Array], Inputs]
    entries: list[Entry]
    check: Check = field(default_factory=Check)
