"""Counts each machine's time in each state, and the load of each part, as the readings come.

A state lasts until the next reading. If that comes after `stale_after_s`, the gap is not known.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Tally, minute_at

STORE_EVERY_S = 5.0
LOADS = ("power_kw", "spindle_load_percent", "load_percent", "torque_nm", "force_n")

# In `tables.STATE_TIMES`.
_PLACES = {"cutting": 0, "tapping": 0, "threading": 0, "rapid": 1, "idle": 2, "alarm": 3}
_SAME_MOMENT_S = 0.01


class TimeWatch:
    """A reading only adds to sums in memory, and so costs the database nothing."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[float, int | None]] = {}
        self._times_s = defaultdict[tuple[str, int], list[float]](lambda: [0.0] * 4)
        self._loads = defaultdict[tuple[str, float, str], list[float]](lambda: [0, 0.0, 0.0])
        self._store_at_s = -math.inf

    def see(
        self,
        state: MachineState,
        activity: str | None,
        values: Mapping[str, Any],
        at_s: float,
        now_s: float,
    ) -> None:
        """`at_s` is when the reading was taken. Both times are epoch seconds by our own clock."""
        name = state.machine.name
        since_s, place = self._last.get(name) or (at_s, None)
        if at_s < since_s - _SAME_MOMENT_S and since_s <= now_s:  # overtaken, and no clock was set
            return
        self._last[name] = at_s, _PLACES.get(activity or "")
        if place is not None and at_s - since_s <= state.machine.stale_after_s:
            while since_s < at_s:
                minute = int(since_s // 60)
                until_s = at_s if at_s < 60 * minute + 60 else 60 * minute + 60
                self._times_s[name, minute][place] += until_s - since_s
                since_s = until_s
        if activity == "cutting" and (run := state.runs.current):
            self._add_load(state, run.started_s, values)

    def to_store(self, steady_s: float = math.inf) -> list[Change]:
        """With no time, it gives all that is left."""
        if steady_s < self._store_at_s:
            return []
        self._store_at_s = steady_s + STORE_EVERY_S
        changes: list[Change] = [
            Tally(tables.state_times, (name, minutes, _start(minute, minutes)), times_s)
            for (name, minute), times_s in self._times_s.items()
            for minutes in (1, 60)
        ]
        for (name, started_s, load), sums in self._loads.items():
            changes.append(Tally(tables.run_loads, (name, timestamp(started_s), load), sums))
        self._times_s.clear()
        self._loads.clear()
        return changes

    def _add_load(self, state: MachineState, started_s: float, values: Mapping[str, Any]) -> None:
        for name in LOADS:
            if (value := values.get(name)) is not None:
                break
        else:
            recipe = state.machine.tools.get(state.tool or "")
            if not (recipe and recipe.adaptive):
                return
            value = values.get(name := recipe.adaptive.signal)
        if (type(value) is float or type(value) is int) and (load := abs(value)) < 1e30:
            sums = self._loads[state.machine.name, started_s, name]
            sums[0] += 1
            sums[1] += load
            if load > sums[2]:
                sums[2] = load


def _start(minute: int, minutes: int) -> str:
    return minute_at(60 * (minute - minute % minutes))
