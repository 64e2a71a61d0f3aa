"""The limits of a cut: those that were written, and a tool's own, which nobody had to write."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edgeopt.cutting import chatter, laws
from edgeopt.cutting.cutter import STRESS, Cutter
from edgeopt.cutting.heard_chatter import heard_bands
from edgeopt.cutting.laws import ToolCut
from edgeopt.cutting.mechanics import peak_share, strength_mpa
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import CHIP, OPEN, Range

THINNEST_SHARE = 0.5  # of the usual feed, for a tool with modes
_FEEDS = ("chip_mm", "fz_mm", "f_mm_rev")
_FORCES = ("force_n", "torque_nm", "peak_force_n", "deflection_mm", STRESS)
_LONG_TOOL_DEFLECTION = 0.02, 0.05  # of the diameter: the second only where less would rub
_TAPER_WIDTHS, _LEAST_TAPER = 5, 0.25  # a parting feed falls from this many blade widths
_A_HAIR = 1.001  # keeps the programmed point inside a limit that is taken from it


class Rules(NamedTuple):
    """A recipe's limits with its tool's own, and the speeds at which this cut may chatter."""

    limits: Mapping[str, Range]
    unstable_rpm: Sequence[Range] = ()


def rules_of(problem: Problem) -> Rules:
    cutter = problem.recipe.cutter
    limits, unstable = _of_tool(cutter, problem) if cutter else (problem.recipe.limits, ())
    if problem.heard:
        unstable = [*unstable, *heard_bands(problem.heard, problem.given.get("ap_mm"))]
    return Rules(limits, unstable)


def limits_of(problem: Problem) -> Mapping[str, Range]:
    """With nothing programmed, there is no chip to compare with."""
    limits = rules_of(problem).limits
    if problem.motion or CHIP not in limits:
        return limits
    return {name: limit for name, limit in limits.items() if name != CHIP}


def _of_tool(cutter: Cutter, problem: Problem) -> Rules:
    """What the user wrote stands in place of ours, but the strength can only be lowered."""
    tool, cut, written = cutter.tool, cutter.cut(problem.given), problem.recipe.limits
    most = {name: written.get(name, OPEN)[1] for name in _FORCES}
    most[STRESS] = min(most[STRESS], strength_mpa(tool))
    wear_mm = problem.given.get("wear_mm", 0.0)
    least, highest = _feeds(cutter, problem, cut)
    if "deflection_mm" in cutter.limited and most["deflection_mm"] == math.inf:
        size_mm = tool.shank_mm or tool.diameter_mm
        aim_mm, last_mm = (share * size_mm for share in _LONG_TOOL_DEFLECTION)
        cutting_mm = cut.upper("deflection_mm", 1.5 * least, wear_mm)
        most["deflection_mm"] = min(max(aim_mm, cutting_mm), last_mm)
    if problem.motion and _is_proven(cutter, problem):
        _believe(cutter, problem, cut, most)
    bearable = {name: cut.feed_for(name, most[name], wear_mm) for name in _FORCES}
    if cut.loads.runout_mm_rev:  # the tooth that stands out still cuts where the others rub
        least = min(least, max(min(bearable.values()) / 2, least / cut.loads.sharing_teeth))
    unstable: Sequence[Range] = ()
    if tool.modes:  # a thinner chip chatters sooner, so the lobes hold only above some feed
        usual = problem.motion.programmed_f_mm_rev if problem.motion else math.inf
        usual *= min(problem.ahead.most_feed_percent / 50, 1) if problem.ahead else 1
        least = max(least, THINNEST_SHARE * min(highest, cut.f_mm_rev, usual, *bearable.values()))
        unstable = chatter.unstable_speeds(tool, cut, least, problem.machine.n_rpm)
    if cutter.is_model:
        limits = _limits(cutter, problem, cut, (least, highest), unstable, most)
    else:
        low, high = written.get("f_mm_rev", OPEN)
        low = max(low, least) if tool.modes else low
        limits = {**written, "f_mm_rev": (low, min(high, bearable[STRESS]))}
    if tool.modes and problem.motion:
        now = problem.motion.n_rpm, max(problem.motion.f_mm_min / problem.motion.n_rpm, least)
        unstable = chatter.within_reach(unstable, tool, cut, *now, problem.machine.n_rpm)
    return Rules(limits, unstable)


def stress_doubt(cutter: Cutter, problem: Problem) -> float:
    """By how much the programmed stress's upper bound may pass what the stated facts give."""
    assert problem.motion
    cut, f_mm_rev = cutter.cut(problem.given), problem.motion.programmed_f_mm_rev
    guessed = cut.loads.runout_mm_rev * ("runout_mm" in cutter.tool.assumed)
    mc, teeth = cut.material.mc, cut.loads.sharing_teeth
    shares = [peak_share(f_mm_rev, runout, mc, teeth) for runout in (guessed, 0)]
    return float(laws.FORCE_DOUBT * shares[0] / shares[1])


