"""What the answer to each missing fact would gain.

The program is planned once more, with the likely answer to every question. A question is worth
what of that further gain would be lost without its answer alone.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Numbers
from edgeopt.cutting.speeds import hss_m_min
from edgeopt.plan.engagements import Kind
from edgeopt.plan.optimise import Outcome
from edgeopt.plan.setup import Setup
from edgeopt.plan.top_speed import hss_doubt
from edgeopt.service.missing import Gain, Missing

# Of the time of any cut, of a plain roughing cut, and of a move that may be one. These
# are rough means over public programs.
_SPEED_SHARE, _ROUGHING_SHARE, _FEED_SHARE = 0.2, 0.15, 0.03
# What a stock that is taken from the path may hold back: these feeds and speeds, and little else.
_FEEDS_OF_STOCK = dict.fromkeys(("original_force", "outside", "unknown_material"), _ROUGHING_SHARE)
_FEEDS_OF_STOCK["fragile"] = _FEED_SHARE  # most tools do go through the part
_SPEEDS_OF_STOCK, _STOCK_SHARE = ("long_tool", "spindle_curve", "empty_pass"), 0.005
_SPEED_WAITS_FOR = {"tool", "machine", "units", "material"}
_WORTH_SHOWING, _WORTH_ASKING = 0.003, 0.01  # of the cycle
_KEEP_THEIR_CHIP = (Kind.PLUNGE, Kind.RAMP, Kind.FINISH)
_NEVER_GAIN = (Kind.RAPID, Kind.POSITIONING, Kind.SYNCHRONIZED, Kind.FENCED)


class Question(NamedTuple):
    missing: Missing
    seconds: float
    basis: Literal["planned", "estimated"]

    @property
    def question(self) -> str:
        return self.missing.question

    @property
    def option(self) -> str:
        return self.missing.option

    def is_worth_showing(self, cycle_s: float) -> bool:
        return self.seconds > _WORTH_SHOWING * cycle_s

    def is_worth_asking(self, cycle_s: float) -> bool:
        return self.seconds > _WORTH_ASKING * cycle_s


class Planned(NamedTuple):
    outcome: Outcome
    setup: Setup


def priced(missing: Sequence[Missing], now: Planned, likely: Planned | None) -> list[Question]:
    """With no `likely` plan, all is estimated. The most valuable comes first."""
    outcome, questions = now.outcome, []
    lines = outcome.found.program.moves["line"]
    gains = {gain for each in missing if each.can_plan for gain, _ in each.needs}
    more_s = {gain: _saved_s(likely, gain) - _saved_s(now, gain) for gain in gains if likely}
    facts = {each.fact for each in missing}
    for each in missing:
        is_planned, seconds = bool(likely and each.can_plan), 0.0
        for gain, where in each.needs:
            its = np.unique(lines[np.broadcast_to(where, len(lines))])
            by_line = more_s[gain] if is_planned else _usual_s(likely or now, gain, facts)
            seconds += float(by_line[its].sum())
        if each.fact == "spindle":  # the plan itself has tried that answer alone
            after_s = float(outcome.after.time_s.sum())
            alone_s = after_s - (outcome.controlled_s or after_s)
            waits = facts & _SPEED_WAITS_FOR or ("substrate" in facts and not alone_s)
            if not waits or alone_s > seconds:
                is_planned, seconds = True, alone_s
        basis: Literal["planned", "estimated"] = "planned" if is_planned else "estimated"
        questions.append(Question(each, round(max(seconds, 0.0), 1), basis))
    return sorted(questions, key=lambda each: -each.seconds)


def _saved_s(plan: Planned, gain: Gain) -> Numbers:
    """By line, the part of a plan's saving that is of this kind."""
    outcome = plan.outcome
    before, after = outcome.before, outcome.after
    with np.errstate(all="ignore"):
        pace, paces = 1 / after.f_mm_min, 1 / before.f_mm_min
        share = (1 / _feeds_without(plan, gain) - pace) / (paces - pace)
    share = np.nan_to_num(share, nan=gain == "all").clip(0, 1)
    return _by_line(outcome, share * (before.time_s - after.time_s))


