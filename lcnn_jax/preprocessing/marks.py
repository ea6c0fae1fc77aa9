"""The first column of a prepared clip. In a training window it says what is known of each step."""

from typing import Any

# Any prepared clip has these two. In a window, padding holds an end frame, and teaches rest.
PADDING, STEP = 0, 1
# Of a clip without times: the steps that move, as a guess at its activity.
MOVING = 2
# The rest come from annotations. `INSIDE` is the window's own activity, in any of its parts.
UNKNOWN, GAP, INSIDE = 3, 4, 5
# A named part of that activity, and another activity: add the index of the part, or of the class.
PART, NEIGHBOUR = 6, 512


def is_timed_activity(marks: Any) -> Any:
    return (marks >= INSIDE) & (marks < NEIGHBOUR)


def is_activity(marks: Any) -> Any:
    return (marks == MOVING) | is_timed_activity(marks)


def is_context(marks: Any) -> Any:
    """Where annotations say that the window's own activity is not."""
    return (marks > MOVING) & ~is_timed_activity(marks)
