"""What is known of one machine now. Times are seconds on any clock that only moves forward."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from edgeopt.domain.problem import Hold, Motion, Problem, Setting, State, pose
from edgeopt.domain.shop import Machine
from edgeopt.errors import InputError

_CHANGED_CUT = 0.01  # a smaller relative change waits for the next interval
_CHANGED_WEAR_MM = 0.02


class Reading(NamedTuple):
    """One telemetry message. `motion` is a Hold when the message cannot give one."""

    state: State
    tool: str | None
    motion: Motion | Hold | None
    values: Mapping[str, object]


class Update(NamedTuple):
    """`given` holds this tool's values that changed. `urgent` asks for an answer at once."""

    tool: str | None
    given: Mapping[str, float]
    urgent: bool


class MachineState:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.tool: str | None = None
        self.reported: dict[str, dict[str, float]] = defaultdict(dict)
        self.last_targets: dict[str | None, Setting] = {}
        self._reading: Reading | None = None
        self._measured_at = -math.inf
        self._came_late = False

    @property
    def activity(self) -> tuple[str | None, State | None]:
        return self.tool, self._reading.state if self._reading else None

    def on_telemetry(self, reading: Reading, now_s: float, age_s: float) -> Update:
        """`age_s` is how old the message was on arrival: infinite for a backlog."""
        was_fresh, before, activity = self._is_fresh(now_s), self._reading, self.activity
        measured_at = now_s - max(age_s, 0)
        if was_fresh and measured_at < self._measured_at - 0.05:
            return Update(None, {}, False)  # overtaken by a newer message
        tool = reading.tool or self.tool
        changed, urgent = self._give(tool, reading.values)
        self.tool, self._reading, self._measured_at = tool, reading, measured_at
        self._came_late = self.machine.stale_after_s < age_s < math.inf
        urgent |= activity != self.activity or not was_fresh
        urgent |= before is not None and _reprogrammed(before.motion, reading.motion)
        return Update(tool, changed, urgent and self._is_fresh(now_s))

    def on_context(self, tool: str | None, values: Mapping[str, object]) -> Update:
        if (tool := tool or self.tool) is None:
            raise InputError("it names no tool, and no tool is known yet")
        changed, _ = self._give(tool, values)
        if not (self._reading and self._reading.tool):  # the controller's own word is stronger
            self.tool = tool
        return Update(tool, changed, tool == self.tool and self._reading is not None)

    def problem(self, now_s: float) -> Problem | Hold:
        if self._reading is None:
            return Hold("stale", "No telemetry has arrived yet.")
        if not self._is_fresh(now_s):
            limit = f"stale_after_s = {self.machine.stale_after_s:g}"
            if self._came_late:
                return Hold(
                    "stale", f"The last ts was older than {limit} on arrival. Check clocks."
                )
            return Hold("stale", f"No live telemetry within {limit}.")
        state, _, motion, _ = self._reading
        if state == "cutting" and isinstance(motion, Hold):
            return motion
        reported = self.reported.get(self.tool or "", {})
        moving = None if isinstance(motion, Hold) else motion
        problem = pose(self.machine, state, self.tool, reported, moving)
        if isinstance(problem, Problem):
            problem.last_target = self.last_targets.get(self.tool)
        return problem

    def _is_fresh(self, now_s: float) -> bool:
        return now_s - self._measured_at <= self.machine.stale_after_s

    def _give(
        self, tool: str | None, values: Mapping[str, object]
    ) -> tuple[dict[str, float], bool]:
        """Keeps the values that this tool's recipe uses: all of them or, on an error, none."""
        if tool is None or tool not in self.machine.tools:
            return {}, False
        recipe = self.machine.tools[tool]
        sent = {
            name: recipe.model.given_number(name, value)
            for name in recipe.accepted
            if (value := values.get(name)) is not None
        }
        known = self.reported[tool]
        changed = {name: value for name, value in sent.items() if known.get(name) != value}
        urgent = any(_differs(name, known.get(name), value) for name, value in changed.items())
        known.update(changed)
        return changed, urgent


def _differs(name: str, old: float | None, new: float) -> bool:
    tolerance = _CHANGED_WEAR_MM if name == "wear_mm" else abs(new) * _CHANGED_CUT
    return old is None or abs(new - old) > tolerance


def _reprogrammed(old: Motion | Hold | None, new: Motion | Hold | None) -> bool:
    if not (isinstance(old, Motion) and isinstance(new, Motion)):
        return type(old) is not type(new)
    return _differs("n", old.programmed_n_rpm, new.programmed_n_rpm) or _differs(
        "f", old.programmed_feed, new.programmed_feed
    )
