"""`jax.enable_x64` is newer than the oldest JAX allowed."""

from contextlib import contextmanager

import jax


@contextmanager
def in_float64():
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", False)
