"""Apply a function of one clip to a batch, in the way that suits the device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

_CLIPS_AT_ONCE_ON_ACCELERATORS = 64


def map_clips(function: Callable[[Any], Any], clips: Any) -> Any:
    """Like `jax.vmap(function)(clips)`, but a CPU takes one clip at a time, within its cache."""
    return jax.lax.platform_dependent(
        clips,
        cpu=partial(jax.lax.map, function),
        default=partial(jax.lax.map, function, batch_size=_CLIPS_AT_ONCE_ON_ACCELERATORS),
    )
