"""X-CLIP's vision tower (Ni et al., 2022): a ViT-B/32 whose frames pass each other a message.

Layers have the names that they have in the published weights.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

SIDE, GRID, WIDTH, EMBEDDING = 224, 7, 768, 512
_PATCH, _HEAD_WIDTH = SIDE // GRID, 64
MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)

Tokens = Float[Array, "frames tokens width"]


def _product(values: Array, kernel: Array, axes: Any, **_: Any) -> Array:
    """Multiplies in the kernel's type, and adds up in float32."""
    precision = "highest" if kernel.dtype == jnp.float32 else None
    return jax.lax.dot_general(values.astype(kernel.dtype), kernel, axes, precision, jnp.float32)


def _as_given(*arrays: Any, **_: Any) -> list[Any]:
    return list(arrays)


_Dense = partial(nn.Dense, dot_general=_product, promote_dtype=_as_given)
_Norm = partial(nn.LayerNorm, epsilon=1e-5)


def _attention(asking: Tokens, tokens: Tokens, name: str) -> Tokens:
    query, key, value = (
        _Dense(WIDTH, name=f"{name}.{kind}_proj")(each)
        .reshape(*each.shape[:2], -1, _HEAD_WIDTH)
        .swapaxes(1, 2)
        for kind, each in zip("qkv", (asking, tokens, tokens), strict=True)
    )
    weights = jax.nn.softmax(query @ key.swapaxes(2, 3) / _HEAD_WIDTH**0.5)
    mixed = (weights @ value).swapaxes(1, 2).reshape(asking.shape)
    return _Dense(WIDTH, name=f"{name}.out_proj")(mixed)


def _layer(tokens: Tokens, wanted: int, name: str) -> Tokens:
    """Gives the first `wanted` tokens of each frame."""
    messages = _Dense(WIDTH, name=f"{name}.message_fc")(tokens[None, :, 0])
    normal = _Norm(name=f"{name}.message_ln")(messages)
    messages += _attention(normal, normal, f"{name}.message_attn")
    joined = jnp.concatenate([tokens, messages.swapaxes(0, 1)], axis=1)
    normal = _Norm(name=f"{name}.layer_norm1")(joined)
    tokens = tokens[:, :wanted] + _attention(normal[:, :wanted], normal, f"{name}.self_attn")
    hidden = _Dense(4 * WIDTH, name=f"{name}.mlp.fc1")(_Norm(name=f"{name}.layer_norm2")(tokens))
    return tokens + _Dense(WIDTH, name=f"{name}.mlp.fc2")(hidden * jax.nn.sigmoid(1.702 * hidden))


class Tower(nn.Module):
    """Gives each frame's embedding, and its patches' tokens three quarters of the way up.

    Those still tell what is in their own place.
    """

    layers: int = 12

    @nn.compact
    def __call__(self, frames: UInt8[Array, "8 224 224 3"]) -> tuple[Array, Tokens]:
        patches = ((frames - MEAN) / DEVIATION).reshape(-1, GRID, _PATCH, GRID, _PATCH, 3)
        patches = patches.transpose(0, 1, 3, 5, 2, 4).reshape(len(frames), GRID**2, -1)
        embed = _Dense(WIDTH, use_bias=False, name="vision_model.embeddings.patch_embedding")
        own, places = (
            self.param(f"vision_model.embeddings.{name}", nn.initializers.normal(), shape)
            for name, shape in (
                ("class_embedding", (WIDTH,)),
                ("position_embedding.weight", (1 + GRID**2, WIDTH)),
            )
        )
        tokens = jnp.concatenate([jnp.tile(own, (len(frames), 1, 1)), embed(patches)], axis=1)
        outputs = [_Norm(name="vision_model.pre_layernorm")(tokens + places)]
        for index in range(self.layers):
            wanted = 1 if index == self.layers - 1 else 1 + GRID**2
            outputs.append(_layer(outputs[-1], wanted, f"vision_model.encoder.layers.{index}"))
        last = _Norm(name="vision_model.post_layernorm")(outputs[-1][:, 0])
        embeddings = _Dense(EMBEDDING, use_bias=False, name="visual_projection")(last)
        return embeddings, outputs[3 * self.layers // 4][:, 1:]
