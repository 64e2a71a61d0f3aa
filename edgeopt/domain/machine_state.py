"""What is known of one machine now. Times are seconds on any clock that only moves forward."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from edgeopt.domain.changes import differs, is_at_speed, is_reprogrammed
from edgeopt.domain.experience import Experience, Given, Stretch
from edgeopt.domain.load_watch import Alarm, LoadWatch, in_phase
from edgeopt.domain.problem import Hold, Motion, Problem, Setting, State, pose
from edgeopt.domain.settling import Dials, Settler
from edgeopt.domain.shop import Machine, label_of
from edgeopt.domain.uptake import Uptake
from edgeopt.errors import InputError

_NUMBER = int, float


class Reading(NamedTuple):
    """One telemetry message. `motion` is a Hold when the message cannot give one."""

    state: State
    tool: str | None
    motion: Motion | Hold | None
    values: Mapping[str, object]
    dials: Dials = Dials(None, None, False, False)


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
        self.experience, self.uptake = Experience(), Uptake()
        self.alarm_news: list[Alarm] = []
        self.load = LoadWatch(None, self.alarm_news)
        self.reading: Reading | None = None
        self._settler = Settler()
        self._steady: Motion | Hold | None = None
        self._measured_at = self._fresh_until = self._sent_s = -math.inf
        self._lasts_s = 0.0
        self._why_stale: str | None = "No telemetry has arrived yet."

    @property
    def activity(self) -> tuple[str | None, State | None]:
        return self.tool, self.reading.state if self.reading else None

    def is_fresh(self, now_s: float) -> bool:
        return now_s <= self._fresh_until

    def on_telemetry(
        self,
        reading: Reading,
        now_s: float,
        age_s: float,
        *,
        sent_s: float | None = None,
        lasts_s: float | None = None,
    ) -> Update:
        """`age_s` is how old the message was on arrival; infinite for a backlog.

        `sent_s` is on the sender's own clock, and times the cutting. `lasts_s` stands in for
        `stale_after_s`.
        """
        was_fresh, before, activity = self.is_fresh(now_s), self._steady, self.activity
        measured_at = now_s - max(age_s, 0)
        if was_fresh and measured_at < self._measured_at - 0.05:
            return Update(None, {}, False)  # overtaken by a newer message
        tool = reading.tool or self.tool
        changed, urgent = self._give(tool, reading.values)
        if not was_fresh:
            self._settler = Settler()
        self._steady = self._settle(tool, reading, max(measured_at, now_s - 3600))
        urgent |= activity != (tool, reading.state) or is_reprogrammed(before, self._steady)
        if urgent:
            self.uptake.target = None
        self._live_through(tool, reading, before, now_s if sent_s is None else sent_s)
        self._lasts_s = self.machine.stale_after_s if lasts_s is None else lasts_s
        self._measured_at, self._fresh_until = measured_at, measured_at + self._lasts_s
        self._change_tool(tool, reading.values)
        self.reading, self._why_stale = reading, None
        if self.is_fresh(now_s):
            urgent |= self._watch_load(reading, measured_at, not urgent and before == self._steady)
            return Update(tool, changed, urgent or not was_fresh)
        if age_s < math.inf:
            limit = f"stale_after_s = {self.machine.stale_after_s:g}"
            self._why_stale = f"The last message was older than {limit} on arrival. Check clocks."
        return Update(tool, changed, False)

    def on_loss(self, why: str) -> Update:
        """The source is known to be dead, so there is no need to wait for `stale_after_s`."""
        self._fresh_until, self._why_stale, self._lasts_s = -math.inf, why, 0.0
        return Update(None, {}, True)

    def on_context(self, tool: str | None, values: Mapping[str, object]) -> Update:
        if (tool := tool or self.tool) is None:
            raise InputError("it names no tool, and no tool is known yet")
        changed, _ = self._give(tool, values)
        self._add_stretch(tool, None, 0.0, values)
        # The controller's own word on the tool is stronger.
        if tool == self.tool or not (self.reading and self.reading.tool):
            self._change_tool(tool, values)
            self.load.expect_change()
        return Update(tool, changed, tool == self.tool and self.reading is not None)

    def on_measurement(self, tool: str | None, results: Mapping[str, float]) -> None:
        """A result, such as roughness, belongs to the tool's last cut."""
        if last := self.experience.last_cuts.get(tool or self.tool or ""):
            measured = {name: [value] for name, value in results.items()}
            self.experience.add(
                Stretch(last.tool, last.motion, last.given, 0, measured, is_inspection=True)
            )

    def problem(self, now_s: float) -> Problem | Hold:
        if self.reading is None or not self.is_fresh(now_s):
            silence = f"No live telemetry within stale_after_s = {self.machine.stale_after_s:g}."
            return Hold("stale", self._why_stale or silence)
        state, motion = self.reading.state, self.reading.motion
        if state == "cutting" and isinstance(motion, Hold):
            return motion
        moving = None if isinstance(motion, Hold) else motion
        problem = pose(
            self.machine, state, self.tool, self.reported.get(self.tool or "", {}), moving
        )
        if isinstance(problem, Hold) or moving is None:
            return problem
        if self.load.alarm and self.load.alarm.alarm == "load_drop":
            return Hold("not_cutting", self.load.alarm.detail)
        if isinstance(steady := self._settler.motion(now_s, self.machine.settle_s), Hold):
            return steady
        problem.motion, problem.last_target = steady, self.last_targets.get(self.tool)
        problem.last_advice = self.uptake.last_advice.get(self.tool)
        return in_phase(problem, self.load.phase)

    def _change_tool(self, tool: str | None, values: Mapping[str, object]) -> None:
        if tool != self.tool or values.get("new_edge") is True:
            self.load.clear()
            self.tool, self.load = tool, LoadWatch(tool, self.alarm_news)

    def _settle(self, tool: str | None, reading: Reading, at_s: float) -> Motion | Hold | None:
        """None outside a cut."""
        if reading.state != "cutting" or not isinstance(reading.motion, Motion):
            self._settler.see_no_cut(at_s)
            return None
        sent, settle_s = reading.values.get("diameter_mm"), self.machine.settle_s
        diameter_mm = sent if isinstance(sent, float) else None
        self._settler.see(tool, reading.motion, reading.dials, diameter_mm, at_s, settle_s)
        return self._settler.motion(at_s, settle_s)

    def _watch_load(self, reading: Reading, at_s: float, is_same_cut: bool) -> bool:
        """Whether the load calls for another answer."""
        recipe = self.machine.tools.get(self.tool or "")
        if recipe is None or recipe.adaptive is None:
            return bool(self.alarm_news)
        sent, phase = reading.values.get(recipe.adaptive.signal), self.load.phase
        load = float(sent) if self._steady and isinstance(sent, int | float) else None
        if not (is_same_cut and is_at_speed(reading.motion, self._steady)):
            self.load.expect_change()
        self.load.see(recipe.adaptive, load, at_s)
        return phase != self.load.phase or bool(self.alarm_news)

    def _live_through(
        self, tool: str | None, reading: Reading, before: Motion | Hold | None, sent_s: float
    ) -> None:
        """The time since the message before counts as cutting if that one said so."""
        gap_s, self._sent_s = sent_s - self._sent_s, sent_s
        was_cutting = _cutting_motion(self.reading, before)
        minutes = min(max(gap_s, 0), self._lasts_s) / 60 if was_cutting else 0.0
        motion = _cutting_motion(reading, self._steady)
        if was_cutting and not (motion and tool == self.tool):
            self._add_stretch(self.tool, was_cutting, minutes, {})
            minutes = 0.0
        at_speed = is_at_speed(reading.motion, motion)
        self._add_stretch(tool, motion, minutes, reading.values, loads_count=at_speed)

    def _add_stretch(
        self,
        tool: str | None,
        motion: Motion | None,
        minutes: float,
        values: Mapping[str, object],
        *,
        loads_count: bool = False,
    ) -> None:
        if tool is None or tool not in self.machine.tools:
            return
        given = dict(self.reported[tool])
        wear_mm = None if values.get("wear_mm") is None else float(given["wear_mm"])
        if not motion and wear_mm is None:
            return
        measured = {
            name: [float(value)]
            for name in (self.machine.tools[tool].model.outputs if loads_count else ())
            if name in values and isinstance(value := values[name], _NUMBER) and 0 < value < 1e30
        }
        stretch = Stretch(tool, motion, given, minutes, measured, wear_mm)
        stretch.new_edge, stretch.target = values.get("new_edge") is True, self.uptake.target
        if motion:
            stretch.is_followed = self.uptake.is_followed(motion, automatic=self.machine.applies)
        self.experience.add(stretch)

    def _give(self, tool: str | None, values: Mapping[str, object]) -> tuple[Given, bool]:
        """Keeps the values that this tool's recipe uses: all of them or, on an error, none."""
        if tool is None or tool not in self.machine.tools:
            return {}, False
        recipe, known = self.machine.tools[tool], self.reported[tool]
        # Labels stay text: another model may number them differently.
        sent = {
            name: label_of(value)
            if name in recipe.model.categories
            else recipe.model.given_number(name, value)
            for name in recipe.accepted
            if (value := values.get(name)) is not None and value != known.get(name)
        }
        if not sent:
            return {}, False
        changed = {name: value for name, value in sent.items() if known.get(name) != value}
        urgent = any(differs(name, known.get(name), value) for name, value in changed.items())
        known.update(changed)
        return changed, urgent


def _cutting_motion(reading: Reading | None, steady: Motion | Hold | None) -> Motion | None:
    """The steady motion, or the reported one while that has not settled."""
    if isinstance(steady, Hold) and reading and isinstance(reading.motion, Motion):
        return reading.motion
    return steady if isinstance(steady, Motion) else None
