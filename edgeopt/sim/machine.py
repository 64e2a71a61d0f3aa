"""What every simulated machine has: two overrides with their faults, and a judge's tally."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

BREAKAGE_MIN = 15  # to clear the pieces and to set a new tool


@dataclass
class Tally:
    """Machine minutes, tool changes included, and what the programmed values would have taken."""

    minutes: float = 0.0
    programmed_minutes: float = 0.0
    limit_violations: int = 0
    applied: int = 0
    chatter_minutes: float = 0.0
    tools_broken: int = 0

    @property
    def time_saved_percent(self) -> float:
        return 100 * (1 - self.minutes / self.programmed_minutes) if self.minutes else 0.0

    def break_tool(self) -> None:
        self.tools_broken += 1
        self.minutes += BREAKAGE_MIN


class Machine:
    """Each physics builds on this. Pairs hold the spindle's value, and then the feed's.

    A write takes `lags_s` to land. From `locked_at_s` on, an override stays at 100 %.
    """

    def __init__(self) -> None:
        self.spindle_percent = self.feed_percent = 100.0
        self.lags_s, self.locked_at_s = [0.0, 0.0], [math.inf, math.inf]
        self._writes: list[deque[tuple[float, float]]] = [deque(), deque()]

    @property
    def tool(self) -> str:
        return "1"

    @property
    def state(self) -> str:
        raise NotImplementedError

    @property
    def overrides(self) -> tuple[float, float]:
        return self.spindle_percent, self.feed_percent

    def turn(self, spindle_percent: float | None, feed_percent: float | None, now_s: float) -> None:
        self.spindle_percent, self.feed_percent = (
            100.0 if now_s >= locked_at_s else percent
            for percent, locked_at_s in zip(
                self.land(spindle_percent, feed_percent, now_s), self.locked_at_s, strict=True
            )
        )

    def land(
        self, spindle_percent: float | None, feed_percent: float | None, now_s: float
    ) -> tuple[float, float]:
        """Writes each that is not None, and lands the writes that are due, whatever is locked."""
        shown = [*self.overrides]
        for knob, percent in enumerate((spindle_percent, feed_percent)):
            writes = self._writes[knob]
            if percent is not None:
                writes.append((now_s + self.lags_s[knob], percent))
            while writes and writes[0][0] <= now_s:
                shown[knob] = writes.popleft()[1]
        self.spindle_percent, self.feed_percent = shown
        return self.overrides

    def telemetry(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "tool": self.tool,
            "spindle_override_percent": self.spindle_percent,
            "feed_override_percent": self.feed_percent,
        }
