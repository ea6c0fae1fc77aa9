"""A 3D convolution with max-pooling, computed once for frames that several windows share.

The convolution is linear in each frame, so every frame meets every time slice of the kernel once,
and a window of frames only adds up those responses. The spatial part is one matrix product that
yields all positions of a pooling block together: XLA's own convolutions are several times slower
with so few channels.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float, Int

# What the backward pass keeps; it rebuilds the far larger patches.
RESIDUALS = "pooled_convolution"


def pooled_size(size: int, kernel: int, pool: int) -> int:
    """The length of an axis after a valid convolution and pooling."""
    return (size - kernel + 1) // pool


def spread_kernel(
    kernel: Float[Array, "groups time rows columns planes kernels"], pool: int
) -> Float[Array, "groups time places kernels rows+pool-1 columns+pool-1 planes"]:
    """The kernel moved to each place of a pooling block, and padded with zeros."""
    _, _, rows, columns, _, _ = kernel.shape

    def moves(size: int) -> np.ndarray:
        return np.stack([np.eye(size, size + pool - 1, k, np.float32) for k in range(pool)])

    moved = jnp.einsum(
        "gtrcpk,ary,bcx->gtabkyxp", kernel, moves(rows), moves(columns), precision="highest"
    )
    return moved.reshape(*moved.shape[:2], pool * pool, *moved.shape[4:])


def pooled_convolution(
    maps: Float[Array, "groups planes frames height width"],
    spread: Float[Array, "groups time places kernels rows columns planes"],
    bias: Float[Array, "groups kernels"],
    windows: Int[np.ndarray, "windows time"],
    pool: int,
) -> Float[Array, "groups kernels windows pooled_height pooled_width"]:
    """Eq. 9 on each window of frames, then the maximum of each `pool` x `pool` block."""
    groups, time, places, kernels, rows, columns, _ = spread.shape
    _, _, frames, height, width = maps.shape
    height, width = (height - rows) // pool + 1, (width - columns) // pool + 1

    # What each pooling block depends on: [groups, rows * columns * planes, frames * blocks].
    by_column = _strided_shifts(maps[..., None], columns, width, pool)
    patches = _strided_shifts(by_column, rows, height, pool)
    patches = patches.reshape(groups, -1, frames * height * width)

    responses = spread.reshape(groups, time * places * kernels, -1) @ patches
    responses = responses.reshape(groups, time, places, kernels, frames, height * width)
    summed = _sum_over_windows(responses, windows)
    # tanh and the bias are monotonic, so they can wait until after the pooling.
    pooled = checkpoint_name(_largest(summed), RESIDUALS) + bias[:, :, None, None]
    return jnp.tanh(pooled).reshape(groups, kernels, len(windows), height, width)


def _strided_shifts(values: Array, shifts: int, length: int, stride: int) -> Array:
    """For each shift, `length` values along the last axis but one, `stride` apart.

    The shifts are stacked into axis 1, and the last two axes come back merged.
    """
    groups, planes, *middle, size, inner = values.shape
    values = jnp.pad(values, [*[(0, 0)] * (values.ndim - 2), (0, -size % stride), (0, 0)])
    # Sorted by remainder, every strided run is contiguous, so copying it is cheap.
    phases = jnp.moveaxis(values.reshape(groups, planes, *middle, -1, stride, inner), -2, 1)
    phases = phases.reshape(groups, stride * planes, *middle, -1)
    runs = [
        phases[:, : (shifts - step * stride) * planes, ..., step * inner : (step + length) * inner]
        for step in range(-(-shifts // stride))
    ]
    return jnp.concatenate(runs, axis=1)


def _sum_over_windows(
    responses: Float[Array, "groups time places kernels frames blocks"], windows: np.ndarray
) -> Float[Array, "groups places kernels windows blocks"]:
    """Add up the responses of each window's frames, each to its own time slice of the kernel."""
    count, time = windows.shape
    if np.array_equal(windows, np.arange(count)[:, None] + np.arange(time)):
        # Sliding windows, as in a training step: a slice's gradient is cheaper than a gather's.
        slices = jnp.unstack(responses, axis=1)
        return reduce(jnp.add, (slices[t][..., t : t + count, :] for t in range(time)))
    rows = np.arange(responses[..., 0].size, dtype=np.int32).reshape(responses.shape[:-1])
    flat = responses.reshape(rows.size, -1)
    picked = (jnp.take(flat, rows[:, t][..., windows[:, t]], 0, mode="clip") for t in range(time))
    return reduce(jnp.add, picked)


@jax.custom_jvp
def _largest(candidates: Array) -> Array:
    """The maximum over axis 1, unrolled so that XLA fuses it with the sums before it."""
    return reduce(jnp.maximum, jnp.unstack(candidates, axis=1))


@_largest.defjvp
def _largest_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (candidates,), (tangent,) = primals, tangents
    largest, *others = jnp.unstack(candidates, axis=1)
    winner = jnp.zeros(largest.shape, jnp.int32)
    for place, other in enumerate(others, start=1):
        winner = jnp.where(other > largest, place, winner)
        largest = jnp.maximum(largest, other)
    winner = checkpoint_name(winner, RESIDUALS)
    won = winner[:, None] == jax.lax.broadcasted_iota(jnp.int32, candidates.shape, 1)
    return largest, jnp.where(won, tangent, 0).sum(axis=1)
