"""How numbers and times read on the page and in the report."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

NONE = "\N{EN DASH}"


def number(value: object, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent for everyday sizes."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return NONE if value is None else str(value)
    if abs(value) >= 10 ** (digits - 1) and math.isfinite(value):
        return f"{value:,.0f}".replace(",", "\N{NARROW NO-BREAK SPACE}" * (abs(value) >= 1e4))
    return f"{value + 0.0:.{digits}g}"


def percent(value: float | None) -> str:
    return NONE if value is None else f"{round(value, 1) + 0.0:.1f}\N{NO-BREAK SPACE}%"


class Scale(NamedTuple):
    """One unit and one count of decimals, for numbers that stand together."""

    unit: str
    size: float
    decimals: int

    def digits(self, value: float) -> str:
        text = f"{round(value / self.size, self.decimals) + 0.0:,.{self.decimals}f}"
        return text.replace(",", "\N{NARROW NO-BREAK SPACE}")


def scale(largest: float, measure: str) -> Scale:
    """`measure` is a field of `Spent`."""
    if measure == "cost":
        return Scale("", 1, 2 if abs(largest) < 1e4 else 0)
    units = [("kWh", 1, 0.1), ("Wh", 0.001, 0)]
    if measure.endswith("_s"):
        units = [("h", 3600, 5400), ("min", 60, 90), ("s", 1, 0)]
    unit, size, _ = next(each for each in units if abs(largest) >= each[2])
    return Scale(unit, size, sum(abs(largest) / size < bound for bound in (10, 1000)))


def duration(seconds: float) -> str:
    unit, size_s, _ = scale(seconds, "cutting_s")
    return f"{number(round(seconds / size_s, 1))}\N{NO-BREAK SPACE}{unit}"


def span(ends: tuple[float, float]) -> str:
    """An open side is infinite."""
    low, high = (number(end, 4) for end in ends)
    if math.isinf(ends[0]) or math.isinf(ends[1]):
        return f"≤ {high}" if math.isinf(ends[0]) else f"≥ {low}"
    return f"{low} to {high}"


def clock(ts: str) -> str:
    return ts[:19].replace("T", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (number, percent, duration, scale, span, clock)
}
