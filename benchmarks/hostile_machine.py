"""A simulated mill that does its worst, and the judge of its true cut.

It shares no code with the optimiser, and its constants differ from the model's.
"""

import math
import random
from typing import NamedTuple

from edgeopt.sim.machine import Machine

DIAMETER_MM, TEETH = 12.0, 4
TOLERANCE = 1.05  # covers the sensor's noise and the model's error


class Block(NamedTuple):
    """A stretch of the program. `told_*` is what the telemetry claims."""

    until_s: float
    is_cutting: bool
    f_mm_min: float
    ap_mm: float
    told_ap_mm: float
    told_speed: float
    told_feed: float


class HostileMachine(Machine):
    """`dice` has drawn it, and goes on to draw its noise."""

    def __init__(self, dice: random.Random, duration_s: float) -> None:
        super().__init__()
        self._dice = dice
        self.n_rpm, self.per_rev = dice.uniform(3000, 5000), dice.random() < 0.3
        self.f_mm_min = self.n_rpm * TEETH * dice.uniform(0.04, 0.07)
        self.ap_mm, self.senses_power = dice.uniform(1.5, 3), dice.random() < 0.75
        self._hardness = dice.uniform(0.9, 1.3) if self.senses_power else dice.uniform(0.9, 1)
        self._tells_programmed = dice.random() < 0.7
        self._blocks = self._program(duration_s)
        self.block = self._blocks[0]
        self.lags_s = [dice.choice((0, 0, 0.1, 0.4)) for _ in range(2)]
        if dice.random() < 0.3:
            self.locked_at_s[dice.randrange(2)] = dice.choice((0, dice.uniform(0, duration_s)))
        self.limits: dict[str, float] = {}
        self.cut_mm = self.programmed_mm = 0.0

    @property
    def state(self) -> str:
        return "cutting" if self.block.is_cutting else "rapid"

    @property
    def hidden_limits(self) -> tuple[str, ...]:
        """Those whose breach the telemetry does not show."""
        shows_load = self.senses_power or self.block.told_ap_mm >= self.block.ap_mm
        return () if shows_load else ("force_n", "power_kw")

    def draw_limits(self) -> None:
        dice = self._dice
        programmed = self._truth(self.n_rpm, self.f_mm_min, self.ap_mm, 100)
        self.limits = {
            name: value * dice.uniform(0.85, 1.7)
            if name != "tool_life_min"
            else value * dice.uniform(0.4, 1.2)
            for name, value in programmed.items()
            if name == "f_mm_min" or dice.random() < 0.55
        }

    def _program(self, duration_s: float) -> list[Block]:
        dice, blocks, until_s = self._dice, [], 0.0
        while until_s < duration_s:
            if blocks and dice.random() < 0.25:
                until_s += 0.3
                blocks.append(blocks[-1]._replace(until_s=until_s, is_cutting=False))
            until_s += dice.uniform(1.5, 6)
            ap_mm = self.ap_mm * dice.choice((1, 1, dice.uniform(0.4, 1), dice.uniform(1, 2.2)))
            told_ap_mm = ap_mm if dice.random() < 0.6 else self.ap_mm
            speed, feed = (dice.uniform(0.45, 1.4) if dice.random() < 0.1 else 1 for _ in range(2))
            f_mm_min = self.f_mm_min * dice.choice((1, 1, dice.uniform(0.75, 1.25)))
            blocks.append(Block(until_s, True, f_mm_min, ap_mm, told_ap_mm, speed, feed))
        return blocks

    def _truth(self, n_rpm: float, f_mm_min: float, ap_mm: float, chip: float) -> dict[str, float]:
        vc, fz = math.pi * DIAMETER_MM * n_rpm / 1000, f_mm_min / n_rpm / TEETH
        force_n = 168 * ap_mm * (fz / 0.055) ** 0.77 * (150 / vc) ** 0.02 * self._hardness
        return {
            "force_n": force_n,
            "power_kw": force_n * vc / 60_000,
            "tool_life_min": 31 * (150 / vc) ** 3.05 * (0.055 / fz) ** 0.78,
            "fz_mm": fz,
            "chip_percent": chip,
            "f_mm_min": f_mm_min,
        }

    def _run(self, block: Block, spindle: float, feed: float) -> tuple[float, float, dict]:
        n_rpm = self.n_rpm * spindle / 100
        f_mm_min = block.f_mm_min * feed / 100 * (spindle / 100 if self.per_rev else 1)
        chip = feed if self.per_rev else 100 * feed / spindle
        return n_rpm, f_mm_min, self._truth(n_rpm, f_mm_min, block.ap_mm, chip)

    def go_to(self, now_s: float) -> None:
        self.block = next((each for each in self._blocks if now_s < each.until_s), self._blocks[-1])

    def cut(self, seconds: float) -> list[str]:
        """Returns the limits that the true cut breaks, and that the program keeps."""
        block, broken = self.block, []
        if block.is_cutting:
            _, f_mm_min, true = self._run(block, *self.overrides)
            self.cut_mm += f_mm_min * seconds / 60
            self.programmed_mm += block.f_mm_min * seconds / 60
            if broken := self._broken(true, TOLERANCE):
                by_program = self._broken(self._run(block, 100, 100)[2], 1)
                broken = [name for name in broken if name not in by_program]
        return broken

    def _broken(self, true: dict[str, float], tolerance: float) -> list[str]:
        return [
            name
            for name, limit in self.limits.items()
            if (limit / true[name] if name == "tool_life_min" else true[name] / limit) > tolerance
        ]

    def telemetry(self) -> dict:
        block = self.block
        n_rpm, f_mm_min, true = self._run(block, *self.overrides)
        message = super().telemetry() | {"n_rpm": n_rpm, "ap_mm": block.told_ap_mm}
        feed, programmed = f_mm_min, block.f_mm_min * block.told_feed
        if self.per_rev:
            feed, programmed = feed / n_rpm, programmed / self.n_rpm
        key = "f_mm_rev" if self.per_rev else "f_mm_min"
        message[key] = feed
        if self._tells_programmed:
            message["programmed_n_rpm"] = self.n_rpm * block.told_speed
            message[f"programmed_{key}"] = programmed
        if self.senses_power and block.is_cutting:
            message["power_kw"] = true["power_kw"] * self._dice.uniform(0.985, 1.015)
        return message
