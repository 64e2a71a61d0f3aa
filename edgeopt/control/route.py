"""The way that a run has taken through its program's lines, and whether a jump back ends it.

Lines also go back in a loop, into or out of a subprogram, and where N words wrap or begin again
with each tool. Only a return to the run's own opening is a new part.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from edgeopt.cutting.problem import State

PART_CHANGE_S = 20.0  # a machine that stands this long may have been given a new part
TOP_LINES = 20  # so early in a program, nothing is cut yet

_DWELL_S = 5.0
_CALL_BLOCKS = 10  # the opening skips no more than this, unless it calls a subprogram
_LONGEST_OPENING = 50


class Visit(NamedTuple):
    """A reading of a machine that moves."""

    line: int | None
    state: State
    tool: str | None
    epoch_s: float


@dataclass(slots=True)
class Stop:
    """`is_rewound` says that the controller went to the top, or left the program."""

    since_s: float
    lasted_s: float = 0.0
    lowest_line: int | None = None
    is_rewound: bool = False
    has_alarm: bool = False

    @property
    def may_change_part(self) -> bool:
        return self.is_rewound or self.lasted_s >= PART_CHANGE_S


@dataclass(slots=True)
class Route:
    """`opening` has the lines up to the first cut, and `advance` adds up all steps forward."""

    opening: list[int] = field(default_factory=list)
    has_cut: bool = False
    first_tool: str | None = None
    last_line: int | None = None
    lowest_line: int = 0
    advance: int = 0
    line_step: int = 0  # N words often count in tens

    def follow(self, visit: Visit) -> None:
        line, last, opening = visit.line, self.last_line, self.opening
        if line is not None:
            is_opening = not self.has_cut and line != last and len(opening) < _LONGEST_OPENING
            if len(opening) < 2 or is_opening:
                opening.append(line)
            if last is None:
                self.lowest_line = line
            elif line != last:
                self.advance += max(line - last, 0)
                self.line_step = math.gcd(self.line_step, line - last)
                self.lowest_line = min(self.lowest_line, line)
            self.last_line = line
        if not self.has_cut and visit.state != "rapid":
            self.has_cut, self.first_tool = True, visit.tool

    def opens_until(self) -> int:
        """The last line of the opening that is not in a subprogram."""
        span = max(self.opening) - min(self.opening)
        for before, after in pairwise(self.opening):
            leap = after - before
            if leap < 0 or leap > max(_CALL_BLOCKS * self.line_step, 2 * (span - leap)):
                return before
        return self.opening[-1]

    @property
    def is_about_to_wrap(self) -> bool:
        """As N9990 is."""
        return (self.last_line or 0) > 9000 and str(self.last_line).startswith("99")


@dataclass(slots=True)
class Return:
    """A jump back, with the readings since. `route` and `ended_s` are as they were before it."""

    route: Route
    ended_s: float
    stop: Stop | None
    is_start_known: bool
    is_at_known_end: bool
    visits: list[Visit] = field(default_factory=list)
    _is_in_opening: bool = False

    def is_new_part(self, visit: Visit) -> bool | None:
        """None while it cannot be told yet."""
        self.visits = [*self.visits[:_LONGEST_OPENING], visit]
        if not self._is_in_opening:
            if not (verdict := self._reaches_opening(visit)):
                return verdict
            self._is_in_opening = True
        is_rewound = self.stop and self.stop.is_rewound and visit.line is not None
        if is_rewound or self.is_at_known_end or not self.is_start_known:
            return True
        if visit.tool and self.route.first_tool not in (None, visit.tool):
            return None if visit.state == "rapid" else False  # the tool may yet be changed
        return True

    def _reaches_opening(self, visit: Visit) -> bool | None:
        route, stop, line = self.route, self.stop, visit.line
        may_change_part = stop is not None and stop.may_change_part
        if route.last_line is None:
            return may_change_part
        if line is None:
            return None
        if route.is_about_to_wrap and not may_change_part:
            return False
        if not self.is_start_known:
            is_near_top = may_change_part and line <= TOP_LINES * max(route.line_step, 1)
            return stop is not None and (is_near_top or line < route.lowest_line)
        if stop is None and visit.state != "rapid":
            return False
        if line < route.opening[0]:
            return may_change_part or None  # or else a subprogram at the top of the file
        if stop and len(self.visits) > 1:
            return line < route.last_line  # a subprogram would return behind its call
        if self.is_at_known_end or (stop and stop.is_rewound):
            return line <= max(route.opening)
        if stop and stop.lasted_s >= _DWELL_S:
            return line <= route.opens_until()
        # A loop may go back into the opening, but a new part is seen by its second reading.
        return line <= min(max(route.opening[:2]), route.opens_until())
