"""Follows a machine along its program, a taught part or its load, reading by reading.

This runs as each message arrives, so it uses no model. `foresight.py` fills in what needs one.
"""

import logging
import math
from collections.abc import Mapping, Sequence

from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import EngagementSource, Hold, Motion
from edgeopt.cutting.shop import Machine
from edgeopt.machines.ahead import teaching
from edgeopt.machines.ahead.delay import Delay
from edgeopt.machines.ahead.inference import Cut, diameter_mm_of, sizes_of
from edgeopt.machines.ahead.misfit import Misfit, MisfitWatch, misfit_of
from edgeopt.machines.ahead.place import Place, Point, Progress
from edgeopt.machines.ahead.sight import Sight
from edgeopt.machines.ahead.spindle_load import LAG_S, UNSHOWN, Pace, measured_kw, rounded_up_kw
from edgeopt.machines.ahead.surprise import Surprise
from edgeopt.machines.ahead.weighing import Scale
from edgeopt.machines.load_watch import Alarms
from edgeopt.machines.material_bias import is_faint
from edgeopt.machines.overload import NUMBER
from edgeopt.machines.reading import Reading
from edgeopt.programs.track import Block, Kind, Track

log = logging.getLogger(__name__)

_FAR_ABOVE = {"program": 1.9, "taught": 1.6}
_VANISHED, _EVEN, _WORTH_TELLING = 0.25, 0.9, 1.015
_DRIFT_READINGS, _JUMP = 50, 0.15
_LOAD_FALLS_S = 0.5  # a load that is not foreseen counts at once, and is forgotten this slowly
_KINDS = {"rapid": Kind.RAPID, "tapping": Kind.SYNCHRONIZED, "threading": Kind.SYNCHRONIZED}


def line_of(values: Mapping[str, object]) -> int | None:
    line = values.get("line")
    return int(line) if isinstance(line, NUMBER) and 0 < line < 2**31 else None


def _point_of(values: Mapping[str, object]) -> Point | None:
    x, y, z = values.get("x_mm"), values.get("y_mm", 0.0), values.get("z_mm")
    is_known = isinstance(x, NUMBER) and isinstance(z, NUMBER)
    return (x, y if isinstance(y, NUMBER) else 0.0, z) if is_known else None  # type: ignore[return-value]


