"""Gives each operation of a program its speed, and each block its feed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Numbers, Rows
from edgeopt.cutting.shop import Spindle
from edgeopt.errors import InputError
from edgeopt.gcode.moves import Mark, Notice
from edgeopt.gcode.writing import EDIT, Edits, rewrite
from edgeopt.gcode.writing.plan import has
from edgeopt.plan.cautions import stock_cautions
from edgeopt.plan.costing import Costing, for_least_cost, never_dearer
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.ladder import OBJECTIVE
from edgeopt.plan.proof import Ceilings, ceilings_of
from edgeopt.plan.schedule import RequestedFeeds, schedule
from edgeopt.plan.segments import starts_of, stretches
from edgeopt.plan.setup import Freedom, Setup
from edgeopt.plan.speeds import Choice, Search
from edgeopt.plan.stamp import stamp_of
from edgeopt.plan.timing import Course
from edgeopt.plan.tool_work import ToolWork

_AT_ITS_LIMIT = 0.92
_WORTH_TELLING = 0.01


class State(NamedTuple):
    """The program before or after, by segment."""

    n_rpm: Numbers
    f_mm_min: Numbers
    time_s: Numbers
    peak_force_n: Numbers


@dataclass(frozen=True)
class Outcome:
    """`binding` is by segment, and a place in `keys`."""

    found: Engagements
    before: State
    after: State
    binding: Any
    keys: list[str]
    notices: list[Notice]
    stamp: list[str]
    speed: Numbers  # by segment, the number of the S word afterwards
    speed_bindings: dict[int, str]  # by the line of each S word, what keeps it from rising
    controlled_s: float | None  # the cycle with new speeds, where the spindle is not stated
    costing: Costing

    @property
    def pieces(self) -> Rows:
        """The first segment of each block that will be written."""
        return starts_of(stretches(self.found.segments.move, np.nan_to_num(self.after.f_mm_min)))

    def written(self) -> bytes:
        return rewrite(self.found.program, *self.changes(), self.stamp)

    def changes(self) -> tuple[Edits, Numbers]:
        """The new feeds and speeds, as the writer takes them."""
        segments, firsts = self.found.segments, self.pieces
        edits = np.zeros(len(firsts), EDIT)
        edits["move"], edits["f_mm_min"] = segments.move[firsts], self.after.f_mm_min[firsts]
        edits["until"] = np.maximum.reduceat(segments.until, firsts)
        program, speeds = self.found.program, self.speed[starts_of(segments.move)]
        is_kept, is_surface = speeds == program.words["speed"], has(program, Mark.SURFACE_SPEED)
        speeds[is_surface & ~is_kept] /= program.words["speed"][is_surface & ~is_kept]
        return edits, np.where(is_kept, np.nan, speeds)


@np.errstate(all="ignore")  # NaN and infinity are answers, which the guard refuses
def optimise(found: Engagements, setup: Setup, freedom: Freedom, search: Search) -> Outcome:
    """Raises InputError if the program crashes in its stated stock."""
    if crash := found.crash:
        raise InputError(
            f"line {crash.line}: {crash.detail}. Correct the program, or the stock or the tool "
            "if that is not as given. Nothing is written."
        )
    setup, segments = for_least_cost(setup), found.segments
    spindle = "manual" if freedom.keep_speed else setup.machine.spindle
    course = Course(found.program.moves, segments.move, segments.length_mm, setup.drives)
    programmed = course.run(found.column("f_mm_min"))
    ceilings = ceilings_of(
        found, setup, programmed.reached_mm_min, lambda _: freedom.allow_more_force
    )
    works: list[ToolWork | None] = [
        it and ToolWork(found, ceilings, setup, freedom, at) for at, it in enumerate(setup.tools)
    ]
    costing = Costing(found, setup._replace(tools=[it.mounted if it else None for it in works]))
    rewriting = _Rewriting(found, setup, freedom, ceilings, [*filter(None, works)], course, costing)

    controlled_s, choices = None, rewriting.speeds(search) if spindle != "manual" else {}
    speeds = {line: each for line, each in choices.items() if each.speed != each.programmed}
    if spindle is None:
        if speeds and (planned := rewriting.planned(speeds))[0].is_faster.any():
            controlled_s = float(course.run(planned[1]).time_s.sum())
        speeds = {}
    every, f_mm_min = rewriting.planned(speeds)
    notices = [*found.notices, *stock_cautions(found, setup), *_new_speeds(every, speeds)]
    for work in rewriting.works:
        notices += work.judge(every, f_mm_min)

    def state(n_rpm: Numbers, f_mm_min: Numbers, time_s: Numbers | None = None) -> State:
        forces_n = np.zeros(len(n_rpm))
        for work in rewriting.works:
            work.peak_forces_n(f_mm_min / n_rpm, forces_n)
        return State(
            n_rpm, f_mm_min, course.run(f_mm_min).time_s if time_s is None else time_s, forces_n
        )

    before = state(every.programmed_rpm, every.programmed, programmed.time_s)
    after = state(every.n_rpm, f_mm_min)
    if abs(after.time_s.sum() - before.time_s.sum()) <= _WORTH_TELLING * before.time_s.sum():
        detail = "the time hardly changes. `binding` says what holds each block"
        notices.append(Notice(int(found.program.moves["line"][0]), "nothing_to_gain", detail))
    is_held_back = f_mm_min < _AT_ITS_LIMIT * every.allowed
    binding = np.where(is_held_back, every.key("neighbour"), every.binding)
    stamp = stamp_of(found.program, setup)
    told = ceilings.keys, notices, stamp
    spun = every.speed, _speed_bindings(every, choices, spindle), controlled_s
    return Outcome(found, before, after, binding, *told, *spun, costing)


class _Rewriting(NamedTuple):
    found: Engagements
    setup: Setup
    freedom: Freedom
    ceilings: Ceilings
    works: list[ToolWork]
    course: Course
    costing: Costing

    def speeds(self, search: Search) -> dict[int, Choice]:
        """By the line of each S word that may change."""
        every = FeedLimits(self.found, self.ceilings, self.freedom.keep_moves)
        return {line: it for work in self.works for line, it in work.speeds(every, search).items()}

    def planned(self, speeds: Mapping[int, Choice]) -> tuple[FeedLimits, Numbers]:
        """With these speeds, but for those that would make the part dearer."""
        every = self._limits(speeds)

        def limits_at(n_rpm: Numbers) -> FeedLimits:
            undone = every.speed_line[(n_rpm < every.n_rpm) & (every.programmed > 0)].tolist()
            return self._limits({line: speeds[line] for line in speeds.keys() - {*undone}})

        is_mended = np.isin(every.speed_line, [line for line, it in speeds.items() if it.mends])
        feeds = partial(_feeds, setup=self.setup)
        return never_dearer(self.costing, self.course, every, limits_at, feeds, is_mended)

    def _limits(self, speeds: Mapping[int, Choice]) -> FeedLimits:
        every = FeedLimits(self.found, self.ceilings, self.freedom.keep_moves)
        for line, choice in speeds.items():
            every.set_speed(line, choice.speed)
        for work in self.works:
            work.allow(every)
        return every


def _feeds(every: FeedLimits, setup: Setup) -> Numbers:
    found, base = every.found, every.base()
    is_feed, is_fixed = (found.kind != Kind.RAPID) & (base > 0), every.with_its_line(every.is_fixed)
    requested = RequestedFeeds(
        found.segments.length_mm,
        np.where(is_feed, base, np.inf),
        np.where(is_feed, np.where(is_fixed, base, every.allowed), np.inf),
        is_fixed | ~is_feed,
        (every.whole_line, every.variable_groups(is_fixed), _wall_groups(found, base, is_fixed)),
    )
    feeds = schedule(requested, setup.drives.acceleration_mm_s2)
    kept = every.unchanged()
    step = found.program.words["feed_step_mm_min"][found.segments.move] * kept / every.programmed
    lowest = np.minimum(np.ceil(max(setup.machine.f_mm_min[0], 1e-6) / step) * step, base)
    rounded = np.maximum(np.floor(feeds / step + 1e-6) * step, lowest)
    is_same = (feeds >= kept * (1 - 1e-8)) & (rounded < kept + step * 0.999)
    return np.where(is_feed & ~is_same, rounded, kept)


def _wall_groups(found: Engagements, base: Numbers, is_fixed: Any) -> Rows:
    """A finishing pass keeps one feed for as long as the programmer gave it one."""
    is_pass = (found.finishing_pass >= 0) & ~is_fixed & (base > 0)
    return np.where(is_pass, stretches(found.finishing_pass, base), -1)


def _speed_bindings(
    every: FeedLimits, choices: Mapping[int, Choice], spindle: Spindle | None
) -> dict[int, str]:
    lines, firsts = np.unique(every.speed_line * (every.programmed > 0), return_index=True)
    bindings = {}
    for line, speed in zip(lines.tolist(), every.speed[firsts].tolist(), strict=True):
        if line not in choices:
            bindings[line] = "spindle" if spindle == "manual" else "left_alone"
        elif speed == choices[line].speed:
            bindings[line] = choices[line].binding or OBJECTIVE
        else:
            bindings[line] = OBJECTIVE if spindle else "spindle"
    return {line: key for line, key in bindings.items() if line}


def _new_speeds(every: FeedLimits, speeds: Mapping[int, Choice]) -> Iterator[Notice]:
    for line, (speed, was, _, mends) in speeds.items():
        if mends and speed < was:
            yield Notice(line, "slowed", f"S goes from {was:g} to {speed:g}, to keep {mends}")
    if len(rows := np.flatnonzero(every.is_faster)):
        lines = np.unique(every.speed_line[rows])
        more = f", the first of {len(lines)} changes" if len(lines) > 1 else ""
        was = every.found.program.words["speed"][every.found.segments.move[rows[0]]]
        change = f"{was:g} to {every.speed[rows[0]]:g}"
        yield Notice(int(every.speed_line[rows[0]]), "new_speed", f"S goes from {change}{more}")
