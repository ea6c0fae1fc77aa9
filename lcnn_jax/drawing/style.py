"""What all pictures share."""

import matplotlib

# Names are the user's text, not formulas.
plain_text = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def part_colour(part: int) -> str:
    return COLOURS[part % len(COLOURS)]


def shortened(name: str, length: int = 40) -> str:
    """One line, cut in the middle, since long names often differ only at one end."""
    name = " ".join(name.encode(errors="replace").decode().split())  # It need not be Unicode.
    half = length // 2
    return name if len(name) <= length else f"{name[:half]}…{name[1 - half :]}"
