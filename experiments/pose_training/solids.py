"""Ellipsoids and boxes, and a camera that casts rays at them. The world is in metres, y up."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

FRAME_SHAPE = (120, 160)

# A solid is a `[3, 4]` matrix: its three half-axes as columns, and then its centre.
Solids = Float[np.ndarray, "*solids 3 4"]

X, Y, Z = np.eye(3)


class Camera(NamedTuple):
    """The rows of `axes` point right, down and ahead. The focal length is in pixels."""

    position: np.ndarray
    axes: np.ndarray
    focal_length: float

    def view(self, solids: Solids) -> Solids:
        return self.axes @ moved(solids, -self.position)

    def project(self, points: np.ndarray) -> np.ndarray:
        """`(x, y, depth)`."""
        seen = (points - self.position) @ self.axes.T
        depth = seen[..., 2:].clip(0.1)
        pixels = self.focal_length * seen[..., :2] / depth + np.divide(FRAME_SHAPE[::-1], 2)
        return np.concatenate([pixels, depth], axis=-1)


def solid(centre: np.ndarray, radii: np.ndarray, axes: np.ndarray | None = None) -> Solids:
    half_axes = (np.eye(3) if axes is None else axes) * radii[..., None, :]
    return np.concatenate([half_axes, centre[..., None]], axis=-1)


def limb(start: np.ndarray, end: np.ndarray, radius: np.ndarray | float) -> Solids:
    """An ellipsoid that reaches a little past both points, so that neighbours overlap."""
    along = unit(end - start)
    across = unit(np.cross(along, (0.6, 0.1, 0.8)))
    length = np.linalg.norm(end - start, axis=-1)
    radii = np.stack(np.broadcast_arrays(radius, 0.6 * length + 0.5 * radius, radius), axis=-1)
    return solid((start + end) / 2, radii, np.stack([across, along, np.cross(across, along)], -1))


def moved(solids: Solids, offset: np.ndarray) -> Solids:
    return solids + offset[..., None] * (0, 0, 0, 1)


def turn(axis: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    cross, angle = np.cross(np.eye(3), axis), np.radians(degrees)[..., None, None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def cast_rays(ellipsoids: Solids, boxes: Solids, focal_length: float) -> tuple[Array, Array]:
    """Each pixel's depth, and the index of its solid, with the boxes last. Takes a `view`."""
    y, x = ((jnp.arange(side) + 0.5 - side / 2) / focal_length for side in FRAME_SHAPE)
    y = y[:, None]

    def nearer(
        meet: Callable[[list[Array], Array], Array],
        seen: tuple[Array, Array],
        each: tuple[Array, ...],
    ) -> tuple[tuple[Array, Array], None]:
        index, to_unit, centre = each
        rays = [row[0] * x + (row[1] * y + row[2]) for row in to_unit]
        depth = meet(rays, centre)
        is_nearer = (depth > 0.1) & (depth < seen[0])
        return (jnp.where(is_nearer, depth, seen[0]), jnp.where(is_nearer, index, seen[1])), None

    seen, first = (jnp.full(FRAME_SHAPE, jnp.inf), jnp.full(FRAME_SHAPE, -1)), 0
    for solids, meet in ((ellipsoids, _meet_sphere), (boxes, _meet_cube)):
        to_unit = jnp.linalg.inv(solids[..., :3])
        centres = jnp.einsum("sij,sj->si", to_unit, solids[..., 3], precision="highest")
        each = first + jnp.arange(len(solids)), to_unit, centres
        seen, _ = jax.lax.scan(partial(nearer, meet), seen, each)
        first += len(solids)
    return seen


def _meet_sphere(ray: list[Array], centre: Array) -> Array:
    inverse = 1 / sum(each * each for each in ray)
    middle = inverse * sum(each * to for each, to in zip(ray, centre, strict=True))
    miss = sum(jnp.square(middle * each - to) for each, to in zip(ray, centre, strict=True))
    return middle - jnp.sqrt((1 - miss) * inverse)


def _meet_cube(ray: list[Array], centre: Array) -> Array:
    inverses = [1 / each for each in ray]
    slabs = [(to * each, jnp.abs(each)) for each, to in zip(inverses, centre, strict=True)]
    entry = reduce(jnp.maximum, (middle - half for middle, half in slabs))
    leaving = reduce(jnp.minimum, (middle + half for middle, half in slabs))
    return jnp.where(entry < leaving, entry, jnp.inf)