def _feeds_without(plan: Planned, gain: Gain) -> Numbers:
    (outcome, setup), is_air = plan, plan.outcome.found.kind == Kind.AIR
    was, new = outcome.before, outcome.after

    def at(n_rpm: Numbers) -> Numbers:
        n_rpm = np.minimum(np.maximum(n_rpm, was.n_rpm), new.n_rpm)
        return np.where(is_air, new.f_mm_min, new.f_mm_min * n_rpm / new.n_rpm)

    if gain == "cuts":
        return np.where(is_air, new.f_mm_min, was.f_mm_min)
    if gain == "feed":
        return np.minimum(was.f_mm_min * new.n_rpm / was.n_rpm, new.f_mm_min)
    if gain == "speed":
        return at(was.n_rpm)
    if gain == "carbide":
        return at(_hss_rpm(outcome, setup))
    if gain == "machine":
        is_feed = outcome.found.kind != Kind.RAPID
        top_rpm, top_mm_min = (np.nan_to_num(each[is_feed]).max(initial=0) for each in was[:2])
        return np.asarray(np.minimum(at(top_rpm), top_mm_min))
    return was.f_mm_min


def _hss_rpm(outcome: Outcome, setup: Setup) -> Numbers:
    """By segment. It is infinite where the programmed speed shows that the tool is no HSS."""
    rpm = [
        1000 * hss_m_min(each.material) / (math.pi * each.tool.diameter_mm) if each else np.inf
        for each in (*setup.tools, None)
    ]
    sure = [hss_doubt(each.material)[1] if each else 1.0 for each in (*setup.tools, None)]
    its, times = np.array([rpm, sure])[:, outcome.found.column("tool")]
    return np.where(outcome.before.n_rpm < times * its, its, np.inf)


def _usual_s(plan: Planned, gain: Gain, facts: Collection[str]) -> Numbers:
    """By line, a usual share of the time of the cuts that have gained nothing of this kind."""
    (outcome, setup), kind = plan, plan.outcome.found.kind
    was, new = outcome.before, outcome.after
    may_speed_up = "spindle" in facts or setup.machine.spindle == "controlled"
    room = 1.0 if "machine" in facts else 1 - np.nan_to_num(was.n_rpm) / setup.machine.n_rpm[1]
    speed = np.clip(room, 0, _SPEED_SHARE) * may_speed_up * ~(new.n_rpm > was.n_rpm)
    is_roughing = np.isin(kind, (Kind.CUT, Kind.OUTSIDE)) & ~outcome.found.is_fragile
    feed = np.where(is_roughing, _ROUGHING_SHARE, _FEED_SHARE) * ~np.isin(kind, _KEEP_THEIR_CHIP)
    feed *= ~(new.f_mm_min * was.n_rpm > 1.01 * was.f_mm_min * new.n_rpm)
    share = {
        "all": speed + feed,
        "cuts": speed + feed,
        "speed": speed,
        "machine": speed,
        "carbide": speed * np.isfinite(_hss_rpm(outcome, setup)),
        "feed": feed,
        "stock": _held_by_stock(outcome),
    }[gain]
    return _by_line(outcome, share * new.time_s * ~np.isin(kind, _NEVER_GAIN))


def _held_by_stock(outcome: Outcome) -> Numbers:
    found = outcome.found
    lines = [line for line, key in outcome.speed_bindings.items() if key in _SPEEDS_OF_STOCK]
    holds_speed = np.isin(found.program.words["speed_line"], lines)[found.segments.move]
    feed = np.array([_FEEDS_OF_STOCK.get(key, _STOCK_SHARE) for key in outcome.keys])
    return np.asarray(_SPEED_SHARE * holds_speed + feed[outcome.binding])


def _by_line(outcome: Outcome, values: Numbers) -> Numbers:
    count = outcome.found.program.source.line_count + 1
    return np.bincount(outcome.found.column("line"), values, count).astype(float)
