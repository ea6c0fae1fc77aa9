"""A 3D convolution with max-pooling, as a few matrix products.

XLA's own convolutions are several times slower with so few channels. Here a Fourier transform along
the width turns a kernel's columns into one complex number for each frequency. For each frequency,
one product then covers the kernel's rows, and yields all rows of a pooling block together.
"""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

# The axes of 2 are a complex number's halves. `rows` is the height under a pooling block.
Spectrum = Float[Array, "frequencies groups time 2 pool kernels 2 planes rows"]
Spectra = Float[Array, "frequencies 2 groups planes frames height clips"]
Windows = Int[np.ndarray, "windows time"]


def pooled_size(size: int, kernel: int, pool: int) -> int:
    """The length of an axis after a valid convolution and pooling."""
    return (size - kernel + 1) // pool


def kernel_spectrum(
    kernel: Float[Array, "groups time rows columns planes kernels"], width: int, pool: int
) -> Spectrum:
    """The kernel's transform for maps of this width, moved to each row of a pooling block."""
    _, _, rows, columns, _, _ = kernel.shape
    cos, sin = _waves(width, kernel.dtype)[..., :columns].swapaxes(0, 1)
    rotations = np.array([[cos, sin], [-sin, cos]])
    moves = np.stack([np.eye(rows, rows + pool - 1, k, np.float32) for k in range(pool)])
    return jnp.einsum("gtrcpk,oivc,ary->vgtoakipy", kernel, rotations, moves, precision="highest")


def pooled_convolution(
    maps: Float[Array, "width groups planes frames height clips"],
    spectrum: Spectrum,
    bias: Float[Array, "groups kernels"],
    windows: Windows,
    columns: int,
) -> Float[Array, "pooled_width groups kernels windows pooled_height clips"]:
    """Eq. 9 on each window of frames, then the maximum of each pooling block."""
    width, groups, _, frames, height, clips = maps.shape
    frequencies, _, _, _, pool, kernels, _, _, rows = spectrum.shape
    waves = _waves(width, maps.dtype).reshape(-1, width)
    spectra = (waves @ maps.reshape(width, -1)).reshape(frequencies, 2, *maps.shape[1:])

    under_blocks = np.arange(rows)[:, None] + np.arange(0, height - rows + 1, pool)
    respond = _window_by_window if len(windows) <= frames else _frame_by_frame
    responses = respond(spectra, spectrum, windows, under_blocks)

    new_width = pooled_size(width, columns, pool)
    by_place = np.arange(new_width * pool).reshape(-1, pool).T.ravel()
    blocks = (waves.T[by_place] / frequencies) @ responses.reshape(len(waves), -1)
    pooled = _largest(blocks.reshape(pool, new_width * groups, pool, -1))
    pooled = pooled.reshape(new_width, groups, kernels, len(windows), -1, clips)
    # tanh and the bias are monotonic, so they can wait until after the pooling.
    return jnp.tanh(pooled + bias[:, :, None, None, None])


def _waves(width: int, dtype: np.dtype) -> Float[np.ndarray, "frequencies 2 width"]:
    """Cosines and sines. At half-integer frequencies none is constant, so all are treated alike."""
    count = -(-width // 2)
    angles = (np.arange(count)[:, None] + 0.5) * np.arange(width) * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(dtype)


def _window_by_window(
    spectra: Spectra, spectrum: Spectrum, windows: Windows, under_blocks: np.ndarray
) -> Array:
    """One product covers the kernel's time too. It is the least work for a single segment."""
    patches = _patches(spectra, under_blocks)
    patches = np.stack([patches[..., frames, :] for frames in windows.T], axis=2)
    kernel = jnp.moveaxis(spectrum, 2, 5)
    responses = _product(kernel, _take(spectra, patches), inputs=4)
    return responses.swapaxes(1, 2)


def _frame_by_frame(
    spectra: Spectra, spectrum: Spectrum, windows: Windows, under_blocks: np.ndarray
) -> Array:
    """Each frame meets each time slice of the kernel once, however many windows share it."""
    responses = _product(spectrum, _take(spectra, _patches(spectra, under_blocks)), inputs=3)
    responses = responses.reshape(*responses.shape[:-1], spectra.shape[-3], -1)
    by_time = _positions(responses).transpose(2, 0, 3, 1, 4, 5, 6)
    picked = (each[..., frames] for each, frames in zip(by_time, windows.T, strict=True))
    return reduce(jnp.add, (_take(responses, positions) for positions in picked))


def _patches(
    spectra: Spectra, under_blocks: np.ndarray
) -> Int[np.ndarray, "frequencies groups 2 planes rows frames blocks"]:
    return _positions(spectra)[..., under_blocks].swapaxes(1, 2).swapaxes(4, 5)


def _product(kernel: Array, patches: Array, inputs: int) -> Array:
    """For each frequency and group, a product over the kernel's last `inputs` axes."""
    batch, size = kernel.shape[:2], math.prod(kernel.shape[-inputs:])
    responses = kernel.reshape(*batch, -1, size) @ patches.reshape(*batch, size, -1)
    return responses.reshape(*kernel.shape[:-inputs], -1)


def _positions(values: Array) -> np.ndarray:
    """A number for each run along the last axis. Rearrange these, then `_take` them."""
    return np.arange(values.size // values.shape[-1], dtype=np.int32).reshape(values.shape[:-1])


def _take(values: Array, positions: np.ndarray) -> Array:
    """Copying whole runs is the one rearrangement that XLA does quickly on a CPU, both ways."""
    return jnp.take(values.reshape(-1, values.shape[-1]), positions.ravel(), axis=0, mode="clip")


def _places(blocks: Array) -> list[Array]:
    return [blocks[column, :, row] for column, row in np.ndindex(len(blocks), len(blocks))]


@jax.custom_jvp
def _largest(blocks: Float[Array, "pool outer pool inner"]) -> Float[Array, "outer inner"]:
    """The maximum of each block. Of equal values, only the first takes the gradient."""
    return reduce(jnp.maximum, _places(blocks))


@_largest.defjvp
def _largest_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (blocks,), (tangent,) = primals, tangents
    largest, *others = _places(blocks)
    winner = jnp.zeros(largest.shape, jnp.int32)
    for place, other in enumerate(others, start=1):
        winner = jnp.where(other > largest, place, winner)
        largest = jnp.maximum(largest, other)
    pool = len(blocks)
    won = winner[:, None] == np.arange(pool * pool).reshape(pool, 1, pool, 1)
    return largest, jnp.where(won, tangent, 0).sum(axis=(0, 2))
