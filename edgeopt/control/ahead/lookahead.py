"""Follows a machine along its program, a taught part or its load, reading by reading.

This runs as each message arrives. `adviser.py` turns what it finds into an answer.
"""

import logging
import math
from collections.abc import Callable, Container, Mapping
from typing import Any

from edgeopt.control.ahead import teaching
from edgeopt.control.ahead.checking import Check, Cutting
from edgeopt.control.ahead.delay import Delay
from edgeopt.control.ahead.holding import HeldLoad
from edgeopt.control.ahead.loaded import LoadedTexts
from edgeopt.control.ahead.locator import Locator
from edgeopt.control.ahead.mismatch import Mismatch
from edgeopt.control.ahead.operation import OperationSetting
from edgeopt.control.ahead.path import Point, point_of
from edgeopt.control.ahead.place import Place, Progress
from edgeopt.control.ahead.spindle import SpindleOverride
from edgeopt.control.ahead.window import Window
from edgeopt.control.estimate import Estimate
from edgeopt.control.load_watch import Alarms
from edgeopt.control.reading import Reading
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import NUMBER
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.overrides import SAME_PERCENT, Overrides
from edgeopt.cutting.problem import EngagementSource
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.spindle_load import Pace, measured_kw
from edgeopt.plan.inference import Corrections, Cut, sizes_of
from edgeopt.plan.job_plan import Plan
from edgeopt.plan.track import Kind, Track

log = logging.getLogger(__name__)

_NO_TOOL = Hold(
    "unknown_tool",
    "No tool is known. Name it in telemetry or context, or put the program in the machine's "
    "folder of programs, where it is found by its path.",
)
_WORTH_TELLING = 1.015
_MOST_LOADED = 3  # taught parts: a program, and subprograms that are reported by their names


def line_of(values: Mapping[str, object]) -> int | None:
    line = values.get("line")
    return int(line) if isinstance(line, NUMBER) and 0 < line < 2**31 else None


