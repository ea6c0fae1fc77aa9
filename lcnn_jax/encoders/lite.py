"""The `lite` sub-network: a small frame encoder for each channel, trained from scratch."""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders.frame_convolution import FrameConvolution
from lcnn_jax.encoders.shared_encoder import SharedEncoder, interval_filters
from lcnn_jax.encoders.subnetwork import Grid, Videos

# Closeness is cut into this many steps. The farthest few, which are background, are left out.
_DEPTH_STEPS = 16
_BACKGROUND_STEPS = 3


class LiteNetwork(SharedEncoder):
    """Colour and depth are encoded apart, since their pixels need not correspond.

    Depth is also seen from the side and from above, where motion towards the camera is plain.

    Attributes:
        widths: maps in each convolution of a channel's encoder.
        profile_widths: likewise for each of depth's two other views.
    """

    widths: tuple[int, ...] = (32, 64, 64)
    profile_widths: tuple[int, ...] = (16, 32)

    def encode(self, videos: Videos, config: Grid, train: bool) -> dict[str, Array]:
        planes = videos.transpose(4, 2, 3, 0, 1)
        views: dict[str, Array] = {}
        for channel in config.input.channels:
            own = planes[config.input.planes_of(channel)]
            views[channel] = self._view(own, channel, self.widths, (6, 4), train)
            if channel == "depth":
                for name, profile in _profiles(own[0]).items():
                    views[name] = self._view(
                        profile[None], name, self.profile_widths, (3, 2), train
                    )
        return views

    def _view(
        self,
        planes: Float[Array, "planes height width batch frames"],
        name: str,
        widths: tuple[int, ...],
        first_size_and_stride: tuple[int, int],
        train: bool,
    ) -> Float[Array, "batch intervals features"]:
        *pixels, batch, frames = planes.shape
        filters = interval_filters(frames)
        sets = [(planes @ weights).reshape(*pixels, -1) for weights in filters]
        for layer, count in enumerate(widths):
            size, stride = (3, 2) if layer else first_size_and_stride
            sets = [FrameConvolution(count, size, stride, name=f"{name}_conv{layer}")(sets, train)]
        # Height says which body part; where it is across the frame matters less.
        return sets[0].max(axis=2).reshape(-1, batch, filters.shape[-1]).transpose(1, 2, 0)


def _profiles(closeness: Float[Array, "height width batch frames"]) -> dict[str, Array]:
    """Which depths are occupied in each row, and in each column."""
    steps = np.arange(_BACKGROUND_STEPS, _DEPTH_STEPS + 1, dtype=np.float32)[:, None, None]
    scaled = closeness[::2, ::2] * _DEPTH_STEPS

    def along(axis: int) -> Array:
        # Unrolled, the minimum is one fused loop, and the volume is never stored.
        gaps = (jnp.abs(line[:, None] - steps) for line in jnp.unstack(scaled, axis=axis))
        return jnp.maximum(0, 1 - reduce(jnp.minimum, gaps))

    return {"side": along(1), "top": along(0)}
