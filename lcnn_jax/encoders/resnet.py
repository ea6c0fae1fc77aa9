"""The `resnet18` sub-network: a frozen ImageNet network on each frame."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lcnn_jax.encoders.shared_encoder import SharedEncoder
from lcnn_jax.encoders.subnetwork import Grid, Params, Videos
from lcnn_jax.errors import SettingError
from lcnn_jax.preprocessing.frames import FRAMES_PER_INTERVAL

_INTERVALS_PER_INSTANT = 2  # the network is costly, so neighbouring intervals share a pass
_MOTION_GAIN = 1.5
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class ResNet18(nn.Module):
    """He et al.'s network without its classifier, for inference. Layers have timm's names."""

    @nn.compact
    def __call__(self, images: Float[Array, "images height width 3"]) -> list[Array]:
        """The maps after each of the four stages, for RGB images from 0 to 1."""

        def layer(maps: Array, names: tuple[str, str], width: int, size: int, stride: int) -> Array:
            convolve = nn.Conv(
                width, (size, size), stride, size // 2, use_bias=False, name=names[0]
            )
            return nn.BatchNorm(use_running_average=True, name=names[1])(convolve(maps))

        maps = (images - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        maps = nn.relu(layer(maps, ("conv1", "bn1"), 64, 7, 2))
        maps = nn.max_pool(maps, (3, 3), (2, 2), ((1, 1), (1, 1)))
        stages = []
        for stage, width in enumerate((64, 128, 256, 512), start=1):
            for block in range(2):
                at = f"layer{stage}.{block}."
                stride = 2 if stage > 1 and block == 0 else 1
                inner = nn.relu(layer(maps, (at + "conv1", at + "bn1"), width, 3, stride))
                inner = layer(inner, (at + "conv2", at + "bn2"), width, 3, 1)
                if stride > 1:
                    maps = layer(maps, (at + "downsample.0", at + "downsample.1"), width, 1, stride)
                maps = nn.relu(maps + inner)
            stages.append(maps)
        return stages


class ResNetNetwork(SharedEncoder):
    """Each channel's picture and its motion go through ResNet-18, which does not learn.

    Attributes:
        dropout: the share of its features dropped in training.
    """

    dilations: tuple[int, ...] = (1,)
    dropout: float = 0.8

    @nn.nowrap
    def precompute(
        self, pretrained: Params, videos: Videos, config: Grid
    ) -> Float[Array, "batch instants channels features"]:
        if not pretrained:
            raise SettingError("resnet18 needs its weights: pass pretrained=load_resnet18()")

        def one_clip(video: Array) -> Array:
            channels = (
                video[..., config.input.planes_of(channel)] for channel in config.input.channels
            )
            return jnp.stack([_features(pretrained, frames) for frames in channels], axis=1)

        return jax.lax.map(one_clip, videos)

    def encode(self, videos: Array, config: Grid, train: bool) -> dict[str, Array]:
        intervals = jnp.repeat(videos, _INTERVALS_PER_INSTANT, axis=1)[
            :, : config.input.num_intervals
        ]
        views: dict[str, Array] = {}
        for index, channel in enumerate(config.input.channels):
            norm = nn.BatchNorm(not train, momentum=0.9, name=f"{channel}_norm")
            drop = nn.Dropout(self.dropout, broadcast_dims=(1,), deterministic=not train)
            views[channel] = drop(norm(intervals[:, :, index]))
        return views


def _features(
    pretrained: Params, frames: Float[Array, "frames height width planes"]
) -> Float[Array, "instants features"]:
    """The strongest response of each map in the last two stages, to the picture and the motion."""
    instants = np.arange(1, len(frames), _INTERVALS_PER_INSTANT * FRAMES_PER_INTERVAL)
    grey = frames.mean(axis=-1)
    before, now, after = (
        grey[np.clip(instants + step * FRAMES_PER_INTERVAL, 0, len(frames) - 1)]
        for step in (-1, 0, 1)
    )
    changes = jnp.stack([now - before, now - grey.mean(axis=0), after - now], axis=-1)
    motion = jnp.clip(0.5 + _MOTION_GAIN * changes, 0, 1)
    images = jnp.concatenate([jnp.broadcast_to(frames[instants], motion.shape), motion])
    stages = ResNet18().apply(pretrained, images)
    strongest = jnp.concatenate([maps.max(axis=(1, 2)) for maps in stages[2:]], axis=-1)
    return jnp.concatenate(jnp.split(strongest, 2), axis=-1)
