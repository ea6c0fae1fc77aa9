"""Rooms with up to two people in them, seen from anywhere that a camera might stand."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from experiments.pose_training import furniture
from experiments.pose_training.bodies import SOLIDS_OF_A_BODY, Body, bodies
from experiments.pose_training.furniture import Thing
from experiments.pose_training.solids import Camera, Solids, X, Y, Z, solid, turn
from lcnn_jax.encoders.pose.skeleton import JOINTS, TORSO

PEOPLE = 2
_ELLIPSOIDS, _BOXES = PEOPLE * SOLIDS_OF_A_BODY + 14, 54
_OUT_OF_SIGHT = solid(np.array([0, 0, -100.0]), np.ones(3))


class Scene(NamedTuple):
    """In the camera's axes. The people's ellipsoids come first.

    Attributes:
        joints: `[people, joints, 3]` pixels and depth.
        heights: each person's standing height in pixels.
        has_background: False where a sensor's software has kept only the people.
    """

    ellipsoids: Solids
    boxes: Solids
    focal_length: float
    joints: np.ndarray
    heights: np.ndarray
    has_background: bool


def scenes(random: Generator) -> Iterator[Scene]:
    people = bodies(random)
    while True:
        yield _hand_alone(random) if random.random() < 0.03 else _room(random, people)


def _room(random: Generator, people: Iterator[Body]) -> Scene:
    has_background = random.random() < 0.72
    distance = random.uniform(*((0.9, 2) if random.random() < 0.17 else (2, 4.2)))
    distance += random.uniform(0, 2.5) * (random.random() < 0.15)
    count = random.choice(3, p=(0.06, 0.66, 0.28))
    beside = turn(Y, random.uniform(-125, 125)) @ -Z * random.uniform(0.5, 2.2)
    placed = [_person(random, next(people), place) for place in (0 * X, beside)[: max(count, 1)]]
    camera = _camera(random, placed[0][0], distance)

    things = [support for _, support in placed if has_background or random.random() < 0.3]
    if has_background:
        things = _surroundings(random, camera, placed[0][0]) + things
        things.sort(key=lambda thing: thing is not placed[0][1])
    else:
        things += [_anywhere(random, 1.5, 1, 1) for _ in range(random.poisson(0.3))]
    return _scene(camera, [body for body, _ in placed[:count]], things, has_background)


def _person(random: Generator, body: Body, place: np.ndarray) -> tuple[Body, Thing]:
    """Turned and placed, with whatever they sit or lie on."""
    faces_the_camera = body.posture != "lying" and random.random() < 0.6
    heading = random.normal(0, 25) if faces_the_camera else random.uniform(0, 360)
    support, lift = Thing(), 0.0
    if body.posture == "sitting":
        seat = furniture.chair if random.random() < 0.65 else furniture.sofa
        support = seat(random, max(body.joints[JOINTS.index("left hip"), 1] - 0.1, 0.2))
    elif body.posture in ("lying", "on the floor") and random.random() < 0.35:
        lift, (x, _, z) = random.uniform(0.3, 0.65), body.joints[0]
        support = furniture.bed(random, lift + 0.03).placed(np.degrees(np.arctan2(-x, -z)), 0 * X)
    solids = Thing(body.solids).placed(heading, place + lift * Y).boxes
    joints = body.joints @ turn(Y, heading).T + place + lift * Y
    return body._replace(joints=joints, solids=solids), support.placed(heading, place)


def _camera(random: Generator, body: Body, distance: float) -> Camera:
    height = random.uniform(*((1.8, 2.9) if random.random() < 0.2 else (0.5, 1.8)))
    focal_length = random.uniform(105, 175)
    # From close by, a camera is aimed at the upper body.
    target = body.joints[TORSO].mean(axis=0) if distance > 2 else body.joints[1] - 0.15 * Y
    position = np.array([0, height, distance])
    right, up, ahead = (target - position) * (1, 1, -1)
    off_centre = random.normal(0, (32, 16)) / focal_length
    yaw = np.degrees(np.arctan2(right, ahead) + off_centre[0])
    pitch = np.degrees(np.arctan2(up, ahead) + off_centre[1])
    if random.random() < 0.25 and pitch > -32:  # level, even if that cuts someone on the floor off
        pitch = max(pitch, random.normal(-3, 4) - 0.6 * max(0, -pitch - 15))
    roll = random.normal(0, 12 if random.random() < 0.08 else 2)
    axes = turn(Y, -yaw) @ turn(X, pitch) @ turn(Z, roll)
    return Camera(position, (axes * (1, -1, -1)).T, focal_length)


def _surroundings(random: Generator, camera: Camera, body: Body) -> list[Thing]:
    heading = random.normal(0, 5) if random.random() < 0.5 else random.uniform(-50, 50)
    inside = np.vstack([body.joints, camera.position]) @ turn(Y, heading)
    gaps = 0.17 + random.exponential((1.3, 1.3, 1.3))
    left, right, back = gaps + (inside[:, [0, 0, 2]] * (-1, 1, -1)).max(axis=0)
    things = [furniture.walls(random, left, right, back)]
    for _ in range(random.integers(0, 12)):
        things.append(_anywhere(random, min(max(left, right), 3), back, camera.position[2] - 0.8))
    if random.random() < 0.12:
        things.insert(1, furniture.table(random).placed(0, random.uniform(0.6, 1) * Z))
    return [each.placed(heading, 0 * X) for each in things]


def _anywhere(random: Generator, wide: float, back: float, front: float) -> Thing:
    """Often against the back wall, and never where the first person is."""
    z = -back + 0.3 if random.random() < 0.4 else random.uniform(-back, front)
    place = np.array([random.uniform(-wide, wide), 0, z])
    if np.linalg.norm(place) < 0.9:
        place[0] += np.copysign(0.9, place[0])
    heading = 90.0 * random.integers(4) if random.random() < 0.6 else random.uniform(0, 360)
    return furniture.THINGS[random.integers(len(furniture.THINGS))](random).placed(heading, place)


def _hand_alone(random: Generator) -> Scene:
    position = np.append(random.normal(0, 0.02, 2), random.uniform(0.3, 0.7))
    camera = Camera(position, np.diag([1.0, -1, -1]), position[2] * random.uniform(250, 800))
    return _scene(camera, [], [furniture.hand(random)], has_background=False)


def _scene(camera: Camera, people: list[Body], things: list[Thing], has_background: bool) -> Scene:
    def filled(solids: list[Solids], count: int) -> Solids:
        seen = [camera.view(each) for each in solids]
        return np.concatenate([*seen, np.tile(_OUT_OF_SIGHT, (count, 1, 1))])[:count]

    of_people = filled([each.solids for each in people], PEOPLE * SOLIDS_OF_A_BODY)
    others = filled([each.ellipsoids for each in things], _ELLIPSOIDS - len(of_people))
    joints, heights = np.ones((PEOPLE, len(JOINTS), 3)), np.ones(PEOPLE)
    for index, body in enumerate(people):
        joints[index] = camera.project(body.joints)
        heights[index] = body.height * camera.focal_length / joints[index, TORSO, 2].mean()
    boxes = filled([each.boxes for each in things], _BOXES)
    ellipsoids = np.concatenate([of_people, others])
    return Scene(ellipsoids, boxes, camera.focal_length, joints, heights, has_background)
