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
        self._spans: dict[tuple[str, int], _Span] = {}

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
        changes = list[Change]()
        for minutes in (1, 60):
            start = minute if minutes == 1 else f"{minute[:13]}:00"
            span = self._spans.get((name, minutes))
            if span is None or span.minute != start:
                span = self._spans[name, minutes] = _Span(start)
            if not span.is_widened(numbers):
                break
            changes.append(Peaks((name, minutes, start), (*span.lows, *span.highs)))
        return changes
