"""A machining centre that runs a toolpath in real time, and keeps the true feed of each step."""

import math
import random
from typing import Any

import numpy as np

from edgeopt.sim.machine import Machine
from edgeopt.sim.toolpath import ACCELERATION_MM_S2, Toolpath
from edgeopt.sim.workpiece import Array

IDLE_KW = 0.3
_METER_LAG_S, _METER_NOISE, _METER_FLOOR_KW = 0.08, 0.02, 0.005
_SPINDLE_RPM_S = 4000.0  # how fast it follows its override
_LOADING_S, _TOOL_CHANGE_S = 1.0, 2.0


class Mill(Machine):
    """`hardness` scales all loads. Nothing moves while `is_held`."""

    def __init__(self, path: Toolpath, program: str, seed: int, hardness: float = 1.0) -> None:
        super().__init__()
        self.path, self.program, self.hardness = path, program, hardness
        self._turning_percent = 100.0
        self.is_held, self.parts = False, 0
        self._random, self._meter_kw = random.Random(seed), 0.0
        self._planned: tuple[float, Array] = 100.0, path.braking_mm_s(100.0)
        self._lengths_mm = path.length_mm.tolist()
        self.fz_mm, self.seconds = np.zeros(len(path)), np.zeros(len(path))
        self._waiting_s = 0.0
        self.load_part()

    @property
    def tool(self) -> str:
        return str(self.path.tool[self.step])

    @property
    def state(self) -> str:
        if self._waiting_s > 0 or self.is_held:
            return "idle"
        return "cutting" if self.path.f_mm_min[self.step] else "rapid"

    @property
    def n_rpm(self) -> float:
        return float(self.path.n_rpm[self.step]) * self._turning_percent / 100

    @property
    def f_mm_min(self) -> float:
        return 60 * self._speed_mm_s

    def peak_force_n(self, steps: slice = slice(None)) -> Array:
        """As these steps were last cut."""
        return self.hardness * self.path.peak_force_n(self.fz_mm[steps], steps)

    def advance(self, seconds: float) -> slice:
        """Returns the steps that it has finished."""
        first = self.step
        most = 100 * _SPINDLE_RPM_S * seconds / max(float(self.path.n_rpm[first]), 1)
        self._turning_percent += min(max(self.spindle_percent - self._turning_percent, -most), most)
        if self.state == "idle":
            self._waiting_s, self._speed_mm_s = self._waiting_s - seconds, 0.0
            self._meter_kw *= math.exp(-seconds / _METER_LAG_S)
            return slice(first, first)
        if self._planned[0] != self.feed_percent:
            self._planned = self.feed_percent, self.path.braking_mm_s(self.feed_percent)
        while seconds > 1e-12:
            seconds -= self._move(seconds)
            if self.step == len(self.path):
                self.parts += 1
                self.load_part()
                return slice(first, len(self.path))
            if self.path.tool[self.step] != self.path.tool[first]:
                self._waiting_s = _TOOL_CHANGE_S
                break
        return slice(first, self.step)

    def telemetry(self) -> dict[str, Any]:
        path, step = self.path, self.step
        share = self._done_mm / self._lengths_mm[step]
        x, y, z = (path.start[step] + share * (path.end[step] - path.start[step])).round(3).tolist()
        power_kw = self._meter_kw * self._random.gauss(1, _METER_NOISE)
        return super().telemetry() | {
            "program": self.program,
            "line": int(path.line[step]) if step or self._waiting_s <= 0 else 1,
            "x_mm": x,
            "y_mm": y,
            "z_mm": z,
            "n_rpm": round(self.n_rpm, 2),
            "f_mm_min": round(self.f_mm_min, 2),
            "programmed_n_rpm": float(path.n_rpm[step]),
            "programmed_f_mm_min": float(path.f_mm_min[step]),
            "power_kw": round(power_kw + self._random.gauss(IDLE_KW, _METER_FLOOR_KW), 4),
        }

    def load_part(self) -> None:
        self.step, self._done_mm, self._speed_mm_s, self._waiting_s = 0, 0.0, 0.0, _LOADING_S

    def _move(self, most_s: float) -> float:
        """To the end of the step at most. Returns the time that it took."""
        path, step = self.path, self.step
        left_mm, old_mm_s = self._lengths_mm[step] - self._done_mm, self._speed_mm_s
        change = 2 * ACCELERATION_MM_S2 * left_mm
        lowest, highest = math.sqrt(max(old_mm_s**2 - change, 0)), math.sqrt(old_mm_s**2 + change)
        speed_mm_s = min(max(float(self._planned[1][step]), lowest), highest)
        took_s, n_rpm = min(left_mm / speed_mm_s, most_s), max(self.n_rpm, 1)
        fz_mm = 60 * speed_mm_s / n_rpm / float(path.teeth[step])
        if not self._done_mm:
            self.fz_mm[step] = self.seconds[step] = 0.0
        self.fz_mm[step] = max(self.fz_mm[step], fz_mm)
        self.seconds[step] += took_s
        power_kw = self.hardness * path.power_kw(step, fz_mm, n_rpm)
        self._meter_kw += (self._meter_kw - power_kw) * math.expm1(-took_s / _METER_LAG_S)
        self._speed_mm_s, self._done_mm = speed_mm_s, self._done_mm + speed_mm_s * took_s
        if self._done_mm >= self._lengths_mm[step] - 1e-9:
            self.step, self._done_mm = step + 1, 0.0
        return took_s
