"""A 2D convolution of many small frames, as one gather and one matrix product.

With frames on the last axis, every patch is a contiguous copy. On a CPU this trains about twice as
fast as XLA's own convolution.
"""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.support.batching import on_each_device

Maps = Float[Array, "planes height width frames"]


class FrameConvolution(nn.Module):
    """Convolution, batch normalisation and ReLU. Edges are repeated, and sizes round up."""

    width: int
    size: int
    stride: int

    @nn.compact
    def __call__(self, sets: Sequence[Maps], train: bool) -> Maps:
        """Takes the input's planes in equal sets, since XLA gathers slowly from a stack."""
        draw = nn.initializers.lecun_uniform(in_axis=(1, 2, 3), out_axis=0)
        planes = len(sets) * len(sets[0])
        kernel = self.param("kernel", draw, (self.width, planes, self.size, self.size))
        responses = on_each_device(self._convolve, kernel, sets, axis=3)
        return nn.relu(nn.BatchNorm(not train, axis=0, momentum=0.9)(responses))

    @nn.nowrap
    def _convolve(self, kernel: Array, sets: Sequence[Maps]) -> Maps:
        planes, height, width, frames = sets[0].shape
        rows, columns = self._taps(height), self._taps(width)
        pixels = rows[:, None, :, None] * width + columns[:, None, :]
        sources = np.arange(planes).reshape(-1, 1, 1, 1, 1) * height * width + pixels
        patches = jnp.concatenate(
            [jnp.take(maps.reshape(-1, frames), sources.ravel(), 0, mode="clip") for maps in sets]
        )
        responses = kernel.reshape(self.width, -1) @ patches.reshape(kernel[0].size, -1)
        return responses.reshape(self.width, *pixels.shape[2:], frames)

    @nn.nowrap
    def _taps(self, length: int) -> np.ndarray:
        """`[size, outputs]`: the position that each tap of the kernel reads."""
        starts = np.arange(0, length, self.stride) - (self.size - self.stride) // 2
        return np.clip(np.arange(self.size)[:, None] + starts, 0, length - 1)