class Lookahead:
    """`source` is None while the given values stand. `unsaved` names profiles that have changed."""

    def __init__(self, alarms: Alarms) -> None:
        self.source: EngagementSource | None = None
        self.wanted: str | None = None
        self.why_no_file: str | None = None
        self.distrust: Hold | None = None
        self.place: Place | None = None
        self.profiles: dict[str, list[teaching.Taught]] = {}
        self.unsaved: set[str] = set()
        self.lesson: list[teaching.Taught] | None = None
        self.delay, self.sight, self.misfits = Delay(), Sight(), MisfitWatch()
        self.scale, self.surprise = Scale(), Surprise()
        self.load_block: Block | None = None
        self.present_cut: Cut = ()
        self.is_even = False  # whether the load now measures `present_cut` alone
        self.drift = 1.0  # of a taught part's load
        self.measured_at_s = -math.inf
        self._alarms, self._pace = alarms, Pace()
        self._file: Track | None = None
        self._taught: Track | None = None
        self._is_distrust_for_run = self._has_taught_a_cut = False
        self._last: tuple[float, Motion | None, Point | None] = -math.inf, None, None
        self._held_kw = 0.0

    @property
    def is_teaching(self) -> bool:
        return self.lesson is not None and self._has_taught_a_cut

    @property
    def remark(self) -> str | None:
        """Why the advice does not rest on the program's file."""
        taught = "This part is being taught, so no feed is raised." * self.is_teaching
        why = None if self.source == "taught" else self.why_no_file
        return " ".join(filter(None, (why, taught))) or None

    def offer(self, program: str, track_or_why: Track | str) -> None:
        if program != self.wanted:
            return
        is_track = isinstance(track_or_why, Track)
        track = track_or_why if isinstance(track_or_why, Track) else None
        self.why_no_file = None if is_track else str(track_or_why)
        if track is not self._file:
            if track and program in self.profiles:
                self.forget(program)
            self._file, self.distrust, self.lesson = track, None, None if track else self.lesson
            self._lose_place()

    def forget(self, program: str | None = None) -> None:
        """The next part is taught anew, and a file that was distrusted gets another chance."""
        if (program := program or self.wanted) and self.profiles.pop(program, None):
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
            self.why_no_file = self.distrust = None
        elif self._is_distrust_for_run:
            self.distrust = None
        self.lesson = [] if is_at_start and not (self._file or program in self.profiles) else None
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
        line, point = line_of(values), _point_of(values)
        progress = self._progress(machine, reading, motion, sent_s)
        gap_s, was_at = sent_s - self._last[0], self._last[2]
        self._last, self.measured_at_s = (sent_s, motion, point), measured_at_s
        self._pace.see(motion, sent_s)
        load_kw = measured_kw(machine, recipe, values, motion.n_rpm) if recipe and motion else None
        can_infer = bool(recipe and sizes_of(recipe) and not told.keys() & {"ap_mm", "ae_mm"})
        if self.lesson is not None and line and reading.state not in ("idle", "alarm"):
            known_kw = load_kw if can_infer else None
            self._learn(tool or "", line, reading, known_kw, progress, (was_at, point))
        track = self._file or (self._taught_track(machine) if can_infer else None)
        infers = recipe and can_infer and recipe.infers_cut and not self.distrust
        self.present_cut, self.is_even = (), False
        if load_kw is None:
            self.scale.interrupt()
        if track and line and recipe and not self.distrust:
            self.source = "program" if track is self._file else "taught"
            if not (self.place and self.place.track is track):
                self.place = Place(track, machine.lines_ahead, is_exact=track is self._file)
            self.place.see(line, point if motion else None, progress)
            if motion:
                self.sight.feed_share = (
                    progress.least_mm and motion.f_mm_min / motion.overridden(100, 100)[1]
                )
                self._check(machine, tool, reading, motion, line, load_kw, sent_s)
        elif infers and motion and load_kw is not None:
            self.source = "load"
            self._hold_load(tool or "", motion, load_kw, gap_s)
        else:
            self.source, self._held_kw = None, 0.0

    def news(
        self, now_s: float, feed_percent: float | None, *, can_rise: bool
    ) -> tuple[bool, bool]:
        """Whether the last advice may be too high now, and whether new advice is due.

        `feed_percent` is the override that stands, if it is ours to set.
        """
        sight, answered, most = self.sight, self.sight.answered, None
        if not self.source:
            return False, False
        if self.source == "load" and (allowed := sight.by_load.get(self.load_block)):  # type: ignore[arg-type]
            most = allowed.feed_percent
        elif self.source != "load" and self.place:
            view = sight.view(self.place, self.delay, now_s - self.measured_at_s)
            most = view and view.feed_percent
        if not (most and answered) or self.surprise.is_news:
            return True, True
        is_lower = most < answered.feed_percent
        is_higher = most > answered.feed_percent * _WORTH_TELLING
        is_ending = now_s + 2 * self.delay.period_s >= sight.answered_at_s + answered.lasts_s
        # A lower feed is asked for until it shows, as a message may be lost.
        is_open = feed_percent and (
            feed_percent > most + 1 or (can_rise and not self.delay.is_waiting)
        )
        return is_lower, bool(is_lower or is_higher or is_ending or is_open)

    def _taught_track(self, machine: Machine) -> Track | None:
        if self._taught is None and (readings := self.profiles.get(self.wanted or "")):
            sizes_mm = {key: diameter_mm_of(recipe) for key, recipe in machine.tools.items()}
            self._taught, self.drift = teaching.taught_track(readings, sizes_mm), 1.0
        return self._taught

    def _lose_place(self) -> None:
        self.place, self.source, self.misfits = None, None, MisfitWatch()
        self.sight.answered = None
        self.surprise = Surprise()
        self.scale.interrupt()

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

    def _learn(
        self,
        tool: str,
        line: int,
        reading: Reading,
        load_kw: float | None,
        progress: Progress,
        points: Sequence[Point | None],
    ) -> None:
        assert self.lesson is not None
        kind, motion = _KINDS.get(reading.state, Kind.UNKNOWN), reading.motion
        taught = teaching.Taught(tool, line, kind, point=points[1])
        if reading.state == "cutting" and isinstance(motion, Motion):
            n_rpm, f_mm_min = (float(f"{value:.4g}") for value in motion.overridden(100, 100))
            way_mm = progress.least_mm
            if way_mm and points[0] and points[1]:
                way_mm = max(way_mm, math.dist(points[0], points[1]))
            if load_kw is not None:
                kind = Kind.KEEP if teaching.is_plunge(*points) else Kind.CUT
                self._has_taught_a_cut = True
            taught = teaching.Taught(
                *(tool, line, kind, n_rpm, f_mm_min, motion.per_rev),
                round(60 * way_mm / f_mm_min, 4),
                round((load_kw or 0.0) / max(self._pace.highest, 0.3), 3),
                points[1],
            )
        if len(self.lesson) < teaching.MOST_READINGS:
            self.lesson.append(taught)

    def _hold_load(self, tool: str, motion: Motion, load_kw: float, gap_s: float) -> None:
        faded_kw = self._held_kw * math.exp(-max(gap_s, 0.0) / _LOAD_FALLS_S)
        lagging = max((self._pace.now + self._pace.highest) / 2, 0.3)
        rise_kw, self._held_kw = load_kw / lagging - self._held_kw, max(load_kw / lagging, faded_kw)
        coming_kw = self._held_kw + UNSHOWN * rise_kw * (rise_kw > _JUMP * self._held_kw)
        old = self.load_block.load_kw if self.load_block else None
        is_noise = old and 0.9 * old < coming_kw <= old
        held_kw = old if is_noise else rounded_up_kw(coming_kw)
        n_rpm, f_mm_min = (float(f"{value:.3g}") for value in motion.overridden(100, 100))
        self.load_block = Block(tool, Kind.CUT, n_rpm, f_mm_min, motion.per_rev, load_kw=held_kw)
        if allowed := self.sight.by_load.get(self.load_block):
            self.present_cut = allowed.cut

    def _check(
        self,
        machine: Machine,
        tool: str | None,
        reading: Reading,
        motion: Motion,
        line: int,
        load_kw: float | None,
        now_s: float,
    ) -> None:
        place = self.place
        assert place is not None
        recent = place.blocks(LAG_S * self.delay.highest_percent / 100, 0.05)
        misfit = misfit_of(recent, tool, motion, reading.readback) if recent else None
        if line > place.track.last_line and (self.source == "program" or load_kw):
            misfit = Misfit("line", f"line {line} lies past its end")
        if place.here:
            self.present_cut = self.sight.cut_of(place.here[0])
        if load_kw is not None and recent and not misfit:
            misfit = self._weigh(machine, recent, load_kw, now_s)
        if misfit:
            self.scale.interrupt()
        elif load_kw is not None:
            self.scale.see(machine, place, self.sight, self._pace.now, load_kw, now_s)
        if not (certain := self.misfits.see(misfit, now_s)):
            return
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

    def _weigh(
        self, machine: Machine, recent: Sequence[Block], load_kw: float, now_s: float
    ) -> Misfit | None:
        foreseen = [self.sight.foreseen_kw(block) for block in recent]
        self.surprise.pass_time(now_s)
        if any(map(math.isnan, foreseen)):
            return None
        most_kw, least_kw = max(foreseen) * self._pace.highest, min(foreseen) * self._pace.now
        self.is_even = self._pace.is_steady and min(foreseen) > _EVEN * max(foreseen)
        self.is_even &= all(block.kind == Kind.CUT and block.is_sure for block in recent)
        words = f"the load is {load_kw:.3g} kW where it should be {most_kw:.3g} kW"
        if is_faint(machine, "power_kw", load_kw - _FAR_ABOVE[self.source or ""] * most_kw, 1):
            if not is_faint(machine, "power_kw", most_kw, 1):
                is_exact = self.is_even and self.scale.shown_kw > _EVEN**2 * most_kw
                self.surprise.see(load_kw / (self.scale.shown_kw if is_exact else most_kw), now_s)
        else:
            return Misfit("heavy", words)
        if not self.is_even or is_faint(machine, "power_kw", least_kw / 2, 1):
            return None
        if load_kw < _VANISHED * least_kw:
            return Misfit("light", words)
        if self.source == "taught":
            self.drift += (load_kw / most_kw - self.drift) / _DRIFT_READINGS
        return None
