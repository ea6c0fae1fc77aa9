"""Runs a function that treats each clip on its own: over several devices, and in chunks on each."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec

# Takes what all clips share, such as weights, and arrays with an axis of clips.
ClipFunction: TypeAlias = Callable[[Any, Any], Any]

_CLIPS_AT_ONCE_ON_ACCELERATORS = 64


def on_each_device(function: ClipFunction, shared: Any, clips: Any, axis: int = 0) -> Any:
    """If the clips lie on several devices, each device calls `function` on its own.

    Left to itself, XLA would collect the whole batch for any gather that flattens it.
    """
    first = jax.tree.leaves(clips)[0]
    mesh = jax.typeof(first).sharding.mesh
    if mesh.size <= 1 or mesh.manual_axes or first.shape[axis] % mesh.size:
        return function(shared, clips)
    by_clip = PartitionSpec(*[None] * axis, mesh.axis_names)
    specs = (PartitionSpec(), by_clip)
    return jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=by_clip)(shared, clips)


def copied_to_all(results: Any, clips: jax.Array) -> Any:
    """Give each device that holds some of the clips a whole copy of the results."""
    mesh = jax.typeof(clips).sharding.mesh
    if mesh.size <= 1:
        return results
    return jax.lax.with_sharding_constraint(results, NamedSharding(mesh, PartitionSpec()))


def in_chunks(function: ClipFunction, shared: Any, clips: Any, on_a_cpu: int) -> Any:
    """As `on_each_device`, but a CPU takes `on_a_cpu` clips at a time, to stay within its cache."""

    def on_one_device(shared: Any, clips: Any) -> Any:
        batch = len(jax.tree.leaves(clips)[0])
        counts = [-(-batch // most) for most in (on_a_cpu, _CLIPS_AT_ONCE_ON_ACCELERATORS)]
        cpu, default = (partial(_map_chunks, partial(function, shared), each) for each in counts)
        if counts[0] == counts[1]:
            return cpu(clips)
        return jax.lax.platform_dependent(clips, cpu=cpu, default=default)

    return on_each_device(on_one_device, shared, clips)


def _map_chunks(function: Callable[[Any], Any], count: int, clips: Any) -> Any:
    if count <= 1:
        return function(clips)
    batch = len(jax.tree.leaves(clips)[0])

    def split(values: jax.Array) -> jax.Array:
        padded = jnp.pad(values, [(0, -batch % count), *[(0, 0)] * (values.ndim - 1)])
        return padded.reshape(count, -1, *values.shape[1:])

    results = jax.lax.map(function, jax.tree.map(split, clips))
    return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:])[:batch], results)
