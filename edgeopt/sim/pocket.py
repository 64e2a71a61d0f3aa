"""The mill that cuts our example pocket, and the judge of its cuts."""

import math
from collections.abc import Mapping
from typing import Any

from edgeopt.sim.failures import Resonance, shaking
from edgeopt.sim.machine import Tally
from edgeopt.sim.mill import Mill
from edgeopt.sim.toolpath import Toolpath
from edgeopt.sim.workpiece import METALS, EndMill

PROGRAM, FORCE_LIMIT_N = "pocket.nc", 650
_STOCK_MM = -60, -40, -25, 60, 40, 0
_TOOLS = {1: EndMill(10, 3), 2: EndMill(6.8, 2)}
_SPINDLE = Resonance(900, 0.05, 48_000, 370)
_BREAKS_AT_N = 1900 * math.pi * 7.5**3 / 32 / 30  # the core's strength, at the holder
_TOLERANCE = 1.05  # covers the height map's grain and the meter's noise


class PocketMill(Mill):
    is_real_time = True  # as advice that looks ahead must land in time

    def __init__(self, text: str, seed: int, hardness: float = 1.0) -> None:
        path = Toolpath(text, _STOCK_MM, _TOOLS, METALS["aluminium"])
        super().__init__(path, PROGRAM, seed, hardness)
        self.tally, self._programmed_s = Tally(), path.length_mm / path.speeds_mm_s()
        self._skipped = range(0)

    def skip(self, lines: range) -> None:
        """The tool jumps over these lines once, when it comes to the first of them."""
        self._skipped = lines

    @property
    def status(self) -> str:
        return f"n {self.n_rpm:4.0f}  f {self.f_mm_min:4.0f}  line {self.path.line[self.step]:4}"

    def is_ready_for(self, advice: Mapping[str, Any]) -> bool:
        states = ("cutting", "rapid") if advice.get("operation") else ("cutting",)
        return advice["tool"] == self.tool and self.state in states

    def run(self, minutes: float) -> bool:
        """Returns whether it has another tool now."""
        path, tally, tool = self.path, self.tally, self.tool
        steps, n_rpm = self.advance(60 * minutes), self.n_rpm
        tally.minutes += float(self.seconds[steps].sum()) / 60
        tally.programmed_minutes += float(self._programmed_s[steps].sum()) / 60
        if path.line[self.step] in self._skipped:
            self.step, self._skipped = int((path.line >= self._skipped.stop).argmax()), range(0)
        if not (peak_n := float(self.peak_force_n(steps).max(initial=0))):
            return self.tool != tool
        teeth, diameter_mm = path.teeth[steps.start], path.diameter_mm[steps.start]
        edges = teeth * math.acos(1 - 2 * float(path.ae_mm[steps].max()) / diameter_mm) / math.tau
        stable_mm = _SPINDLE.stable_depth_mm(n_rpm * teeth / 60, edges)
        chatter = shaking(float(path.ap_mm[steps].max()) * self.hardness, stable_mm)
        tally.limit_violations += peak_n > _TOLERANCE * FORCE_LIMIT_N
        tally.chatter_minutes += minutes * bool(chatter)
        if is_broken := peak_n * (1 + chatter) > _BREAKS_AT_N:
            tally.break_tool()
            self.load_part()
        return is_broken or self.tool != tool
