"""What is known of one machine now. Times are seconds on any clock that only moves forward."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from edgeopt.domain.experience import Experience, Given, Stretch
from edgeopt.domain.problem import Hold, Motion, Problem, Setting, State, pose
from edgeopt.domain.shop import Machine, label_of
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
    given: Given
    urgent: bool


class MachineState:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.tool: str | None = None
        self.reported: dict[str, dict[str, float | str]] = defaultdict(dict)
        self.last_targets: dict[str | None, Setting] = {}
        self._reading: Reading | None = None
        self._measured_at = -math.inf
        self._came_late = False
        self._sent_at = -math.inf
        self.experience = Experience()

    @property
    def activity(self) -> tuple[str | None, State | None]:
        return self.tool, self._reading.state if self._reading else None

    def on_telemetry(
        self, reading: Reading, now_s: float, age_s: float, *, backlog: bool = False
    ) -> Update:
        """`age_s` is how old the message was on arrival, by its own ts."""
        was_fresh, before, activity = self._is_fresh(now_s), self._reading, self.activity
        measured_at = -math.inf if backlog else now_s - max(age_s, 0)
        if was_fresh and measured_at < self._measured_at - 0.05:
            return Update(None, {}, False)  # overtaken by a newer message
        tool = reading.tool or self.tool
        changed, urgent = self._give(tool, reading.values)
        self._live_through(tool, reading, now_s - age_s)
        self.tool, self._reading, self._measured_at = tool, reading, measured_at
        self._came_late = age_s > self.machine.stale_after_s and not backlog
        urgent |= activity != self.activity or not was_fresh
        urgent |= before is not None and _reprogrammed(before.motion, reading.motion)
        return Update(tool, changed, urgent and self._is_fresh(now_s))

    def on_context(self, tool: str | None, values: Mapping[str, object]) -> Update:
        if (tool := tool or self.tool) is None:
            raise InputError("it names no tool, and no tool is known yet")
        changed, _ = self._give(tool, values)
        self._add_stretch(tool, None, 0.0, values)
        if not (self._reading and self._reading.tool):  # the controller's own word is stronger
            self.tool = tool
        return Update(tool, changed, tool == self.tool and self._reading is not None)

    def on_measurement(self, tool: str | None, results: Mapping[str, float]) -> None:
        """A result, such as roughness, belongs to the tool's last cut."""
        if last := self.experience.last_cuts.get(tool or self.tool or ""):
            measured = {name: [value] for name, value in results.items()}
            self.experience.add(
                Stretch(last.tool, last.motion, last.given, 0, measured, is_inspection=True)
            )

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

    def _live_through(self, tool: str | None, reading: Reading, sent_at: float) -> None:
        """The time since the message before counts as cutting if that one said so."""
        gap_s, self._sent_at = sent_at - self._sent_at, sent_at
        was_cutting = _cutting_motion(self._reading)
        minutes = min(max(gap_s, 0), self.machine.stale_after_s) / 60 if was_cutting else 0.0
        motion = _cutting_motion(reading)
        if was_cutting and not (motion and tool == self.tool):
            self._add_stretch(self.tool, was_cutting, minutes, {})
            minutes = 0.0
        self._add_stretch(tool, motion, minutes, reading.values)

    def _add_stretch(
        self, tool: str | None, motion: Motion | None, minutes: float, values: Mapping[str, object]
    ) -> None:
        if tool is None or tool not in self.machine.tools:
            return
        given = dict(self.reported[tool])
        wear_mm = None if values.get("wear_mm") is None else float(given["wear_mm"])
        if motion or wear_mm is not None:
            measured = {
                name: [float(value)]
                for name in self.machine.tools[tool].model.outputs
                if isinstance(value := values.get(name), int | float) and 0 < value < 1e30
            }
            new_edge = values.get("new_edge") is True
            self.experience.add(Stretch(tool, motion, given, minutes, measured, wear_mm, new_edge))

    def _is_fresh(self, now_s: float) -> bool:
        return now_s - self._measured_at <= self.machine.stale_after_s

    def _give(self, tool: str | None, values: Mapping[str, object]) -> tuple[Given, bool]:
        """Keeps the values that this tool's recipe uses: all of them or, on an error, none."""
        if tool is None or tool not in self.machine.tools:
            return {}, False
        recipe = self.machine.tools[tool]
        # Labels stay text: another model may number them differently.
        sent = {
            name: label_of(value)
            if name in recipe.model.categories
            else recipe.model.given_number(name, value)
            for name in recipe.accepted
            if (value := values.get(name)) is not None
        }
        known = self.reported[tool]
        changed = {name: value for name, value in sent.items() if known.get(name) != value}
        urgent = any(_differs(name, known.get(name), value) for name, value in changed.items())
        known.update(changed)
        return changed, urgent


def _cutting_motion(reading: Reading | None) -> Motion | None:
    if reading and reading.state == "cutting" and isinstance(reading.motion, Motion):
        return reading.motion
    return None


def _differs(name: str, old: float | str | None, new: float | str) -> bool:
    if old is None or isinstance(old, str) or isinstance(new, str):
        return old != new
    return abs(new - old) > (_CHANGED_WEAR_MM if name == "wear_mm" else abs(new) * _CHANGED_CUT)


def _reprogrammed(old: Motion | Hold | None, new: Motion | Hold | None) -> bool:
    if not (isinstance(old, Motion) and isinstance(new, Motion)):
        return type(old) is not type(new)
    return _differs("n", old.programmed_n_rpm, new.programmed_n_rpm) or _differs(
        "f", old.programmed_feed, new.programmed_feed
    )
