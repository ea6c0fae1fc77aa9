"""The device that both libraries run on: its name, its matrix-product rate and its memory."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import torch

from experiments.benchmark.errors import BenchmarkError
from experiments.hardware import hardware_name


class Machine(NamedTuple):
    """`flops` is the rate of a large float32 matrix product, in the faster of the libraries."""

    name: str
    device: str
    flops: float
    jax: str
    torch: str


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def torch_device() -> str:
    return "cuda" if on_gpu() else "cpu"


def configure_torch() -> None:
    """Give PyTorch true float32 arithmetic, and cuDNN's fastest algorithms."""
    if jax.default_backend() != "cpu" and not (on_gpu() and torch.cuda.is_available()):
        raise BenchmarkError(
            "PyTorch cannot use the device that JAX runs on. Install PyTorch's CUDA build, or set "
            "JAX_PLATFORMS=cpu."
        )
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


def describe() -> Machine:
    versions = (jax.__version__, str(torch.__version__))
    return Machine(hardware_name(), jax.default_backend(), _matrix_product_rate(), *versions)


def finish_torch(outputs: Any) -> Any:
    """PyTorch's counterpart of `jax.block_until_ready`."""
    if on_gpu():
        torch.cuda.synchronize()
    return outputs


def seconds_of(call: Callable[[], Any]) -> float:
    """The duration of a call, which must itself wait for the device."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def torch_peak_bytes(call: Callable[[], Any]) -> int:
    """The most memory that PyTorch holds during a call, beyond what it held before."""
    if on_gpu():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    held = peak = 0
    for change in sorted(changes, key=lambda event: event.start_ns()):
        held += change.nbytes()
        peak = max(peak, held)
    return peak


def _matrix_product_rate() -> float:
    size = 8192 if on_gpu() else 1536
    matrix = jax.random.uniform(jax.random.key(0), (size, size)).block_until_ready()
    tensor = torch.from_dlpack(matrix)
    product = jax.jit(partial(jnp.matmul, precision="highest"))
    calls = (
        lambda: product(matrix, matrix).block_until_ready(),
        lambda: finish_torch(tensor @ tensor),
    )
    return 2 * size**3 / min(seconds_of(call) for call in calls for _ in range(6))
