"""People of random build and posture, made of ellipsoids. They stand at the origin, facing +z."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.pose_training.solids import Solids, X, Y, Z, limb, moved, solid, turn, unit

SOLIDS_OF_A_BODY = 28
_AT_ONCE = 256


class Body(NamedTuple):
    posture: str
    height: float
    joints: np.ndarray
    solids: Solids


# A posture's share, and then its ranges in degrees: of the whole body's tilt, the torso's lean, the
# thighs' lift, the difference between them, the knees' bend, and the legs' spread.
_POSTURES = {
    "standing": (36, (0, 4), (-6, 14), (-4, 8), (0, 7), (0, 12), (-1, 9)),
    "walking": (12, (0, 6), (-3, 18), (0, 18), (5, 30), (0, 65), (-2, 7)),
    "bending": (9, (0, 6), (15, 110), (-10, 35), (0, 22), (0, 50), (-1, 12)),
    "squatting": (7, (0, 6), (0, 65), (20, 120), (0, 12), (30, 155), (2, 28)),
    "lunging": (6, (0, 10), (-12, 40), (10, 50), (15, 55), (0, 105), (0, 30)),
    "sitting": (11, (0, 4), (-28, 45), (70, 100), (0, 10), (55, 115), (-3, 22)),
    "kneeling": (5, (0, 8), (0, 105), (-10, 65), (0, 20), (90, 155), (0, 15)),
    "on the floor": (3, (0, 15), (-50, 40), (85, 135), (0, 12), (0, 115), (0, 30)),
    "lying": (15, (84, 94), (-8, 30), (-3, 65), (0, 18), (0, 90), (-2, 16)),
    "falling": (2, (15, 75), (-10, 50), (0, 60), (0, 30), (0, 90), (0, 18)),
}
_UPPER_ARM, _FOREARM, _THIGH, _SHIN = 0.17, 0.148, 0.24, 0.24  # of the standing height


def bodies(random: np.random.Generator) -> Iterator[Body]:
    while True:
        yield from _Batch(random).bodies()


class _Batch:
    """Many at once, in standing heights until the end. The first solid is the hair."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        shares = np.array([each[0] for each in _POSTURES.values()])
        self.postures = random.choice(list(_POSTURES), _AT_ONCE, p=shares / shares.sum())
        self.ranges = np.array([_POSTURES[name][1:] for name in self.postures], float)
        self.girth = np.exp(self.normal(0.14) + 0.12).clip(0.85, 1.6)

    def bodies(self) -> Iterator[Body]:
        tilt, lean, *_ = self.random.uniform(*self.ranges.T)
        heading = self.uniform(0, 360)
        whole = turn(Y, heading) @ turn(X, tilt) @ turn(Y, -heading)
        is_upright = self.postures == "standing"
        bend = turn(X, lean / 2) @ turn(Z, self.normal(np.where(is_upright, 2.5, 5)))
        twist = turn(Y, self.normal(7))
        hips = turn(X, 0.5 * lean)
        belly = turn(X, 0.3 * lean) @ bend @ twist
        chest = bend @ bend @ twist @ twist
        waist = belly @ Y * self.about(0.14)
        neck = waist + chest @ Y * self.about(0.165)

        head, solids = self.head(neck, chest)
        solids += self.torso(hips, belly, chest, waist, neck)
        joints, targets = [head, neck], self.wrist_targets(chest)
        for side, target, leg in zip((1, -1), targets, self.leg_angles(), strict=True):
            for own_joints, own_solids in (
                self.arm(side, neck, chest, target),
                self.leg(side, *leg),
            ):
                joints += own_joints
                solids += own_solids
        solids += self.extras(joints)

        points = np.stack(joints, axis=1) @ whole.mT
        shapes = whole[:, None] @ np.stack(solids, axis=1)
        # A lying body rests on its torso, and any limb below that is lost in the floor.
        lowest = np.where(self.postures == "lying", -0.075, points[..., 1].min(axis=1) - 0.04)
        points[..., 1] = np.maximum(points[..., 1] - lowest[:, None], 0.02)
        shapes = moved(shapes, -lowest[:, None, None] * Y)
        shapes[..., 1, 3] = shapes[..., 1, 3].clip(0.015)
        heights = np.where(self.chance(0.08), self.uniform(1.1, 1.5), self.uniform(1.5, 1.95))
        for posture, height, *own in zip(self.postures, heights, points, shapes, strict=True):
            yield Body(posture, height, height * own[0], height * own[1])

    def head(self, neck: np.ndarray, chest: np.ndarray) -> tuple[np.ndarray, list[Solids]]:
        axes = chest @ turn(X, 8 + self.normal(14)) @ turn(Z, self.normal(6))
        head, axes = neck + axes @ Y * self.about(0.1), axes @ turn(Y, self.normal(20))
        size = self.about(1, 0.07)
        length = np.where(self.chance(0.25), self.uniform(0.06, 0.11), 0.045)[:, None]
        hair = head + axes @ Y * (0.065 - length) - axes @ Z * 0.018
        return head, [
            solid(hair, size * (0.053, 0, 0.05) + length * Y, axes),
            solid(head, size * self.radii(0.047, 0.068, 0.058), axes),
            limb(neck, head, 0.033 * self.girth),
        ]

    def torso(self, *frames: np.ndarray) -> list[Solids]:
        hips, belly, chest, waist, neck = frames
        girth = self.girth[:, None] ** np.array([0.7, 0, 1])
        bust = neck - chest @ Y * 0.1 + chest @ Z * self.uniform(0, 0.04)[:, None]
        return [
            solid(0 * waist, girth * self.radii(0.098, 0.085, 0.068), hips),
            solid(0.85 * waist + belly @ Z * 0.008, girth * self.radii(0.09, 0.16, 0.064), belly),
            solid(neck - chest @ Y * 0.11, girth * self.radii(0.098, 0.125, 0.064), chest),
            solid(neck - chest @ Y * 0.035, self.radii(0.118, 0.045, 0.045), chest),
            solid(bust, self.radii(0.08, 0.05, 0.05), chest),
        ]

    def wrist_targets(self, chest: np.ndarray) -> list[np.ndarray]:
        """From each shoulder, in the chest's axes, as if both were the left, in arm's lengths."""

        def one() -> np.ndarray:
            def box(low: tuple[float, ...], high: tuple[float, ...]) -> np.ndarray:
                return self.random.uniform(low, high, (_AT_ONCE, 3))

            hanging = unit(box((0.02, -1, -0.12), (0.25, -1, 0.3))[:, None] @ chest)[:, 0]
            anywhere = unit(self.random.normal((0.3, 0, 0.55), 0.7, (_AT_ONCE, 3)))
            anywhere[:, 2] = np.where(anywhere[:, 0] < 0, np.abs(anywhere[:, 2]), anywhere[:, 2])
            choices = [
                hanging * self.uniform(0.9, 1)[:, None],
                anywhere * self.uniform(0.55, 1.1)[:, None],
                box((-0.7, -0.65, 0.27), (0.25, 0.1, 0.75)),  # before the chest
                box((-0.3, 0.05, 0), (0.5, 0.75, 0.55)),  # by the head
                box((-0.35, -0.85, 0.1), (0.4, -0.55, 0.55)),  # by the hips
            ]
            chosen = self.random.choice(5, _AT_ONCE, p=(0.33, 0.32, 0.17, 0.1, 0.08))
            return np.stack(choices)[chosen, np.arange(_AT_ONCE)]

        left, right = one(), one()
        alike = left + self.random.normal(0, 0.06, left.shape)
        return [left, np.where(self.chance(0.3)[:, None], alike, right)]

    def arm(
        self, side: int, neck: np.ndarray, chest: np.ndarray, target: np.ndarray
    ) -> tuple[list[np.ndarray], list[Solids]]:
        upper, lower = self.about(_UPPER_ARM), self.about(_FOREARM)
        reach = np.linalg.norm(target, axis=1, keepdims=True).clip(0.3, 0.998) * (upper + lower)
        along = unit(target)
        pole = self.random.normal((0.6, -0.7, -0.4), 0.3, target.shape)
        pole = unit(pole - along * np.vecdot(pole, along)[:, None])
        ahead = (upper**2 - lower**2 + reach**2) / (2 * reach)
        elbow = ahead * along + np.sqrt((upper**2 - ahead**2).clip(0)) * pole
        wrist = reach * along
        pointing = unit(unit(wrist - elbow) + self.random.normal(0, 0.25, target.shape))
        shrug = 0.025 * along.clip(0) * (0, 1, 1)
        shoulder = self.radii(0.102, -0.03, 0) * self.girth[:, None] ** 0.4 + shrug
        joints = [
            neck + (chest @ ((shoulder + each) * (side, 1, 1))[..., None])[..., 0]
            for each in (0, elbow, wrist, wrist + 0.045 * pointing)
        ]
        sleeve = self.girth * self.about(1, 0.1)[:, 0]
        fingers = joints[2] + (joints[3] - joints[2]) * self.uniform(1.2, 2)[:, None]
        return joints, [
            solid(joints[0], sleeve[:, None] * self.radii(0.033, 0.033, 0.033)),
            limb(joints[0], joints[1], 0.03 * sleeve),
            limb(0.85 * joints[1] + 0.15 * joints[0], joints[2], 0.025 * sleeve),
            limb(joints[2], fingers, self.uniform(0.017, 0.029)),
        ]

    def leg_angles(self) -> list[tuple[np.ndarray, ...]]:
        """The knees bend with the thighs, unless the legs stride."""
        low, high = self.ranges[:, 2:].T
        depth, stride = self.uniform(0, 1), self.random.uniform(low[1], high[1])
        depth = np.where(self.postures == "lying", depth**2, depth)
        stride *= self.random.choice((-1, 1), _AT_ONCE)
        is_free = np.isin(self.postures, ("walking", "lunging", "sitting", "kneeling"))
        return [
            (
                low[0] + depth * (high[0] - low[0]) + side * stride,
                low[2] + np.where(is_free, self.uniform(0, 1), depth) * (high[2] - low[2]),
                self.random.uniform(low[3], high[3]),
            )
            for side in (1, -1)
        ]

    def leg(
        self, side: int, lift: np.ndarray, bend: np.ndarray, spread: np.ndarray
    ) -> tuple[list[np.ndarray], list[Solids]]:
        thigh = turn(Y, side * spread * lift / 90) @ turn(Z, side * spread) @ turn(X, -lift)
        shin = thigh @ turn(X, bend)
        hip = side * X * self.about(0.052)
        knee = hip - thigh @ Y * self.about(_THIGH)
        ankle = knee - shin @ Y * self.about(_SHIN)
        foot = shin @ turn(Y, side * self.uniform(0, 25)) @ turn(X, self.uniform(-15, 30))
        trousers = self.girth**0.7 * self.about(1.03, 0.09)[:, 0]
        return [hip, knee, ankle], [
            limb(hip, knee, 0.05 * trousers),
            solid(knee, trousers[:, None] * self.radii(0.036, 0.045, 0.036), shin),
            limb(knee, ankle, 0.036 * trousers),
            solid(ankle + foot @ (0, -0.02, 0.035), self.radii(0.03, 0.027, 0.078), foot),
        ]

    def extras(self, joints: list[np.ndarray]) -> list[Solids]:
        """A skirt or a long coat, a backpack, and something in each hand. Absent ones are tiny."""

        def size(share: float, low: float, high: float) -> np.ndarray:
            return np.where(self.chance(share), self.uniform(low, high), 1e-3)

        neck, knees = joints[1], (joints[7] + joints[14]) / 2
        behind = unit(np.cross(neck, joints[2] - joints[9])) * 0.07
        return [
            limb(0.2 * neck, knees * self.uniform(0.4, 1.3)[:, None], size(0.13, 0.085, 0.125)),
            limb(0.35 * neck + behind, 0.85 * neck + behind, size(0.05, 0.05, 0.08)),
            *(
                solid(joints[at], size(0.05, 0.03, 0.08)[:, None] * self.radii(1, 1, 1))
                for at in (5, 12)
            ),
        ]

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.random.uniform(low, high, _AT_ONCE)

    def normal(self, deviation: np.ndarray | float) -> np.ndarray:
        return self.random.normal(0, deviation, _AT_ONCE)

    def chance(self, share: float) -> np.ndarray:
        return self.uniform(0, 1) < share

    def about(self, length: float, deviation: float = 0.04) -> np.ndarray:
        return length * np.exp(self.normal(deviation))[:, None]

    def radii(self, *usual: float) -> np.ndarray:
        return np.array(usual) * np.exp(self.random.normal(0, 0.06, (_AT_ONCE, 3)))
