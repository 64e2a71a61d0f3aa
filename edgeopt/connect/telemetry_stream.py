"""Reads one machine's telemetry without checking again what each message repeats.

A message mostly has the last one's fields and settings, with a new time, position and load. If
those are plain numbers in range, it is taken as it is. Any other gets the whole of `validate`.
"""

from datetime import UTC, datetime
from typing import Any

from edgeopt.connect.messages import (
    LARGEST,
    POSITION,
    Telemetry,
    Unread,
    signals_of,
    time_of,
    validate,
)
from edgeopt.cutting.shop import Machine

_MOVING = dict.fromkeys(POSITION, -LARGEST) | dict.fromkeys(("n_rpm", "f_mm_min", "f_mm_rev"), 0.0)
_SETTINGS = Telemetry.model_fields.keys() - {"ts", "line", *_MOVING}
_BLANK = dict.fromkeys(Telemetry.model_fields)
_LAST_EPOCH_S = 2e10  # a larger number counts milliseconds


class TelemetryStream:
    """`settings` has the checked settings and given values, in a new object when one changes."""

    def __init__(self, machine: Machine) -> None:
        self._signals = signals_of(machine)
        self._steady = _SETTINGS.union(*(recipe.accepted for recipe in machine.tools.values()))
        self._lowest = {name: 0.0 for name in self._signals if name not in _SETTINGS} | _MOVING
        self._names: tuple[str, ...] = ()
        self._sent: list[Any] = []
        self._ranges: list[tuple[str, float]] = []
        self.settings: dict[str, Any] = {}

    def values(self, fields: dict[str, Any], unread: Unread = None) -> dict[str, Any]:
        """Those of `Telemetry.values`."""
        if self._names and tuple(fields) == self._names:
            sent = list(map(fields.get, self.settings))  # in which true would pass for 1
            if sent == self._sent and bool not in map(type, sent) and (new := self._moved(fields)):
                return new
        values = validate(Telemetry, fields, self._signals, unread).values()
        self._names = () if values["new_edge"] else tuple(fields)
        self.settings = {name: values[name] for name in fields if name in self._steady}
        self._sent = list(map(fields.get, self.settings))
        self._ranges = [(name, self._lowest[name]) for name in fields if name in self._lowest]
        return values

    def _moved(self, fields: dict[str, Any]) -> dict[str, Any] | None:
        values = {**_BLANK, **fields, **self.settings}
        for name, lowest in self._ranges:
            kind = type(value := values[name])
            if not ((kind is float or kind is int) and lowest <= value <= LARGEST):
                return None
            if kind is int and name in _MOVING:
                values[name] = float(value)
        line, ts = values["line"], values["ts"]
        if not (line is None or (type(line) is int and 0 <= line <= LARGEST)):
            return None
        if type(ts) is float and 0 <= ts < _LAST_EPOCH_S:
            values["ts"] = datetime.fromtimestamp(ts, UTC)
        elif ts is not None:
            values["ts"] = time_of(ts)
            return values["ts"] and values
        return values
