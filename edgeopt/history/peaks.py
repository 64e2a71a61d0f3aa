"""Keeps the least and the most that a machine reported in each minute and hour of cutting."""

import math
from collections.abc import Mapping
from typing import Any

from edgeopt.cutting.shop import Machine
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Peaks

_IN_PAYLOAD = tables.CURVES[2:-1]
_COUNT = len(tables.CURVES)


class _Span:
    __slots__ = ("highs", "lows", "minute")

    def __init__(self, minute: str) -> None:
        self.minute, self.lows, self.highs = minute, [math.inf] * _COUNT, [-math.inf] * _COUNT

    def is_widened(self, values: tuple[Any, ...]) -> bool:
        is_new = False
        for place, value in enumerate(values):
            if value is None or (type(value) is not float and type(value) is not int):
                continue
            if value > self.highs[place] and value < 1e30:
                self.highs[place], is_new = value, True
            if value < self.lows[place] and value > -1e30:
                self.lows[place], is_new = value, True
        return is_new


class PeakWatch:
    """Most readings set no new peak, and so cost the database nothing."""

    def __init__(self) -> None:
        self._minutes: dict[str, _Span] = {}
        self._hours: dict[str, _Span] = {}

    def see(
        self,
        machine: Machine,
        key: tuple[str, str, str],
        values: Mapping[str, Any],
        f_mm_min: float | None,
    ) -> list[Change]:
        """A reading in a cut. `key` has its minute, machine and tool."""
        minute, name, tool = key
        recipe, get = machine.tools.get(tool), values.get
        signal = get(recipe.adaptive.signal) if recipe and recipe.adaptive else None
        numbers = (get("n_rpm"), f_mm_min, *map(get, _IN_PAYLOAD), signal)
        span = self._minutes.get(name)
        if span is None or span.minute != minute:
            span = self._minutes[name] = _Span(minute)
        if not span.is_widened(numbers):
            return []
        changes: list[Change] = [Peaks((name, 1, minute), (*span.lows, *span.highs))]
        span, hour = self._hours.get(name), f"{minute[:13]}:00"
        if span is None or span.minute != hour:
            span = self._hours[name] = _Span(hour)
        if span.is_widened(numbers):
            changes.append(Peaks((name, 60, hour), (*span.lows, *span.highs)))
        return changes
