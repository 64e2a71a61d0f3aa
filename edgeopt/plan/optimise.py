"""Gives each operation of a program its speed, and each block its feed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Numbers, Rows
from edgeopt.errors import InputError
from edgeopt.gcode.moves import Notice
from edgeopt.gcode.writing import EDIT, rewrite
from edgeopt.plan.cautions import stock_cautions
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.proof import ceilings_of
from edgeopt.plan.schedule import RequestedFeeds, schedule
from edgeopt.plan.segments import starts_of, stretches
from edgeopt.plan.setup import Freedom, Setup
from edgeopt.plan.speeds import Search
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
    controlled_s: float | None  # the cycle with new speeds, where the spindle is not stated

    @property
    def pieces(self) -> Rows:
        """The first segment of each block that will be written."""
        return starts_of(stretches(self.found.segments.move, np.nan_to_num(self.after.f_mm_min)))

    def written(self) -> bytes:
        segments, firsts = self.found.segments, self.pieces
        edits = np.zeros(len(firsts), EDIT)
        edits["move"], edits["f_mm_min"] = segments.move[firsts], self.after.f_mm_min[firsts]
        edits["until"] = np.maximum.reduceat(segments.until, firsts)
        speeds = np.where(self.after.n_rpm == self.before.n_rpm, np.nan, self.after.n_rpm)
        return rewrite(self.found.program, edits, speeds[starts_of(segments.move)], self.stamp)


@np.errstate(all="ignore")  # NaN and infinity are answers, which the guard refuses
def optimise(found: Engagements, setup: Setup, freedom: Freedom, search: Search) -> Outcome:
    """Raises InputError if the program crashes in its stated stock."""
    if crash := found.crash:
        raise InputError(
            f"line {crash.line}: {crash.detail}. Correct the program, or the stock or the tool "
            "if that is not as given. Nothing is written."
        )
    segments, spindle = found.segments, "manual" if freedom.keep_speed else setup.machine.spindle
    course = Course(found.program.moves, segments.move, segments.length_mm, setup.drives)
    programmed = course.run(found.column("f_mm_min"))
    ceilings = ceilings_of(
        found, setup, programmed.reached_mm_min, lambda _: freedom.allow_more_force
    )
    places = [place for place, each in enumerate(setup.tools) if each]
    works = [ToolWork(found, ceilings, setup, freedom, place) for place in places]

    def allowed(search: Search | None) -> tuple[FeedLimits, list[Notice]]:
        every = FeedLimits(found, ceilings, freedom.keep_moves)
        return every, [notice for work in works for notice in work.allow(every, search)]

    def state(n_rpm: Numbers, f_mm_min: Numbers, time_s: Numbers | None = None) -> State:
        forces_n = np.zeros(len(n_rpm))
        for work in works:
            work.peak_forces_n(f_mm_min / n_rpm, forces_n)
        return State(
            n_rpm, f_mm_min, course.run(f_mm_min).time_s if time_s is None else time_s, forces_n
        )

    controlled_s = None
    if spindle is None and ((every := allowed(search)[0]).n_rpm > every.programmed_rpm).any():
        controlled_s = float(course.run(_feeds(every, setup)).time_s.sum())
    every, notices = allowed(search if spindle == "controlled" else None)
    f_mm_min = _feeds(every, setup)
    notices += [*found.notices, *stock_cautions(found, setup), *_new_speeds(every)]
    for work in works:
        notices += work.judge(every, f_mm_min)
    before = state(every.programmed_rpm, every.programmed, programmed.time_s)
    after = state(every.n_rpm, f_mm_min)
    if abs(after.time_s.sum() - before.time_s.sum()) <= _WORTH_TELLING * before.time_s.sum():
        detail = "the time stays as it was. `binding` says what holds each block"
        notices.append(Notice(int(found.program.moves["line"][0]), "nothing_to_gain", detail))
    is_held_back = f_mm_min < _AT_ITS_LIMIT * every.allowed
    binding = np.where(is_held_back, every.key("neighbour"), every.binding)
    stamp = stamp_of(found.program, setup)
    return Outcome(found, before, after, binding, ceilings.keys, notices, stamp, controlled_s)


def _feeds(every: FeedLimits, setup: Setup) -> Numbers:
    found, base = every.found, every.base()
    is_feed, is_fixed = (found.kind != Kind.RAPID) & (base > 0), every.with_its_line(every.is_fixed)
    requested = RequestedFeeds(
        found.segments.length_mm,
        np.where(is_feed, base, np.inf),
        np.where(is_feed, np.where(is_fixed, base, every.allowed), np.inf),
        is_fixed | ~is_feed,
        (every.whole_line, _wall_groups(found, base, is_fixed)),
    )
    feeds = schedule(requested, setup.drives.acceleration_mm_s2)
    step = found.program.words["feed_step_mm_min"][found.segments.move]
    lowest = np.minimum(np.ceil(max(setup.machine.f_mm_min[0], 1e-6) / step) * step, base)
    rounded = np.maximum(np.floor(feeds / step + 1e-6) * step, lowest)
    is_same = (feeds >= every.programmed * (1 - 1e-8)) & (rounded < every.programmed + step * 0.999)
    return np.where(is_feed & ~is_same, rounded, every.programmed)


def _wall_groups(found: Engagements, base: Numbers, is_fixed: Any) -> Rows:
    """A finishing pass keeps one feed for as long as the programmer gave it one."""
    is_pass = (found.finishing_pass >= 0) & ~is_fixed & (base > 0)
    return np.where(is_pass, stretches(found.finishing_pass, base), -1)


def _new_speeds(every: FeedLimits) -> Iterator[Notice]:
    rows = np.flatnonzero((every.n_rpm > every.programmed_rpm) & (every.programmed > 0))
    if len(rows):
        lines = np.unique(every.speed_line[rows])
        more = f", the first of {len(lines)} changes" if len(lines) > 1 else ""
        change = f"{every.programmed_rpm[rows[0]]:g} to {every.n_rpm[rows[0]]:g}"
        yield Notice(int(every.speed_line[rows[0]]), "new_speed", f"S goes from {change}{more}")
