"""The controller of the mill that cuts our example pocket, and the judge of its cuts."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from edgeopt.sim.controller import BREAKAGE_MIN, Tally
from edgeopt.sim.failures import Resonance, shaking
from edgeopt.sim.mill import Mill
from edgeopt.sim.toolpath import Toolpath
from edgeopt.sim.workpiece import METALS, EndMill

PROGRAM, FORCE_LIMIT_N = "pocket.nc", 650
_STOCK_MM = -60, -40, -25, 60, 40, 0
_TOOLS = {1: EndMill(10, 3), 2: EndMill(6.8, 2)}
_SPINDLE = Resonance(900, 0.05, 48_000, 370)
_BREAKS_AT_N = 1900 * math.pi * 7.5**3 / 32 / 30  # the core's strength, at the holder
_TOLERANCE = 1.05  # covers the height map's grain and the meter's noise
_SERVO_S, _SPEED_LASTS_S = 0.05, 1.5


class PocketController:
    """It runs at the clock's own pace, as advice that looks ahead must land in time."""

    def __init__(self, text: str, seed: int, follows_advice: bool = False) -> None:
        path = Toolpath(text, _STOCK_MM, _TOOLS, METALS["aluminium"])
        self.mill, self.tally, self.note = Mill(path, PROGRAM, seed), Tally(), "no advice yet"
        self._programmed_s = path.length_mm / path.speeds_mm_s()
        self._follows_advice = follows_advice
        self._clock_s, self._valid_until = math.inf, 0.0
        self._resting: tuple[float, float] | None = None
        self._skipped = range(0)
        self._arrived: list[Mapping[str, Any]] = []

    def skip(self, lines: range) -> None:
        """Once, when the tool comes to the first of them."""
        self._skipped = lines

    @property
    def status(self) -> str:
        mill = self.mill
        return f"n {mill.n_rpm:4.0f}  f {mill.f_mm_min:4.0f}  line {mill.path.line[mill.step]:4}"

    def telemetry(self, epoch_s: float) -> dict[str, Any]:
        self.advance(0, epoch_s)
        return self.mill.telemetry() | {"ts": round(epoch_s, 3)}

    def receive(self, message: Mapping[str, Any]) -> bool:
        """It takes effect once the mill has caught up with the clock."""
        states = ("cutting", "rapid") if message.get("operation") else ("cutting",)
        is_for_now = message["tool"] == self._tool and self.mill.state in states
        if message["status"] == "hold" or not is_for_now:
            self.note, self._valid_until = f"hold: {message['reason'] or 'too late'}", 0.0
            self._resting = self._resting and (_resting_of(message) or self._resting)
            return False
        cut = message["engagement"] or {}
        self.note = f"{cut.get('source')}: ae {cut.get('ae_mm') or 0:.1f} mm ahead"
        if message["apply"] or self._follows_advice:
            self._arrived = [message]
            self.tally.applied += 1
        return bool(self._arrived)

    def advance(self, minutes: float, epoch_s: float) -> None:
        self._clock_s = min(self._clock_s, epoch_s)
        while (left_s := epoch_s - self._clock_s) > 1e-4:
            if self._resting and self._clock_s > self._valid_until:
                self.mill.feed_percent = self._resting[1]
                if self._clock_s > self._valid_until + _SPEED_LASTS_S * (
                    self.mill.spindle_percent > 100
                ):
                    self.mill.spindle_percent = self._resting[0]
            self._machine_for(min(left_s, _SERVO_S))
        while self._arrived:
            message = self._arrived.pop()
            self.mill.spindle_percent, self.mill.feed_percent = pair = _overrides_of(message)
            self._resting = _resting_of(message) or (min(pair[0], 100), min(pair[1], 100))
            self._valid_until = datetime.fromisoformat(message["valid_until"]).timestamp()

    @property
    def _tool(self) -> str:
        return str(self.mill.path.tool[self.mill.step])

    def _machine_for(self, seconds: float) -> None:
        mill, path, tally, tool = self.mill, self.mill.path, self.tally, self._tool
        steps, n_rpm = mill.advance(seconds), mill.n_rpm
        self._clock_s += seconds
        tally.minutes += float(mill.seconds[steps].sum()) / 60
        tally.programmed_minutes += float(self._programmed_s[steps].sum()) / 60
        if path.line[mill.step] in self._skipped:
            mill.step, self._skipped = int((path.line >= self._skipped.stop).argmax()), range(0)
        if self._tool != tool:
            self._resting, self._valid_until = (100.0, 100.0), 0.0
        if not (peak_n := float(mill.peak_force_n(steps).max(initial=0))):
            return
        teeth, diameter_mm = path.teeth[steps.start], path.diameter_mm[steps.start]
        edges = teeth * math.acos(1 - 2 * float(path.ae_mm[steps].max()) / diameter_mm) / math.tau
        stable_mm = _SPINDLE.stable_depth_mm(n_rpm * teeth / 60, edges)
        chatter = shaking(float(path.ap_mm[steps].max()) * mill.hardness, stable_mm)
        tally.limit_violations += peak_n > _TOLERANCE * FORCE_LIMIT_N
        tally.chatter_minutes += seconds / 60 * bool(chatter)
        if peak_n * (1 + chatter) > _BREAKS_AT_N:
            self.note, self._resting, self._valid_until = "the tool broke", (100.0, 100.0), 0.0
            tally.tools_broken += 1
            tally.minutes += BREAKAGE_MIN
            mill.load_part()


def _overrides_of(fields: Mapping[str, Any]) -> tuple[float, float]:
    return fields["spindle_override_percent"], fields["feed_override_percent"]


def _resting_of(message: Mapping[str, Any]) -> tuple[float, float] | None:
    return _overrides_of(message["fall_back"]) if message.get("fall_back") else None