class Lookahead:
    """`source` is None while the given values stand.

    `profiles` has None for a part that is only in the history. `unsaved` names the changed ones.
    """

    def __init__(self, alarms: Alarms) -> None:
        self.source: EngagementSource | None = None
        self.wanted: str | None = None
        self.why_no_file: str | None = None
        self.distrust: Hold | None = None
        self.place: Place | None = None
        self.profiles: dict[str, list[teaching.Taught] | None] = {}
        self.loaded, self.locator = LoadedTexts(), Locator()
        self.unsaved: set[str] = set()
        self.lesson: list[teaching.Taught] | None = None
        self.delay, self.window, self.held, self._pace = Delay(), Window(), HeldLoad(), Pace()
        self.check = Check(self.window, self._pace)
        self.plans: dict[str, tuple[Plan, Corrections]] = {}  # by tool
        self.ordered: dict[str, tuple[tuple[object, ...], Callable[[], Plan]]] = {}
        self.operation: OperationSetting | None = None
        self.spindle = SpindleOverride()
        self.operation_at = -1  # at the last answer
        self.answered_level = self.check.level
        self.present_cut: Cut = ()
        self.track_changes = 0  # after each, the next reading must look for its place
        self.measured_at_s = -math.inf
        self._alarms = alarms
        self._file: Track | None = None
        self._newest: Track | None = None
        self._taught: Track | None = None
        self._is_distrust_for_run = self._has_taught_a_cut = False
        self._last: tuple[float, Motion | None, Point | None] = -math.inf, None, None

    @property
    def is_teaching(self) -> bool:
        return self.lesson is not None and self._has_taught_a_cut

    @property
    def remark(self) -> str | None:
        """Why the advice does not rest on the program's file."""
        taught = "This part is being taught, so no feed is raised." * self.is_teaching
        why = None if self.source == "taught" else self.why_no_file
        why = self.locator.why.detail if self.locator.why and not why else why
        return " ".join(filter(None, (why, taught))) or None

    @property
    def unloaded(self) -> str | None:
        """The running program, if its taught part has yet to be read."""
        return self.wanted if self.wanted and self.profiles.get(self.wanted, True) is None else None

    def located(
        self, machine: Machine, values: Mapping[str, Any], sent_s: float, age_s: float
    ) -> Mapping[str, Any]:
        """Where the controller reports a position and no line, with what the file tells."""
        locator, name = self.locator, values["program"]
        if values["missing_input"]:
            return locator.set_aside(values)
        if name is None and not (locator.names_program and self.wanted == locator.program):
            name = self.wanted
        named = (name, self._newest if name == self.wanted else None) if name else None
        return locator.filled(machine, values, named, sent_s, age_s)

    def lack_of_place(self, tool: str | None, tools: Container[str | None]) -> Hold | None:
        """With a tool that the controller names, the next source stands in for a place."""
        fix, why = self.locator.fix, self.locator.why
        is_placed = self.place or self.distrust or tool not in tools
        if fix and not (fix.track is self._file and is_placed):
            return Hold("missing_input", self.why_no_file or f'"{fix.name}" has just been found.')
        if tool is None and self.locator.is_needed and not (fix or why):
            return Hold("missing_input", self.why_no_file) if self.why_no_file else _NO_TOOL
        return why if why and (tool is None or why.reason != "missing_input") else None

    def take_profile(self, program: str, readings: list[teaching.Taught] | None) -> None:
        """From the history. With no readings, the part is taught anew."""
        if self.profiles.get(program, True) is None:
            del self.profiles[program]
            if readings:
                self.profiles[program] = readings
                self.track_changes += 1

    def unload_profiles(self) -> None:
        """Call it only if they can be read again. The last to be loaded or taught stay."""
        loaded = [name for name, readings in self.profiles.items() if readings]
        for name in loaded[:-_MOST_LOADED]:
            if name != self.wanted and name not in self.unsaved:
                self.profiles[name] = None

    def adopt(self) -> None:
        """What was worked out for the old configuration's tools may not hold for the new."""
        self._taught, self.present_cut, self.plans, self.ordered = None, (), {}, {}
        self.held.let_go()
        self._lose_place()

    def has_file(self, track_or_why: Track | str) -> bool:
        return track_or_why is self._file

    def offer(self, program: str, track_or_why: Track | str, newest: Track | str = "") -> None:
        """`newest` is the file's track while the controller may still have an older text."""
        if program != self.wanted:
            return
        track = track_or_why if isinstance(track_or_why, Track) else None
        self._newest = track or (newest if isinstance(newest, Track) else None)
        self.why_no_file = None if track else str(track_or_why)
        if track is not self._file:
            if track and program in self.profiles:
                self.forget(program)
            self._file, self.distrust, self.lesson = track, None, None if track else self.lesson
            self._lose_place()

    def forget(self, program: str | None = None) -> None:
        """The next part is taught anew, and a file that was distrusted gets another chance."""
        if (program := program or self.wanted) and program in self.profiles:
            del self.profiles[program]
            self.unsaved.add(program)
        if program == self.wanted:
            self._taught = self.distrust = self.lesson = None
            self._lose_place()

    def begin_run(self, program: str | None, *, is_at_start: bool) -> None:
        """Also call it when the program's name changes."""
        if self.wanted and self.lesson and teaching.is_worth_keeping(self.lesson):
            self.profiles[self.wanted] = self.lesson
            self.unsaved.add(self.wanted)
        if program != self.wanted:
            self.wanted, self._file, self._taught = program, None, None
            self.why_no_file = self.distrust = self._newest = None
            self.plans, self.ordered = {}, {}
        elif self._is_distrust_for_run:
            self.distrust = None
        is_known = self._file or self.locator.fix or program in self.profiles
        self.lesson = [] if is_at_start and not is_known else None
        self._has_taught_a_cut = False
        if self._is_distrust_for_run:
            self._alarms.clear("load_drop")
        self._lose_place()

    def see(
        self,
        machine: Machine,
        tool: str | None,
        reading: Reading,
        told: Mapping[str, object],
        sent_s: float,
        measured_at_s: float,
    ) -> None:
        """`told` are the tool's values from messages. `sent_s` is on the sender's clock."""
        values, recipe = reading.values, machine.tools.get(tool or "")
        motion = reading.motion if isinstance(reading.motion, Motion) else None
        motion = motion if reading.state == "cutting" else None
        line, point = line_of(values), point_of(values)
        progress = self._progress(machine, reading, motion, sent_s)
        gap_s, was_at = sent_s - self._last[0], self._last[2]
        self._last, self.measured_at_s = (sent_s, motion, point), measured_at_s
        self._pace.see(motion, sent_s)
        load_kw = self.load_kw(machine, recipe, values, motion, told) if recipe and motion else None
        can_infer = bool(recipe and sizes_of(recipe)) and not ("ap_mm" in told or "ae_mm" in told)
        if self.lesson is not None and line and reading.state not in ("idle", "alarm"):
            known_kw = None
            if can_infer and load_kw is not None:
                known_kw = load_kw / max(self._pace.highest, 0.3)
            way = was_at, point, progress.least_mm
            self._learn(teaching.taught_by(tool or "", line, reading, known_kw, *way))
        track = self._file or (self._taught_track(machine) if can_infer else None)
        if (fix := self.locator.fix) and fix.track is not track:
            track = None
        self.present_cut, self.check.is_even = (), False
        if not motion:
            self.check.estimator.interrupt()
        if track and line and recipe and not self.distrust and (fix or not self.locator.told):
            self.source = "program" if track is self._file else "taught"
            if not ((place := self.place) and place.track is track):
                place = self.place = Place(track, machine.lines_ahead, is_exact=track is self._file)
            if fix:
                place.take(fix.spans, is_located=motion is not None and len(fix.spans) == 1)
            else:
                place.see(line, point if motion else None, progress)
            if place.is_exact and 0 <= place.operation < len(track.operations):
                self.check.enter(track.operations[place.operation].block)
            if motion:
                self.window.feed_share = self._pace.feed_share if progress.least_mm else 0.0
                for number in place.here_numbers[:1]:
                    self.present_cut = self.window.cut_of(track, number)
                now = Cutting(tool, line, motion, reading.readback, load_kw, sent_s)
                if mismatch := self.check.see(machine, place, now, self.delay.highest_percent):
                    self._distrust(machine, line, mismatch)
        elif recipe and can_infer and recipe.infers_cut and not self.distrust and motion:
            self.source = None if load_kw is None else "load"
            if load_kw is not None:
                block = self.held.see(tool or "", motion, load_kw, self._pace, gap_s)
                if (limit := self.window.by_load.get(block)) and (cuts := limit.table.cuts[0]):
                    self.present_cut = cuts[-1][0]
        else:
            self.source = None
            self.held.let_go()

    def load_kw(
        self,
        machine: Machine,
        recipe: Recipe,
        values: Mapping[str, object],
        motion: Motion,
        told: Mapping[str, object],
    ) -> float | None:
        """At the tool, and without what a learned net knows of this speed and feed."""
        load_kw = measured_kw(machine, recipe, values, motion.n_rpm)
        if load_kw and recipe.fits:
            job = {MATERIAL: self._file.material} if self._file and self._file.material else {}
            given = {**recipe.given, **job, **told, **dict(self.present_cut)}
            load_kw /= recipe.learned_pace(given, motion)
        return load_kw

    def news(
        self, now_s: float, feed_percent: float | None, *, applies: bool, can_rise: bool
    ) -> tuple[bool, bool]:
        """Whether the last advice may be too high now, and whether new advice is due.

        `feed_percent` is the override that stands, if it is ours to set.
        """
        window, answered, most = self.window, self.window.answered, None
        if not self.source:
            return False, False
        if self.source == "load" and (allowed := window.by_load.get(self.held.block)):
            most = allowed.percent
        elif self.source != "load" and self.place:
            most = window.feed_percent(self.place, self.delay, now_s - self.measured_at_s)
        if not (most and answered) or self.check.level is not self.answered_level:
            return True, True
        if self.source != "load" and (place := self.place):
            is_waiting = (spindle := self.spindle).percent != spindle.planned
            if place.operation != self.operation_at or (
                is_waiting and spindle.has_time(place.clear_s)
            ):
                return True, True
            if not applies:  # one setting stands for the operation
                return False, False
        is_lower = most < answered.feed_percent
        is_higher = most > answered.feed_percent * _WORTH_TELLING
        is_ending = now_s + 2 * self.delay.period_s >= window.answered_at_s + answered.lasts_s
        # A lower feed is asked for until it shows, as a message may be lost.
        is_open = feed_percent and (
            feed_percent > most + SAME_PERCENT or (can_rise and not self.delay.is_waiting)
        )
        return is_lower, bool(is_lower or is_higher or is_ending or is_open)

    def see_spindle(self, reading: Reading) -> bool:
        """Whether a raised spindle has just reached its speed, or lost it."""
        if self.spindle.percent <= 100 and not self.spindle.is_up:
            return False
        n_rpm, place, actual = reading.values.get("n_rpm"), self.place, None
        if (
            place
            and isinstance(n_rpm, NUMBER)
            and 0 <= place.operation < len(operations := place.track.operations)
        ):
            actual = 100 * n_rpm / (operations[place.operation].block.n_rpm or math.inf)
        return self.spindle.see(100 * (reading.readback.spindle or 0), actual)

    def _taught_track(self, machine: Machine) -> Track | None:
        if self._taught is None and (readings := self.profiles.get(self.wanted or "")):
            self._taught = teaching.taught_track(readings, machine.tools)
            self.check.use_estimate(Estimate(is_known=True))
        return self._taught

    def _lose_place(self) -> None:
        self.track_changes += 1
        self.place = self.source = self.window.answered = self.operation = None
        self.spindle, self.operation_at = SpindleOverride(), -1
        self.check.start_anew()

    def _progress(
        self, machine: Machine, reading: Reading, motion: Motion | None, sent_s: float
    ) -> Progress:
        gap_s, before = min(max(sent_s - self._last[0], 0.0), 1e6), self._last[1]
        least_mm = min(before.f_mm_min, motion.f_mm_min) / 60 * gap_s if before and motion else 0.0
        share = max(self.delay.highest_percent / 100, reading.readback.feed or 0)
        if not reading.readback.feed:
            share = (
                max(share, 1.0) if not machine.applies else machine.feed_override_percent[1] / 100
            )
        is_still = reading.state in ("idle", "alarm") and before is None and gap_s < 0.5
        return Progress(least_mm * (gap_s < machine.stale_after_s), gap_s * share * (not is_still))

    def _learn(self, taught: teaching.Taught) -> None:
        assert self.lesson is not None
        self._has_taught_a_cut |= taught.kind in (Kind.CUT, Kind.KEEP)
        if len(self.lesson) < teaching.MOST_READINGS:
            self.lesson.append(taught)

    def _distrust(self, machine: Machine, line: int, certain: Mismatch) -> None:
        what = "file" if self.source == "program" else "taught part"
        why = f'"{self.wanted}" does not fit its {what} at line {line}: {certain.words}.'
        log.warning("%s: %s", machine.name, why)
        if certain.kind == "light":
            self._alarms.sound("load_drop", f"{why} The tool may be broken or the part missing.")
        elif self.source == "taught":
            self.forget()
        rest = None if certain.kind == "heavy" else Overrides(100.0, 100.0)
        self.distrust = Hold("inconsistent", f"{why} Every raise is given back.", rest)
        self._is_distrust_for_run = what != "file" or certain.kind in ("heavy", "light")
        self.source = None
