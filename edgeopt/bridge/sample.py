"""One poll of LinuxCNC's status, in our units."""

import math
from typing import Any, NamedTuple

from edgeopt.bridge.ini import MachineIni, Window
from edgeopt.domain.follower import Overrides

# The values of `motion_type`, and of the other enumerations that we read.
NO_MOVE, RAPID, FEED, ARC = 0, 1, 2, 3
_ESTOP, _INTERPRETER_IDLE, _MDI, _DWELLING = 1, 1, 3, 8

# G codes times ten.
G0, G20, G40, G93, G95, G96 = 0, 200, 400, 930, 950, 960

_MM_PER_INCH, _M_PER_FOOT = 25.4, 0.3048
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


class Sample(NamedTuple):
    """`knobs` is where the overrides stand, and `overrides` is what acts after M49 to M51."""

    tool: str
    is_in_estop: bool
    is_running: bool
    is_mdi: bool
    is_paused: bool
    file: str | None  # None while the interpreter is in a subroutine
    line: int  # of the move
    modes_line: int  # of the block that `codes` and the F and S words come from
    codes: frozenset[int]
    move: int
    to_go_mm: float
    dwell_left_s: float
    path_mm_min: float
    rapid_mm_min: float
    programmed_feed: float  # mm/rev under G95, else mm/min
    rotary_deg: tuple[float, ...]
    diameter_mm: float
    spindle: Spindle
    other_spindle_turns: bool
    knobs: Overrides
    spindle_override_acts: bool
    feed_override_acts: bool
    feed_is_adaptive: bool

    @property
    def overrides(self) -> Overrides:
        return Overrides(
            self.knobs.spindle_percent if self.spindle_override_acts else 100.0,
            self.knobs.feed_percent if self.feed_override_acts else 100.0,
        )


def sample_of(stat: Any, ini: MachineIni) -> Sample:
    """`stat` is a `linuxcnc.stat` that has just been polled."""
    mm = 1 / stat.linear_units
    codes = frozenset(stat.gcodes[1:])  # the first is a line number
    # Not `program_units`: that is where the interpreter has read to, far ahead of the tool.
    is_inch = G20 in codes
    modes_line, f_word, s_word = stat.settings[:3]
    first, *others = stat.spindle[: stat.spindles]
    offset = stat.g5x_offset[0] + stat.g92_offset[0] + stat.tool_offset[0]
    diameter_mm = max(2 * abs(stat.position[0] - offset) * mm, _LEAST_DIAMETER_MM)
    speed_rpm = abs(first["speed"]) if first["enabled"] else 0.0
    limits_rpm = ini.reverse_rpm if first["speed"] < 0 else ini.forward_rpm
    if G96 in codes:
        vc_m_min = s_word * (_M_PER_FOOT if is_inch else 1)
        spindle = Spindle(1000 * vc_m_min / (math.pi * diameter_mm), speed_rpm, limits_rpm)
    else:
        spindle = Spindle(speed_rpm, math.inf, limits_rpm)
    return Sample(
        tool=str(max(stat.tool_in_spindle, 0)),
        is_in_estop=stat.task_state == _ESTOP,
        is_running=stat.interp_state != _INTERPRETER_IDLE,
        is_mdi=stat.task_mode == _MDI,
        is_paused=bool(stat.paused),
        file=None if stat.call_level else stat.file,
        line=stat.motion_line,
        modes_line=int(modes_line),
        codes=codes,
        move=stat.motion_type,
        to_go_mm=stat.distance_to_go * mm,
        dwell_left_s=stat.delay_left if stat.exec_state == _DWELLING else 0.0,
        path_mm_min=abs(stat.current_vel) * 60 * mm,
        rapid_mm_min=stat.max_velocity * 60 * mm,
        programmed_feed=f_word * (_MM_PER_INCH if is_inch else 1),
        rotary_deg=tuple(stat.position[3:6]),
        diameter_mm=diameter_mm,
        spindle=spindle,
        other_spindle_turns=any(other["enabled"] for other in others),
        knobs=Overrides(round(first["override"] * 100, 6), round(stat.feedrate * 100, 6)),
        spindle_override_acts=bool(first["override_enabled"]),
        feed_override_acts=bool(stat.feed_override_enabled),
        feed_is_adaptive=bool(stat.adaptive_feed_enabled),
    )
