"""The S, T and M words of a block: which tool is in the spindle, and how fast that turns."""

import math

from edgeopt.gcode.reading import codes
from edgeopt.gcode.reading.block import Block
from edgeopt.gcode.reading.habits import Habits
from edgeopt.gcode.reading.state import State
from edgeopt.gcode.reading.trace import KEEP_FEED, RESTART, STOPS, TOOL_CHANGE

_LEAST_CLAMP_RPM = 100  # a smaller D beside G96 is the number of an offset
_SPIN_UP_CUTS = 3  # a dwell after so few feed moves may still be waiting for the spindle
_CLAMPS = {26, 50, 92}  # beside these G codes, S is the highest speed
_LOWEST_SPEED = 25


def without_offset(name: str, is_lathe: bool) -> str:
    """On a lathe, T0909 is tool 9 with offset 9."""
    return name[:-2] if is_lathe and name.isdecimal() and len(name) > 2 else name


class Spindle:
    def __init__(self, state: State, habits: Habits) -> None:
        self._state, self._habits = state, habits
        self.tools: dict[str, int] = {}
        self.restated: dict[int, int] = {}  # by line of an S word, the line that it repeats
        self._next_tool: int | None = None
        self._cuts_at_change = self._cuts_at_start = 0
        self._may_preselect = False
        self._clamps_rpm: dict[float, float] = {}

    def set_speed(self, block: Block) -> None:
        state, words = self._state, block.words
        if "LIMS" in words:
            self._clamp(96, words["LIMS"])
        if 96 in block.g and words.get("D", 0) >= _LEAST_CLAMP_RPM:
            self._clamp(96, words["D"])
        if "S" not in words:
            return
        is_threading = self._habits.is_system_a and 92 in block.g
        if not is_threading and (clamps := _CLAMPS.intersection(block.g)):
            self._clamp(clamps.pop(), words["S"])
            return
        if _LOWEST_SPEED in block.g:  # it binds S as a gear does
            state.set("has_gear", True)
            return
        self._start()
        if block.is_optional and not block.g and self._restates(words["S"]):
            return
        may_not_run = state.is_unsure or state.block_marks & KEEP_FEED
        if may_not_run:
            state.fix_speed()
        state.set("speed", words["S"] if words["S"] >= 0 and not block.problem else math.nan)
        state.set("speed_line", state.index + 1)
        if may_not_run or block.has_variable or state.modes.is_fenced or not state.modes.speed > 0:
            state.fix_speed()

    def _restates(self, speed: float) -> bool:
        """A block for a restart gives the S that is in force, and so can change with that one."""
        state, modes = self._state, self._state.modes
        if not 0 < speed == modes.speed or "speed" in state.doubts or modes.is_fenced:
            return False
        first = self.restated.setdefault(state.index + 1, modes.speed_line)
        if first != modes.speed_line:
            state.fixed_speed_lines.add(first)
        return first == modes.speed_line

    def _clamp(self, code: float, rpm: float) -> None:
        self._clamps_rpm[code] = rpm
        self._state.set("top_rpm", rpm if math.isnan(rpm) else min(self._clamps_rpm.values()))

    def _start(self) -> None:
        self._state.set("spindle_serial", self._state.modes.spindle_serial + 1)
        self._cuts_at_start = self._state.cuts

    def dwell(self) -> None:
        """A dwell soon after the start is the time that this speed takes to reach."""
        state = self._state
        if state.modes.is_turning and state.cuts - self._cuts_at_start <= _SPIN_UP_CUTS:
            state.fix_speed()

    def before_move(self, block: Block) -> None:
        state, is_at_once = self._state, not self._habits.has_tool_change
        if block.tool and block.is_tool_in_spindle:
            self.put_in(block.tool)
        elif block.tool and is_at_once:
            self._change_tool(-1 if self._may_preselect else self._place_of(block.tool))
        elif block.tool:
            is_lost = state.is_unsure and 6 not in block.m
            self._next_tool = -1 if is_lost else self._place_of(block.tool)
        if 6 in block.m and not block.tool and self._is_just_called():
            self._move_away()
            state.set("is_turning", False)
        elif 6 in block.m and (block.tool or not is_at_once):
            self._run_changer()
        if block.next_tool:
            self._next_tool = self._place_of(block.next_tool)
        if codes.GEARS.intersection(block.m):
            state.set("has_gear", True)
        if 29 in block.m:  # rigid tapping
            state.fix_speed()
        if 29 in block.m or codes.SPINDLE_ON.intersection(block.m):
            state.set("is_turning", True)
            self._start()
        if codes.PAUSES.intersection(block.m):
            state.next_marks |= STOPS

    def after_move(self, block: Block) -> None:
        if codes.SPINDLE_OFF.intersection(block.m):
            self._state.set("is_turning", False)
        if codes.PAUSES.intersection(block.m):
            self._state.next_marks |= STOPS

    def _is_just_called(self) -> bool:
        """On a Heidenhain, TOOL CALL names the tool, and an M6 after it only waits for it."""
        return self._habits.is_klartext and self._state.cuts == self._cuts_at_change

    def holds(self, name: str) -> bool:
        return self.tools.get(without_offset(name, self._habits.is_lathe)) == self._state.modes.tool

    def put_in(self, name: str) -> None:
        self._change_tool(self._place_of(name))

    def forget_tool(self) -> bool:
        """A tool that was called and has not cut yet is still there to do its work."""
        is_lost = self._state.cuts > self._cuts_at_change and self._state.modes.tool >= 0
        if is_lost:
            self._change_tool(-1)
        return is_lost

    def suspect_change(self) -> None:
        """A call that follows a T word may be this mill's M6, and then a T only readies a tool."""
        is_called = bool(self.tools) and self._state.cuts == self._cuts_at_change
        self._may_preselect |= is_called and not self._habits.is_lathe
        self.forget_tool()

    def _place_of(self, name: str) -> int:
        name = without_offset(name, self._habits.is_lathe)
        return -1 if name in ("0", "nan") else self.tools.setdefault(name, len(self.tools))

    def _run_changer(self) -> None:
        state, habits = self._state, self._habits
        tool, self._next_tool = self._next_tool, None
        if habits.has_tool_change and habits.has_tools:
            self._change_tool(-1 if tool is None else tool)
        else:
            self.forget_tool()
        self._move_away()
        if not habits.is_lathe:
            state.set("is_turning", False)

    def _change_tool(self, tool: int) -> None:
        self._cuts_at_change = self._state.cuts
        self._state.next_marks |= RESTART
        if self._state.set("tool", tool):
            self._state.next_marks |= TOOL_CHANGE * (tool >= 0)
            self._move_away()

    def _move_away(self) -> None:
        self._state.depart("XZ" if self._habits.is_lathe else "XYZ")
        self._state.next_marks |= STOPS | RESTART