def _feeds(cutter: Cutter, problem: Problem, cut: ToolCut) -> Range:
    """Per revolution. Rubbing never refuses a cut that is light, slow or programmed so."""
    machine, motion, written = problem.machine, problem.motion, problem.recipe.limits
    per_unit = dict(zip(_FEEDS, (1 / cut.loads.chip_mm, cutter.tool.teeth, 1), strict=True))
    highest = min(written.get(name, OPEN)[1] * per_unit[name] for name in _FEEDS)
    if highest == math.inf:
        highest = cut.f_mm_rev * (1.0 if motion else _taper(cutter, cut))
        if motion and _is_proven(cutter, problem):
            highest = max(highest, motion.programmed_f_mm_rev * _A_HAIR)
    reachable = [highest / 2, machine.f_mm_min[1] / max(machine.n_rpm[0], 1) / 2]
    if motion:
        left = min(problem.ceiling.feed_percent / 200, 1) if problem.ceiling else 1
        if ahead := problem.ahead:
            left = min(left, ahead.most_feed_percent / max(ahead.most_spindle_percent, 100) / 1.05)
        reachable.append(motion.programmed_f_mm_rev * 0.999 * left * _taper(cutter, cut) ** 2)
    return min(cut.least_f_mm_rev, *reachable), highest


def _is_proven(cutter: Cutter, problem: Problem) -> bool:
    """A program that we follow is believed over the handbook, but not over a maker."""
    return bool(problem.ahead and problem.ahead.least_spindle_percent and not cutter.tool.maker)


def _believe(cutter: Cutter, problem: Problem, cut: ToolCut, most: dict[str, float]) -> None:
    """A load limit that rests on a guess slows no program that we follow."""
    assert problem.motion
    f_mm_rev, wear_mm = problem.motion.programmed_f_mm_rev, problem.given.get("wear_mm", 0.0)
    for name in {STRESS, "deflection_mm"}.difference(problem.recipe.limits):
        proven = cut.upper(name, f_mm_rev, wear_mm) * _A_HAIR
        if name == STRESS and cutter.tool.has_known_strength:
            proven = min(proven, most[name] * stress_doubt(cutter, problem))
        most[name] = max(most[name], proven)


def _taper(cutter: Cutter, cut: ToolCut) -> float:
    """Near the centre the speed is gone, and the part breaks off under a full feed."""
    if cutter.tool.type != "parting":
        return 1.0
    share = cut.loads.diameter_mm / (_TAPER_WIDTHS * cutter.tool.width_mm)
    return min(max(share, _LEAST_TAPER), 1.0)


def _limits(
    cutter: Cutter,
    problem: Problem,
    cut: ToolCut,
    feeds: Range,
    unstable: Sequence[Range],
    most: Mapping[str, float],
) -> dict[str, Range]:
    machine, motion, written = problem.machine, problem.motion, problem.recipe.limits
    life_min, most_rpm = cut.life_min / laws.LIFE_DOUBT, cut.most_rpm
    if lobe_rpm := chatter.lobe_above(unstable, cut, machine.n_rpm[1]):
        life_min *= (cut.n_rpm / lobe_rpm) ** cut.terms.life_exponent
        most_rpm = max(most_rpm, lobe_rpm)
    if motion and _is_proven(cutter, problem):
        n_rpm, f_mm_rev = (
            motion.programmed_n_rpm * _A_HAIR,
            motion.programmed_f_mm_rev * _A_HAIR,
        )
        most_rpm = max(most_rpm, n_rpm)
        life_min = min(life_min, cut.life_at(n_rpm, f_mm_rev) / laws.LIFE_DOUBT)
    if motion and laws.may_chatter_unseen(cutter.tool):
        most_rpm = min(most_rpm, motion.programmed_n_rpm)
    teeth = cutter.tool.teeth if cutter.tool.is_mill else 1
    ours = {
        TOOL_LIFE: (life_min * 0.999, math.inf),
        "vc_m_min": (-math.inf, math.pi * cut.loads.diameter_mm * most_rpm / 1000),
        cutter.feed_name: (feeds[0] / teeth, feeds[1] / teeth),
        **{name: (-math.inf, most[name]) for name in _FORCES if name in cutter.limited},
    }
    if CHIP in cutter.limited:
        lowest = machine.feed_override_percent[0] + machine.override_step_percent
        ours[CHIP] = -math.inf, min(max(100 * _taper(cutter, cut), lowest), 100)
    limits = dict(written)
    for name, (low, high) in ours.items():
        said_low, said_high = written.get(name, OPEN)
        low = low if said_low == -math.inf else said_low
        limits[name] = low, high if said_high == math.inf or name in most else said_high
    return limits
