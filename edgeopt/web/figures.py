"""How numbers and times read on the page and in the report."""

import math
from collections.abc import Callable
from typing import Any

NONE = "\N{EN DASH}"

_TIME_UNITS = (("h", 3600, 5400), ("min", 60, 90), ("s", 1, 0))  # each with its size, and from when


def number(value: object, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent for everyday sizes."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return NONE if value is None else str(value)
    if abs(value) >= 10 ** (digits - 1) and math.isfinite(value):
        return f"{value:,.0f}".replace(",", "\N{NARROW NO-BREAK SPACE}" * (abs(value) >= 1e4))
    return f"{value + 0.0:.{digits}g}"


def percent(value: float | None) -> str:
    return NONE if value is None else f"{round(value, 1) + 0.0:.1f}\N{NO-BREAK SPACE}%"


def time_unit(seconds: float) -> tuple[str, int]:
    """The one that suits it, and its size in seconds."""
    return next(unit[:2] for unit in _TIME_UNITS if abs(seconds) >= unit[2])


def duration(seconds: float) -> str:
    unit, size_s = time_unit(seconds)
    return f"{number(round(seconds / size_s, 1))}\N{NO-BREAK SPACE}{unit}"


def stopwatch(seconds: float | None) -> str:
    """As a controller shows a cycle time: 4:07, or 1:04:07."""
    if seconds is None:
        return NONE
    minutes, second = divmod(round(abs(seconds)), 60)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{'-' * (round(seconds) < 0)}{hours}:{second:02}"


def amount(value: float, measure: str) -> str:
    """In a unit that suits this one figure. `measure` is a field of `Spent`."""
    if measure == "cost":
        return number(value) if abs(value) >= 1e4 else f"{round(value, 2) + 0.0:.2f}"
    if measure == "energy_kwh":
        unit, shown = ("kWh", value) if abs(value) >= 1 else ("Wh", round(1000 * value, 1))
        return f"{number(shown)}\N{NO-BREAK SPACE}{unit}"
    return duration(value)


def span(ends: tuple[float, float]) -> str:
    """An open side is infinite."""
    low, high = (number(end, 4) for end in ends)
    if math.isinf(ends[0]) or math.isinf(ends[1]):
        return f"≤ {high}" if math.isinf(ends[0]) else f"≥ {low}"
    return f"{low} to {high}"


def clock(ts: str) -> str:
    return ts[:19].replace("T", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (number, percent, duration, stopwatch, amount, span, clock)
}
