"""One poll of LinuxCNC's status, in our units."""

import cmath
import math
from typing import Any, NamedTuple

from edgeopt.connect.linuxcnc.ini import MachineIni, Window
from edgeopt.connect.linuxcnc.listing import Modes
from edgeopt.cutting.overrides import Overrides
from edgeopt.units import FOOT_M, INCH_MM

# The values of `motion_type`, and of the other enumerations that we read.
NO_MOVE, RAPID, FEED, ARC = 0, 1, 2, 3
_ESTOP, _INTERPRETER_IDLE, _MDI, _DWELLING = 1, 1, 3, 8

# G codes times ten.
G0, G7, G20, G21, G40, G93, G94, G95, G96, G97 = 0, 70, 200, 210, 400, 930, 940, 950, 960, 970

_LEAST_DIAMETER_MM = 0.001  # facing ends on the axis, but a diameter of 0 is no valid message
_MOST_RPM = 1e6  # G96 with no D word has no limit of its own


class Spindle(NamedTuple):
    """`asked_rpm` is before the override and the limits. `top_rpm` is G96's D word."""

    asked_rpm: float
    top_rpm: float
    limits_rpm: Window

    def n_rpm(self, override_percent: float) -> float:
        """LinuxCNC limits the speed after the override, so at a limit the override is lost."""
        n_rpm = min(self.asked_rpm * override_percent / 100, self.top_rpm, _MOST_RPM)
        return self.limits_rpm.clamp(n_rpm) if n_rpm else 0.0

    @property
    def clamp_rpm(self) -> float | None:
        clamp_rpm = min(self.top_rpm, self.limits_rpm.high.value)
        return clamp_rpm if 0 < clamp_rpm < _MOST_RPM else None


class Status(NamedTuple):
    """`knobs` is where the overrides stand, and `overrides` is what acts after M49 to M51."""

    tool: str  # "0" with none in the spindle
    is_in_estop: bool
    is_running: bool
    is_mdi: bool
    is_paused: bool
    file: str | None  # None while the interpreter is in a subroutine
    line: int  # of the move
    is_in_cycle: bool  # G70, G71 or G72
    modes_line: int  # of the block that LinuxCNC shows the codes and modes of
    codes: frozenset[int]
    modes: Modes
    move: int
    to_go_mm: float
    dwell_left_s: float
    path_mm_min: float
    rapid_mm_min: float
    rotary_deg: tuple[float, ...]
    position_mm: tuple[float, float, float]  # in work coordinates; under G7, x is a diameter
    diameter_mm: float
    speed_rpm: float  # under G96, the D word
    limits_rpm: Window
    other_spindle_turns: bool
    knobs: Overrides
    spindle_override_acts: bool
    feed_override_acts: bool
    feed_is_adaptive: bool
    feed_unit_mm: float | None = None  # of the F word, if it may not be the program's present one

    @property
    def unit_mm(self) -> float:
        return INCH_MM if self.modes.units == G20 else 1.0

    @property
    def programmed_feed(self) -> float | None:
        """mm/rev under G95, else mm/min. None if it is not known."""
        modes = self.modes
        if modes.f_word is None or modes.units is None or modes.feed_mode is None:
            return None
        return modes.f_word * (self.feed_unit_mm or self.unit_mm)

    @property
    def speed_is_known(self) -> bool:
        modes = self.modes
        return modes.speed_mode == G97 or None not in (modes.speed_mode, modes.s_word, modes.units)

    @property
    def spindle(self) -> Spindle:
        """If the speed is not known, this is the fastest that it can be."""
        if not self.speed_is_known or self.modes.speed_mode != G96:
            return Spindle(self.speed_rpm, math.inf, self.limits_rpm)
        vc_m_min = (self.modes.s_word or 0) * (FOOT_M if self.modes.units == G20 else 1)
        asked_rpm = 1000 * vc_m_min / (math.pi * self.diameter_mm)
        return Spindle(asked_rpm, self.speed_rpm, self.limits_rpm)

    @property
    def overrides(self) -> Overrides:
        return Overrides(
            self.knobs.spindle_percent if self.spindle_override_acts else 100.0,
            self.knobs.feed_percent if self.feed_override_acts else 100.0,
        )


def sample_of(stat: Any, ini: MachineIni) -> Status:
    """`stat` is a `linuxcnc.stat` that has just been polled."""
    mm = 1 / stat.linear_units
    codes = frozenset(stat.gcodes[1:])  # the first is a line number
    modes_line, f_word, s_word = stat.settings[:3]
    first, *others = stat.spindle[: stat.spindles]
    offset = stat.g5x_offset[0] + stat.g92_offset[0] + stat.tool_offset[0]
    diameter_mm = max(2 * abs(stat.position[0] - offset) * mm, _LEAST_DIAMETER_MM)
    is_in_cycle = stat.motion_id < 0  # its moves have no line, so `motion_line` stays behind
    return Status(
        tool=str(max(stat.tool_in_spindle, 0)),
        is_in_estop=stat.task_state == _ESTOP,
        is_running=stat.interp_state != _INTERPRETER_IDLE,
        is_mdi=stat.task_mode == _MDI,
        is_paused=bool(stat.paused),
        file=None if stat.call_level else stat.file,
        line=int(modes_line) if is_in_cycle else stat.motion_line,
        is_in_cycle=is_in_cycle,
        modes_line=int(modes_line),
        codes=codes,
        modes=Modes(
            # Not `program_units`: that is where the interpreter has read to, far ahead of the tool.
            G20 if G20 in codes else G21,
            min(codes & {G93, G95}, default=G94),
            G96 if G96 in codes else G97,
            f_word,
            s_word,
        ),
        move=stat.motion_type,
        to_go_mm=stat.distance_to_go * mm,
        dwell_left_s=stat.delay_left if stat.exec_state == _DWELLING else 0.0,
        path_mm_min=abs(stat.current_vel) * 60 * mm,
        rapid_mm_min=stat.max_velocity * 60 * mm,
        rotary_deg=tuple(stat.position[3:6]),
        position_mm=_work_position_mm(stat, G7 in codes),
        diameter_mm=diameter_mm,
        speed_rpm=abs(first["speed"]) if first["enabled"] else 0.0,
        limits_rpm=ini.reverse_rpm if first["speed"] < 0 else ini.forward_rpm,
        other_spindle_turns=any(other["enabled"] for other in others),
        knobs=Overrides(round(first["override"] * 100, 6), round(stat.feedrate * 100, 6)),
        spindle_override_acts=bool(first["override_enabled"]),
        feed_override_acts=bool(stat.feed_override_enabled),
        feed_is_adaptive=bool(stat.adaptive_feed_enabled),
    )


def _work_position_mm(stat: Any, is_diameter: bool) -> tuple[float, float, float]:
    """G10's rotation lies between the work offset and G92's."""
    x, y, z = (stat.position[i] - stat.tool_offset[i] - stat.g5x_offset[i] for i in range(3))
    turned = complex(x, y) * cmath.rect(1, -math.radians(stat.rotation_xy))
    x, y, z = (
        (value - stat.g92_offset[i]) / stat.linear_units
        for i, value in enumerate((turned.real, turned.imag, z))
    )
    return 2 * x if is_diameter else x, y, z
