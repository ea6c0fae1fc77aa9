"""The joints that the `pose` encoder gives. Left and right are the person's own."""

_OF_A_SIDE = ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle")
JOINTS = ("head", "neck", *(f"{side} {name}" for side in ("left", "right") for name in _OF_A_SIDE))

MIRRORED = [0, 1, *range(9, 16), *range(2, 9)]
TORSO = [index for index, name in enumerate(JOINTS) if name.endswith(("shoulder", "hip"))]

_LIMBS = [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 6)]
BONES = [(0, 1), (1, 2), (1, 9), (6, 13), *((a + at, b + at) for at in (2, 9) for a, b in _LIMBS)]
