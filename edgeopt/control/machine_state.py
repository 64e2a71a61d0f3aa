"""What is known of one machine now. Times are seconds on any clock that only moves forward."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgeopt.control.advice_log import AdviceLog
from edgeopt.control.ahead.following import cut_met, follow
from edgeopt.control.ahead.lookahead import Lookahead, line_of
from edgeopt.control.ahead.programmed import from_file
from edgeopt.control.changes import is_reprogrammed
from edgeopt.control.consistency import CLAMPED, ClampWatch, reconciled
from edgeopt.control.cut_log import CutLog
from edgeopt.control.given import GivenValues, Source
from edgeopt.control.load_watch import Alarms, in_phase
from edgeopt.control.orders import Orders
from edgeopt.control.reactions import Reactions
from edgeopt.control.reading import Readback, Reading
from edgeopt.control.route import Visit
from edgeopt.control.settling import Settler
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.problem import (
    AdviceBasis,
    OverrideBounds,
    Problem,
    ProtectiveOverride,
    State,
    pose,
)
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError
from edgeopt.plan.inference import Cut

_SIZES, _LOADED = ("ap_mm", "ae_mm"), "loaded"
_OVERTAKEN_S = 0.05
_TRIAL = (
    OverrideBounds(0.0, 1000.0, 97.0),
    AdviceBasis(
        "given",
        detail="A slower spindle needs a feed override that works, so that is tried.",
        binding=("feed_trial",),
    ),
)


class Update(NamedTuple):
    """`urgent` asks for an answer at once, and `is_protective` for one that waits for nothing."""

    tool: str | None
    urgent: bool
    is_protective: bool = False


class MachineState:
    """`revision` rises with each new fact that could make earlier advice wrong."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.revision, self.answers = machine, 0, 0
        self.tool: str | None = None
        self.tool_as_sent: str | None = None
        self._is_tool_from_context = False
        self.given = GivenValues()
        self.last_targets: dict[str | None, Setting] = {}
        self.advice_log, self.alarms = AdviceLog(), Alarms()
        self.cut_log = CutLog(self.given, self.advice_log)
        self.reactions, self._clamp = Reactions(self.alarms), ClampWatch()
        self.runs = self.cut_log.runs
        self.lookahead = Lookahead(self.alarms)
        self.orders = Orders()
        self.protected_revision = -1  # advice from before this one has been overtaken
        self.last_hold: Hold | None = None  # if the last answer was one
        # The last message that was sent, with its inputs and its setup, for the page.
        self.last_answer: tuple[dict[str, Any], dict[str, Any], str | None] | None = None
        # The tool, its motion, the cut that it met, and when.
        self.last_cut: tuple[str | None, Motion | None, Cut, float] = None, None, (), -math.inf
        self.reading: Reading | None = None
        self._settler = Settler()
        self.steady: Motion | Hold | None = None
        self._measured_at = self._fresh_until = -math.inf
        self._lasts_s = 0.0
        self._posed: tuple[Mapping[str, float | str], Problem] | None = None
        self._why_stale: str | None = "No telemetry has arrived yet."

    @property
    def activity(self) -> tuple[str | None, State | None]:
        return self.tool, self.reading.state if self.reading else None

    @property
    def is_calm(self) -> bool:
        """Nothing is settling, and no reaction is under way."""
        is_at_rest = not (self.alarms.of_the_cut or self.orders.protective(self.tool))
        return self._settler.is_steady and self.reactions.is_calm and is_at_rest

    def is_fresh(self, now_s: float) -> bool:
        return now_s <= self._fresh_until

    def adopt(self, machine: Machine) -> None:
        """A new configuration."""
        self.machine, self.revision = machine, self.revision + 1
        self.tool = self.tool_as_sent and machine.tool_key(self.tool_as_sent)
        self.given.follow_recipes(machine.tools)
        self.reactions.expect_change()  # another model may not know the loads seen so far
        self.lookahead.adopt()

    def unsaved_memories(self) -> dict[str, str | None]:
        """By name. None has ended."""
        memories = {name: self.orders.stored(name) for name in self.orders.unsaved}
        self.orders.unsaved.clear()
        if self.lookahead.loaded.is_unsaved:
            memories[_LOADED] = self.lookahead.loaded.stored()
        return memories

    def restore_memory(self, name: str, text: str) -> None:
        if name == _LOADED:
            self.lookahead.loaded.restore(text)
        else:
            self.orders.restore(name, text)

    def on_telemetry(
        self,
        reading: Reading,
        now_s: float,
        age_s: float,
        *,
        sent_s: float | None = None,
        lasts_s: float | None = None,
        epoch_s: float = 0.0,
    ) -> Update:
        """`age_s` is how old the message was on arrival; infinite for a backlog.

        `sent_s` is on the sender's own clock, and times the cutting. `lasts_s` stands in for
        `stale_after_s`. `epoch_s` dates the given values.
        """
        machine, last, before, values = self.machine, self.reading, self.steady, reading.values
        was_fresh, measured_at = now_s <= self._fresh_until, now_s - age_s if age_s > 0 else now_s
        if was_fresh and measured_at < self._measured_at - _OVERTAKEN_S:
            return Update(None, False)  # overtaken by a newer message
        named = self._named_tool(reading)
        tool = named and machine.tool_key(named)
        if reading.g96_diameter_mm:
            reading = self._with_diameter(reading)
            values = reading.values
        has_changed, urgent = self._give(tool, values, "telemetry", epoch_s)
        program = values.get("program")
        if program != self.given.program and isinstance(program, str):
            urgent |= self.given.follow_program(program)
        if not was_fresh:
            self._settler = Settler()
        self.steady = steady = self._settle(tool, reading, max(measured_at, now_s - 3600))
        if last is None or last.state != reading.state or tool != self.tool:
            urgent = True
        urgent = urgent or is_reprogrammed(before, steady)
        sent_s = now_s if sent_s is None else sent_s
        taken_s = epoch_s - max(age_s, 0) if age_s < math.inf else sent_s
        met, may_follow = None, self._note_run(reading, tool, taken_s)
        if may_follow:
            told, times_s = self.given.by_tool.get(tool or "", {}), (sent_s, measured_at, now_s)
            ahead, log = self.lookahead, self.advice_log
            has_news, is_due = follow(ahead, machine, tool, reading, told, log, times_s)
            has_changed = has_changed or has_news
            met = cut_met(ahead, self.written_values().get(MATERIAL))
        self.cut_log.see_reading(
            machine, self.tool, tool, reading, steady, sent_s, self._lasts_s, met
        )
        if urgent:  # only now, as the time up to this reading was spent under the old advice
            self.advice_log.target = None
        self._lasts_s = machine.stale_after_s if lasts_s is None else lasts_s
        self._measured_at, self._fresh_until = measured_at, measured_at + self._lasts_s
        self._change_tool(named, tool, values)
        self.reading, self._why_stale = reading, None
        is_same_cut, protective = not urgent and before == steady, False
        if is_fresh := now_s <= self._fresh_until:
            if isinstance(steady, Motion):
                self.last_cut = tool, steady, self.lookahead.present_cut, now_s
            if met:
                self.reactions.load.expect_change()
            protective, is_reacting = self._react(reading, measured_at, urgent, is_same_cut)
            urgent |= self.orders.pass_time(now_s) or is_reacting or not was_fresh
        elif age_s < math.inf:
            limit = f"stale_after_s = {self.machine.stale_after_s:g}"
            self._why_stale = f"The last message was older than {limit} on arrival. Check clocks."
        self.revision += urgent or has_changed or not is_same_cut or not is_fresh
        if may_follow and (urgent := urgent or is_due):
            self.lookahead.delay.ask()
        return Update(tool, urgent and is_fresh, protective)

    def goes_on_at(self, measured_at_s: float, now_s: float) -> bool:
        """Whether a reading is in order, and leaves the machine as fresh or as stale as it is."""
        if now_s > self._fresh_until:
            return now_s > measured_at_s + self._lasts_s
        return measured_at_s >= self._measured_at - _OVERTAKEN_S

    def go_on(
        self, values: Mapping[str, object], measured_at_s: float, now_s: float, sent_s: float
    ) -> None:
        """For a reading that only confirms the last one."""
        self._measured_at, self._fresh_until = measured_at_s, measured_at_s + self._lasts_s
        self._settler.see_same(max(measured_at_s, now_s - 3600))
        self.lookahead.delay.hear(now_s, now_s - measured_at_s)
        self.cut_log.see_same(values, sent_s)

    def on_loss(self, why: str) -> Update:
        """The source is known to be dead, so there is no need to wait for `stale_after_s`."""
        self._fresh_until, self._why_stale, self._lasts_s = -math.inf, why, 0.0
        self.revision += 1
        return Update(None, True)

    def on_context(
        self,
        named: str | None,
        values: Mapping[str, object],
        ended: Sequence[str] = (),
        epoch_s: float = 0.0,
    ) -> Update:
        """`ended` names the values that go back to the recipe's."""
        self.revision += 1
        named = self.tool_as_sent if named is None else named
        ends_material = MATERIAL in ended
        is_for_all = bool(values.get("clear") or values.get(MATERIAL) or ends_material)
        if not (named or is_for_all):
            raise InputError("it names no tool, and no tool is known yet")
        tool = self.machine.tool_key(named) if named else None
        self._give(tool, values, "context", epoch_s)  # first, so that a bad value changes nothing
        if values.get("clear"):
            self.given.clear()
            self.lookahead.distrust = None
            self._give(tool, values, "context", epoch_s)
        if ends_material:
            tools = self.machine.tools.items()
            self.given.end((key, MATERIAL) for key, its in tools if its.takes_material)
        if tool is not None:
            self.given.end((tool, name) for name in ended)
            self.cut_log.see_context(self.machine, tool, values)
            # The controller's own word on the tool is stronger.
            if tool == self.tool or not (self.reading and self.reading.tool):
                self._is_tool_from_context = not (self.reading and self.reading.tool)
                self._change_tool(self.tool_as_sent if tool == self.tool else named, tool, values)
        is_for_now = tool == self.tool or is_for_all
        if is_for_now:
            self.reactions.expect_change()
        return Update(tool, is_for_now and self.reading is not None)

    def on_wear(self, tool: str, values: Mapping[str, object], epoch_s: float) -> None:
        """Unlike a context, it does not say that this tool is in the spindle."""
        self._give(tool, values, "context", epoch_s)
        self.cut_log.see_context(self.machine, tool, values)
        if tool == self.tool:
            self._change_tool(self.tool_as_sent, tool, values)

    def chatter_key(self, tool: str) -> str:
        """Another tool under the same number has other lobes."""
        return f"{tool} {self.machine.tools[tool].name}"

    def problem(self, now_s: float) -> Problem | ProtectiveOverride | Hold:
        reading, machine, reactions = self.reading, self.machine, self.reactions
        if self.orders.paused:
            return self.orders.paused
        if reading is None or not now_s <= self._fresh_until:
            silence = f"No live telemetry within stale_after_s = {machine.stale_after_s:g}."
            return Hold("stale", self._why_stale or silence)
        state, motion = reading.state, reading.motion
        if state == "cutting" and (lack := self.lookahead.lack_of_place(self.tool, machine.tools)):
            return lack
        if state == "cutting" and isinstance(motion, Hold):
            return motion
        given = self.known_values()
        if state != "cutting" or not isinstance(motion, Motion):
            return pose(machine, state, self.tool, given, None)
        if (recipe := machine.tools.get(self.tool or "")) and recipe.is_tap:
            return pose(machine, state, self.tool, given, None)  # not even by a protective override
        if reaction := reactions.answer(machine, motion, reading.readback, now_s):
            return reaction
        if answer := self.orders.protective(self.tool) or self.lookahead.distrust:
            return answer
        is_clamped = reading.g96_diameter_mm and reading.values.get("diameter_mm") is None
        if is_clamped and self.lookahead.source != "program":
            return CLAMPED
        if isinstance(problem := self._pose(given, motion), Hold):
            return problem
        steady, readback = self._settler.motion(now_s, machine.settle_s), reading.readback
        if (readback.tells_speed or readback.tells_feed) and isinstance(steady, Motion):
            most = self._unreported_percents(readback)
            steady = reconciled(steady, readback, most, reading.clamp_rpm)
        ahead = self.lookahead
        is_in_file = ahead.source == "program" and not ahead.check.mismatches.suspected
        if ahead.place and is_in_file and not readback.tells_feed:
            steady = from_file(ahead.place.here, motion, readback) or steady
        if isinstance(steady, Hold):
            return steady
        problem.motion, problem.last_target = steady, self.last_targets.get(self.tool)
        problem.last_advice = self.advice_log.last_advice.get(self.tool)
        problem.measured, problem.ceiling = reactions.peak.peaks(), reactions.overload.ceiling
        if self.orders.heard:
            problem.heard = self.orders.heard.get(self.chatter_key(self.tool or ""), ())
        problem.clamp_rpm, problem.is_half_way = reading.clamp_rpm, reactions.pair.is_half_way
        if reactions.pair.is_feed_in_doubt:
            problem.ahead, problem.basis = _TRIAL
        return problem if self.lookahead.source else in_phase(problem, reactions.load.phase)

    def written_values(self, tool: str | None = None) -> Mapping[str, float | str]:
        """From messages, and under those the material of the program's job file."""
        told, place = self.given.by_tool.get(tool or self.tool or "", {}), self.lookahead.place
        if place and place.track.material:
            return {MATERIAL: place.track.material, **told}
        return told

    def known_values(self, tool: str | None = None) -> Mapping[str, float | str]:
        """While it looks ahead, with a stand-in for the cut, which the plan replaces."""
        written, recipe = self.written_values(tool), self.machine.tools.get(tool or self.tool or "")
        if not (self.lookahead.source and recipe):
            return written
        lightest = {name: recipe.model.ranges.get(name, (0.0, 0.0))[0] for name in _SIZES}
        return {**written, **lightest}

    def _note_run(self, reading: Reading, tool: str | None, epoch_s: float) -> bool:
        """Returns whether there may be anything to follow, as on most machines there is not."""
        ahead, program, line = self.lookahead, self.given.program, reading.values.get("line")
        if program is not None:
            sent = line if type(line) is int else None
            visit, locator = Visit(sent, reading.state, tool, epoch_s), ahead.locator
            if locator.fix and reading.state not in ("idle", "alarm"):
                begins = self.runs.see_found(program, visit, locator.fix.part_age_s)
            else:  # a way that fits no file is no part of this one
                is_astray = locator.why and program == locator.program
                begins = self.runs.see(
                    program, sent, "idle" if is_astray else reading.state, epoch_s, tool
                )
            if begins or program != ahead.wanted:
                ahead.begin_run(program, is_at_start=begins)
        recipe = self.machine.tools.get(tool or "")
        return bool(ahead.source or line_of(reading.values) or (recipe and recipe.infers_cut))

    def _pose(self, given: Mapping[str, float | str], motion: Motion) -> Problem | Hold:
        """The given values are checked again only when they, the tool or the machine change."""
        machine = self.machine
        if self._posed and self._posed[0] == given:
            known = self._posed[1]
            if known.machine is machine and known.recipe is machine.tools.get(self.tool or ""):
                return Problem(machine, known.recipe, dict(known.given), motion)
        posed = pose(machine, "cutting", self.tool, given, motion)
        if isinstance(posed, Hold):
            return posed
        self._posed = dict(given), posed
        return Problem(machine, posed.recipe, dict(posed.given), motion)

    def _unreported_percents(self, readback: Readback) -> tuple[float, float]:
        """In `auto`, no override is higher than we have set it."""
        machine = self.machine
        if machine.applies and not (readback.spindle and readback.feed):
            return self.advice_log.highest_percents
        return machine.spindle_override_percent[1], machine.feed_override_percent[1]

    def _named_tool(self, reading: Reading) -> str | None:
        """A controller that knows no tool may be told of it by `context`."""
        if reading.tool:
            self._is_tool_from_context = False
        if reading.tool is None or self._is_tool_from_context:
            return self.tool_as_sent
        return reading.tool or None

    def _change_tool(
        self, named: str | None, tool: str | None, values: Mapping[str, object]
    ) -> None:
        self.tool_as_sent = named
        if tool != self.tool or values.get("new_edge") is True:
            self.alarms.change_tool(tool)
            self.tool, self.reactions = tool, Reactions(self.alarms)

    def _with_diameter(self, reading: Reading) -> Reading:
        if not (reading.g96_diameter_mm and isinstance(reading.motion, Motion)):
            return reading
        if self._clamp.is_clamped(reading.motion, reading.clamp_rpm, self.machine.n_rpm[1]):
            return reading
        return reading._replace(values={**reading.values, "diameter_mm": reading.g96_diameter_mm})

    def _settle(self, tool: str | None, reading: Reading, at_s: float) -> Motion | Hold | None:
        """None outside a cut."""
        if reading.state != "cutting" or not isinstance(reading.motion, Motion):
            self._settler.see_no_cut(at_s)
            return None
        sent, settle_s = reading.values.get("diameter_mm"), self.machine.settle_s
        diameter_mm = sent if isinstance(sent, float) else None
        return self._settler.see(
            tool, reading.motion, reading.readback, diameter_mm, at_s, settle_s
        )

    def _react(
        self, reading: Reading, at_s: float, is_new_cut: bool, is_same_cut: bool
    ) -> tuple[bool, bool]:
        """Whether a protective override is due, and whether any answer is."""
        recipe, reactions = self.machine.tools.get(self.tool or ""), self.reactions
        protective = is_due = False
        if recipe and self.steady and isinstance(motion := reading.motion, Motion):
            if is_new_cut:
                reactions.expect_change()
                reactions.overload.expect_change(at_s)
            elif not is_same_cut:
                reactions.load.expect_change()
            facts = self.machine, recipe, motion, self.steady, reading
            protective, is_due = reactions.see(
                *facts, at_s, is_foreseen=bool(self.lookahead.source)
            )
        elif recipe:
            reactions.see_no_cut(recipe, at_s)
        return protective, is_due or bool(self.alarms.news)

    def _give(
        self, tool: str | None, values: Mapping[str, object], source: Source, epoch_s: float
    ) -> tuple[bool, bool]:
        tools, has_changed, is_urgent = self.machine.tools, False, False
        if tool is not None and tool in tools:
            has_changed, is_urgent = self.given.take(tool, tools[tool], values, source, epoch_s)
        if values.get(MATERIAL) and self.given.take_material(tools, values, source, epoch_s):
            return True, True
        return has_changed, is_urgent
