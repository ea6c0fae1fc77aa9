"""How many segmentations some limits allow, and limits that allow few enough."""

import math

import numpy as np

_MOST_IN_A_WIDE_SET = 4000


def count_segmentations(intervals: int, parts: int, shortest: int, longest: int) -> int:
    """How many segmentations there are, found without listing them."""
    ways_to_anchor = [1] + [0] * intervals
    for _ in range(parts - 1):
        ways_to_anchor = [
            sum(ways_to_anchor[max(0, end - longest) : max(0, end - shortest + 1)])
            for end in range(intervals + 1)
        ]
    return sum(ways_to_anchor[: max(0, intervals - shortest + 1)])


def wide_limits(intervals: int, parts: int) -> tuple[int, int]:
    """Lengths from 0.4 to 1.9 of an equal part's, narrowed until there are few enough ways."""
    equal = intervals / parts
    for width in np.linspace(1, 0, 21):
        shortest = min(max(1, round(equal * (1 - 0.6 * width))), math.floor(equal))
        longest = max(round(equal * (1 + 0.9 * width)), math.ceil(equal))
        if count_segmentations(intervals, parts, shortest, longest) <= _MOST_IN_A_WIDE_SET:
            break
    return shortest, longest
