"""How numbers and times read on the page and in the report."""

import math
from collections.abc import Callable
from typing import Any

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


def duration(seconds: float) -> str:
    for unit, size_s, from_s in (("h", 3600, 5400), ("min", 60, 90)):
        if abs(seconds) >= from_s:
            return f"{number(seconds / size_s)}\N{NO-BREAK SPACE}{unit}"
    return f"{number(round(seconds, 1))}\N{NO-BREAK SPACE}s"


def amount(value: float, measure: str) -> str:
    """One field of `Spent`."""
    if measure.endswith("_s"):
        return duration(value)
    if measure == "cost":
        return f"{round(value, 2) + 0.0:,.2f}".replace(",", "\N{NARROW NO-BREAK SPACE}")
    return f"{number(round(value, 4))}\N{NO-BREAK SPACE}kWh"


def span(ends: tuple[float, float]) -> str:
    """An open side is infinite."""
    low, high = (number(end, 4) for end in ends)
    if math.isinf(ends[0]) or math.isinf(ends[1]):
        return f"≤ {high}" if math.isinf(ends[0]) else f"≥ {low}"
    return f"{low} to {high}"


def clock(ts: str) -> str:
    return ts[:19].replace("T", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (number, percent, duration, amount, span, clock)
}
