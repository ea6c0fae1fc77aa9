"""The precision of a model's matrix products."""

from contextlib import AbstractContextManager

import jax

from lcnn_jax.settings import Precision

# To JAX, "bfloat16" only means the device's fastest mode, which is TF32 on a GPU.
_JAX_PRECISIONS = {"bfloat16": "BF16_BF16_F32"}


def matmul_precision(precision: Precision) -> AbstractContextManager:
    return jax.default_matmul_precision(_JAX_PRECISIONS.get(precision, precision))
