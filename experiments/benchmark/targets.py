"""What the library is meant to achieve, and whether a measurement does."""

import operator
from typing import Literal, NamedTuple

_RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Target(NamedTuple):
    """A bound on a figure.

    Attributes:
        what: names the figure.
        relation: how the figure must stand to the bound.
        bound: the limit.
        unit: is written straight after a number.
        aim: a stricter limit that is hoped for.
        devices: where the bound holds. Elsewhere the figure is shown, but not judged.
    """

    what: str
    relation: Literal["at least", "at most", "under"]
    bound: float
    unit: str = "x"
    aim: float | None = None
    devices: tuple[str, ...] = ("cpu",)

    def __str__(self) -> str:
        aim = "" if self.aim is None else f", aim {self.aim:g}{self.unit}"
        return f"{self.relation} {self.bound:,g}{self.unit}{aim}"

    def verdict(self, measured: float, device: str) -> str:
        if device not in self.devices:
            return f"not set for a {device.upper()}"
        holds = _RELATIONS[self.relation]
        if not holds(measured, self.bound):
            return "missed"
        return "met" if self.aim is None or holds(measured, self.aim) else "met, but not the aim"


class Finding(NamedTuple):
    """A measurement of whole processes: its figures by name, and the value of each target."""

    title: str
    figures: dict[str, float]
    outcomes: dict[Target, float]
