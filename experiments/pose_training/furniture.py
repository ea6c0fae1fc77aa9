"""Walls, furniture and other things that are not people. Each is built round the origin."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from experiments.pose_training.solids import Solids, X, Y, Z, limb, moved, solid, turn, unit

_NONE = np.empty((0, 3, 4))


class Thing(NamedTuple):
    boxes: Solids = _NONE
    ellipsoids: Solids = _NONE

    def placed(self, degrees: float, position: np.ndarray) -> "Thing":
        return Thing(*(moved(turn(Y, degrees) @ each, position) for each in self))


def walls(random: Generator, left: float, right: float, back: float) -> Thing:
    """The floor, a ceiling, and three walls at these distances, with a doorway or a recess."""
    top, door = random.uniform(2.4, 3.6), random.uniform(-left, right)
    beyond = -back - random.choice((0.01, random.uniform(0.05, 0.5), random.uniform(0.5, 4)))
    edge = door + random.uniform(0.7, 1.6)
    return _blocks(
        (-20, 20, -1, 0, -20, 20),
        (-20, 20, top, top + 1, -20, 20),
        (-left - 1, -left, 0, top, -20, 20),
        (right, right + 1, 0, top, -20, 20),
        (-20, door, 0, top, -back - 0.15, -back),
        (edge, 20, 0, top, -back - 0.15, -back),
        (door, edge, 2.05, top, -back - 0.15, -back),
        (-20, 20, 0, top, beyond - 1, beyond),
    )


def chair(random: Generator, height: float | None = None) -> Thing:
    height, half = height or random.uniform(0.4, 0.55), random.uniform(0.2, 0.3)
    top = height + random.uniform(0.3, 0.75)
    seat = (-half, half, height - random.uniform(0.03, 0.12), height, -half, half)
    back = (-half, half, random.uniform(height, top - 0.15), top, -half - 0.06, -half)
    if random.random() < 0.6:
        return _blocks(seat, back, *_legs(random, half, half, height))
    # An office chair, with a rounded back.
    base = _blocks(
        seat, (-0.03, 0.03, 0, top - 0.2, -0.1, -0.04), (-0.3, 0.3, 0.03, 0.09, -0.1, 0.1)
    )
    rounded = solid(np.array([[0, top - 0.2, -half]]), np.array([[half, 0.3, 0.07]]))
    return Thing(base.boxes, rounded)


def sofa(random: Generator, height: float | None = None) -> Thing:
    height, arm = height or random.uniform(0.35, 0.5), random.uniform(0.05, 0.3)
    left, right = -random.uniform(0.3, 1.2), random.uniform(0.3, 1.2)
    return _blocks(
        (left, right, random.uniform(0, 0.2), height, -0.3, 0.3),
        (left, right, 0, height + random.uniform(0.3, 0.6), -0.5, -0.25),
        *((x, x + 0.15, 0, height + arm, -0.4, 0.3) for x in (left - 0.15, right)),
    )


def bed(random: Generator, height: float | None = None) -> Thing:
    height, half = height or random.uniform(0.3, 0.65), random.uniform(0.4, 0.9)
    frame = _blocks(
        (-half, half, random.uniform(0, 0.2), height, -1.05, 1.05),
        (-half, half, 0, height + random.uniform(0, 0.5), -1.12, -1.05),
        (-half - 0.15, -half, 0, height + random.choice((0, 0.45)), -1.05, 1.05),
    )
    centres = random.uniform((-half, height, -1), (half, height, 1), (2, 3))
    return Thing(frame.boxes, solid(centres, random.uniform(0.05, (0.35, 0.13, 0.4), (2, 3))))


def table(random: Generator) -> Thing:
    wide, deep, height = random.uniform((0.25, 0.25, 0.4), (1, 0.5, 1))
    x, size = random.uniform(-wide, wide), random.uniform(0.03, 0.25, 3)
    return _blocks(
        (-wide, wide, height - random.uniform(0.03, 0.15), height, -deep, deep),
        (x - size[0], x + size[0], height, height + 2 * size[1], -size[2], size[2]),
        *_legs(random, wide, deep, height),
    )


def cupboard(random: Generator) -> Thing:
    wide, deep, height = random.uniform((0.1, 0.08, 0.3), (0.7, 0.35, 2.2))
    if random.random() < 0.65:
        return _blocks((-wide, wide, 0, height, -deep, deep))
    sides = [(x, x + 0.04, 0, height, -deep, deep) for x in (-wide, wide)]
    shelves = [(-wide, wide, y, y + 0.05, -deep, deep) for y in np.linspace(0.1, height, 4)]
    return _blocks(*sides, *shelves)


def heap(random: Generator) -> Thing:
    """Bags or cushions; or, on a stem, a plant, a lamp or a coat stand."""
    count, height = random.integers(1, 5), random.choice((0.15, random.uniform(0.3, 1.7)))
    centres = height * Y + random.normal(0, 0.16, (count, 3))
    axes = turn(Y, random.uniform(0, 360, count)) @ turn(X, random.normal(0, 30, count))
    stem = _blocks((-0.03, 0.03, 0, height, -0.03, 0.03))
    return Thing(stem.boxes, solid(centres, random.uniform(0.05, 0.33, (count, 3)), axes))


def pet(random: Generator) -> Thing:
    front, rear = np.array([(0, 1, 0.55), (0, 1, -0.55)])
    feet = [(each, each * Z + random.normal(0, 0.15, 3)) for each in (front, front, rear, rear)]
    starts, ends = np.array([(rear, front), (front, (0, 1.45, 1)), *feet]).swapaxes(0, 1)
    radii = np.array([0.3, 0.22, *[0.09] * 4])
    return Thing(ellipsoids=random.uniform(0.2, 0.55) * limb(starts, ends, radii))


def hand(random: Generator) -> Thing:
    """Seen close up, it looks enough like a person to need teaching."""
    roots = np.array([(0.04, -0.02, 0), *((x, 0.04, 0) for x in (0.03, 0.01, -0.01, -0.03))])
    ways = unit(roots + random.normal(0, 0.012, (5, 3)) + random.uniform(0, 0.06) * Z)
    tips = roots + ways * random.choice((0.03, 0.08), (5, 1))
    palm = solid(np.zeros((1, 3)), np.array([[0.048, 0.06, 0.022]]))
    arm = limb(-0.04 * Y[None], -random.uniform(0.08, 0.35) * Y[None], 0.032)
    axes = turn(Z, random.normal(0, 60)) @ turn(Y, random.normal(0, 50))
    return Thing(ellipsoids=axes @ np.concatenate([palm, arm, limb(roots, tips, 0.011)]))


THINGS: tuple[Callable[[Generator], Thing], ...] = (
    *(chair, chair, chair, sofa, bed, table, table),
    *(cupboard, cupboard, cupboard, heap, heap, heap, pet),
)


def _legs(random: Generator, wide: float, deep: float, top: float) -> list[tuple[float, ...]]:
    half = random.uniform(0.012, 0.035)
    corners = product((half - wide, wide - half), (half - deep, deep - half))
    return [(x - half, x + half, 0, top, z - half, z + half) for x, z in corners]


def _blocks(*extents: tuple[float, ...]) -> Thing:
    """Boxes from their lowest and highest x, y and z."""
    low, high = np.reshape(extents, (-1, 3, 2)).transpose(2, 0, 1)
    return Thing(solid((low + high) / 2, np.abs(high - low).clip(1e-3) / 2))
