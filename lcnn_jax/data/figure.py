"""Draws a moving stick figure in a room, in colour and in depth."""

import numpy as np

_HEIGHT, _WIDTH = 72, 96
_REST = {"left_arm": 0.25, "right_arm": 0.25, "leg": 0.15, "crouch": 0.0, "reach": 0.0}
# The middle and amplitude of each joint's swing; angles are radians from straight down.
MOVEMENTS: dict[str, dict[str, tuple[float, float]]] = {
    "wave": {"right_arm": (2.5, 0.35)},
    "flap": {"left_arm": (1.5, 0.4), "right_arm": (1.5, 0.4)},
    "squat": {"crouch": (0.6, 0.3)},
    "kick": {"leg": (1.0, 0.35)},
    "point": {"left_arm": (2.0, 0.15)},
    "push": {"reach": (0.7, 0.3)},
}


def draw_figure(
    movement_of_frame: np.ndarray, subject: np.random.Generator, take: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Colour and depth frames. `subject` decides looks and size, and `take` everything else."""
    size = subject.uniform(0.85, 1.05) * _HEIGHT
    shirt, trousers, skin = subject.uniform((20, 20, 20), (140, 140, 140), (3, 3)) + np.array(
        [[60], [0], [90]]
    )
    distance = take.uniform(2200, 2800)
    pose = _poses(movement_of_frame, take)

    def limb(start: np.ndarray, angle: np.ndarray, length: float | np.ndarray) -> np.ndarray:
        return start + length * size * (np.sin(angle) + 1j * np.cos(angle))

    # Points are complex numbers: x + iy.
    floor = _WIDTH * take.uniform(0.44, 0.56) + 0.95j * _HEIGHT
    leg_length = 0.36 * (1 - 0.55 * pose["crouch"])
    stance = _REST["leg"] + 0.5 * pose["crouch"]
    hip = floor - 1j * size * leg_length * np.cos(stance)
    neck = hip - 0.27j * size
    head = neck - 0.1j * size
    arm_length, hand = 0.3 * (1 - 0.5 * pose["reach"]), 500 * pose["reach"] + 60
    limbs = [
        (hip, limb(hip, -stance, leg_length), 0.035, 0, trousers),
        (hip, limb(hip, stance + pose["leg"] - _REST["leg"], leg_length), 0.035, 0, trousers),
        (hip, neck, 0.06, 40, shirt),
        (head, head + 0.1j, 0.06, 40, skin),
        (neck, limb(neck, -pose["left_arm"], arm_length), 0.028, hand, skin),
        (neck, limb(neck, pose["right_arm"], arm_length), 0.028, hand, skin),
    ]

    shape = (len(movement_of_frame), _HEIGHT, _WIDTH)
    rows = np.arange(_HEIGHT, dtype=np.float32)[:, None]
    pixels = (np.arange(_WIDTH) + 1j * rows).astype(np.complex64)
    rgb = np.empty((*shape, 3), np.float32)
    rgb[:] = take.uniform(195, 240, 3) - 35 * (rows[..., None] > 0.8 * _HEIGHT)
    depth = np.full(shape, distance + take.uniform(1000, 1600), np.float32)
    for start, end, radius, nearer, colour in limbs:
        start, end = (point.astype(np.complex64)[:, None, None] for point in (start, end))
        local = (pixels - start) / (end - start)
        inside = np.abs(local - local.real.clip(0, 1)) * np.abs(end - start) < radius * size
        rgb[inside] = colour
        depth = np.where(inside, (distance - np.reshape(nearer, (-1, 1, 1))).astype("f4"), depth)

    rgb += take.integers(-4, 5, rgb.shape, np.int8)
    depth += take.integers(-10, 11, shape, np.int8)
    depth[take.random(shape, np.float32) < 0.01] = 0
    return rgb.clip(0, 255).astype(np.uint8), depth.astype(np.uint16)


def _poses(movement_of_frame: np.ndarray, take: np.random.Generator) -> dict[str, np.ndarray]:
    frames = np.arange(len(movement_of_frame))
    swing = np.sin(2 * np.pi * (frames / take.uniform(7, 11) + take.random()))
    pose = {joint: np.full(len(frames), rest) for joint, rest in _REST.items()}
    for movement, joints in MOVEMENTS.items():
        during = movement_of_frame == movement
        for joint, (middle, amplitude) in joints.items():
            pose[joint][during] = middle + amplitude * swing[during]
    return pose
