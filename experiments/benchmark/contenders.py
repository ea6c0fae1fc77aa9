"""One interface for a JAX program and a PyTorch one, so that both are measured alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import jax
import numpy as np
import torch

from experiments.benchmark.machine import finish_torch, torch_peak_bytes

Inputs: TypeAlias = tuple[jax.Array, ...]
Outputs: TypeAlias = dict[str, np.ndarray]


class Contender(ABC):
    """A program that takes arrays on the device and returns a dictionary of arrays."""

    @abstractmethod
    def bind(self, inputs: Inputs) -> Callable[[], dict[str, Any]]:
        """The call to time. It returns once the device has finished."""

    @abstractmethod
    def outputs(self, inputs: Inputs) -> Outputs:
        """Run once, and bring the results to the host."""

    @abstractmethod
    def peak_bytes(self, inputs: Inputs) -> int:
        """The memory that a call needs beyond its inputs and weights."""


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

    def outputs(self, inputs: Inputs) -> Outputs:
        return jax.device_get(self.bind(inputs)())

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
        reference: what its outputs are compared with first.
        exact: whether a difference stops the benchmark, or is only reported.
        multiply_adds: the useful work in a call, for the share of the machine's rate.
        note: what sets this entry apart from others of its name.
    """

    name: str
    contender: Contender
    reference: Contender
    exact: bool = True
    multiply_adds: int | None = None
    note: str = ""


@dataclass(frozen=True)
class Case:
    """Entries that run in turn on inputs of one kind. Ratios are to the first entry.

    Attributes:
        title: the heading of its rows.
        clips: the batch size.
        draw: makes random inputs from a key.
        entries: the rows.
        checked_calls: calls made before outputs are compared. A training step needs more than one,
            because an update shows only in the next call's outputs.
    """

    title: str
    clips: int
    draw: Callable[[jax.Array], Inputs]
    entries: list[Entry]
    checked_calls: int = 1
