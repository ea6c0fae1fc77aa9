"""One drawn person before a level camera, for tests and benchmarks."""

from functools import cache

import jax
import numpy as np

from experiments.pose_training import furniture
from experiments.pose_training.bodies import Body, bodies
from experiments.pose_training.solids import Camera, cast_rays, moved

CAMERA = Camera(np.array([0, 1.0, 3.2]), np.diag([1.0, -1, -1]), 145)
_cast_rays = jax.jit(cast_rays)


@cache
def standing(count: int = 40) -> list[Body]:
    drawn = bodies(np.random.default_rng(1234))
    chosen = (each for each in drawn if each.posture == "standing" and each.height > 1.5)
    return [next(chosen) for _ in range(count)]


def frame(body: Body, x: float = 0.0) -> np.ndarray:
    """160x120 millimetres. At an `x` of 50, the room is empty."""
    solids = CAMERA.view(moved(body.solids, np.array([x, 0, 0])))
    room = furniture.walls(np.random.default_rng(0), 2.5, 2.5, 1.5).boxes
    depth, _ = _cast_rays(solids, CAMERA.view(room), 145.0)
    return np.rint(1000 * np.asarray(depth)).astype(np.uint16)
