"""ResNet-18's ImageNet weights."""

from os import PathLike

import jax
import jax.numpy as jnp

from lcnn_jax.encoders.published_weights import Published
from lcnn_jax.encoders.resnet import ResNet18
from lcnn_jax.encoders.subnetwork import Params

RESNET18 = Published(
    "a ResNet-18", "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
)


def load_resnet18(folder: str | PathLike[str] | None = None) -> Params:
    """`ResNet18`'s variables, from the Hugging Face hub or a folder with `model.safetensors`."""
    shapes = jax.eval_shape(ResNet18().init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    return jax.device_put(
        RESNET18.read(RESNET18.file(folder), lambda _: shapes, lambda each: each.T.swapaxes(0, 1))
    )
