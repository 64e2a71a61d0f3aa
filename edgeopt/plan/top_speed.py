"""The highest speed that an S word may get, for the worst tool and material that fit."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgeopt.cutting.batch import Numbers, Rows
from edgeopt.cutting.laws import LIFE_FEED_EXPONENT
from edgeopt.cutting.materials import Material
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.tools import Tool
from edgeopt.gcode.moves import Mark
from edgeopt.plan.doubts import Trust
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.setup import Mounted, Setup
from edgeopt.plan.tool_cuts import is_taken_as_slot
from edgeopt.plan.workload import Workload
from edgeopt.stock import HeightMap

_MOST_SPEED_UP = 2.0
_THINNED_DIAMETERS, _MOST_THINNING, _THINNED_SHARE = 6, 1.3, 0.4
# Drill makers' tables take this share of the speed in a hole of so many diameters.
_DEEP_HOLES = (2, 3, 5, 8), (1.0, 0.9, 0.7, 0.6)
_SPEED = "limits.vc_m_min.max"
_HOLDER = np.outer([0.6, 1.0], np.exp(0.25j * np.pi * np.arange(8))).ravel()  # in diameters
_MOST_SAMPLES, _FIRST_SAMPLE = 20_000, 40


def as_it_reaches(found: Engagements, rows: Rows, mounted: Mounted) -> Mounted:
    """A cutter is at least as long as its cuts are deep, and as the walls that it goes down."""
    tool = mounted.tool
    if not tool.is_end_mill:
        return mounted
    rows = rows[(found.trust[rows] == Trust.FULL) | ~found.is_stated[rows]]
    reach_mm = depth_mm = float(found.engagement["contact_high_mm"][rows].max(initial=0))
    for left, own in found.by_set_up(rows[:: len(rows) // _MOST_SAMPLES + 1]):
        if isinstance(left, HeightMap):
            reach_mm = _highest_wall_mm(left, found.segments.end[own], tool, reach_mm)
    if "flute_length_mm" in tool.assumed:
        tool = replace(tool, flute_length_mm=max(tool.flute_length_mm, round(depth_mm + 0.005, 2)))
    if (reach_mm := round(reach_mm, 2)) > tool.stickout_mm:
        tool = replace(tool, stickout_mm=reach_mm, assumed=(*tool.assumed, "stickout_mm"))
    return mounted.with_tool(tool)


def _highest_wall_mm(left: HeightMap, tips: Numbers, tool: Tool, reach_mm: float) -> float:
    most_mm = left.highest_near(tips[:, 0], tips[:, 1], tool.diameter_mm) - tips[:, 2]
    for every in (_FIRST_SAMPLE, 1):  # a few show how high a wall must be to matter
        some = tips[np.flatnonzero(most_mm > max(reach_mm, tool.stickout_mm - 0.01))[::every]]
        around = (some[:, :2] @ [1, 1j])[:, None] + _HOLDER * tool.diameter_mm
        walls_mm = left.heights_at(around.real, around.imag) - some[:, 2:]
        reach_mm = float(walls_mm.max(initial=reach_mm))
    return reach_mm


def is_speed_free(every: FeedLimits, rows: Rows) -> bool:
    """`rows` are all the feed segments under one S word. We must answer for each of them."""
    found = every.found
    moves, move = found.program.moves, found.segments.move[rows]
    is_free = ~every.holds_speed[rows] & (found.trust[rows] > Trust.WRONG)
    is_free &= found.program.words["is_speed_free"][move]
    is_mixed = np.ptp(moves["tool"][move]) or np.ptp(moves["marks"][move] & Mark.SURFACE_SPEED)
    return bool(is_free.all() and not is_mixed)


def top_speed(
    every: FeedLimits, rows: Rows, work: Workload, mounted: Mounted, setup: Setup
) -> tuple[float, str]:
    """The highest number for the S word that drives these feed segments, and what holds it."""
    ratios = dict.fromkeys(_reasons_to_stay(every, rows, mounted, setup), 1.0)
    ratios = ratios or {
        **_allowed_by_machine(every, rows, work, setup),
        "spin_up": _while_starting(every, rows, mounted.tool),
        **_allowed_by_edge(every, rows, work, mounted),
        "doubled": _MOST_SPEED_UP,
    }
    reason = min(ratios, key=ratios.__getitem__)
    return float(work.speed[0] * max(ratios[reason], 1.0)), reason


def _reasons_to_stay(
    every: FeedLimits, rows: Rows, mounted: Mounted, setup: Setup
) -> Iterator[str]:
    found, (tool, recipe, material) = every.found, mounted
    is_plunge = (found.kind[rows] == Kind.PLUNGE) & (found.engagement["ap_mm"][rows] > 0)
    reasons = {
        "rewritten": found.program.is_stamped,
        "unknown_material": MATERIAL in setup.guessed,
        "may_melt": material.group == "plastic" or (setup.workpiece and setup.workpiece.may_melt),
        "blade": tool.type == "parting",  # it would throw the part that it cuts off
        "fragile": found.program.is_lathe and found.is_fragile[rows].any(),
        "bore": tool.type == "turning" and _may_bore(found, rows, tool),
        "plunge": not recipe.mechanics and is_plunge.any(),  # a shop's own model knows none
    }
    yield from filter(reasons.__getitem__, reasons)
    # A pass that lies off the stock may be in a part of which we know nothing.
    run_in_mm = tool.flute_length_mm * tool.is_on_lathe
    margins_mm = np.add((tool.diameter_mm, tool.diameter_mm, run_in_mm), setup.tolerance_mm)
    for left, own in found.by_set_up(rows[found.kind[rows] == Kind.EMPTY_PASS]):
        ends, box = found.segments.end[own], left.bounds
        if ((ends + margins_mm < box[:3]) | (ends - margins_mm > box[3:])).any():
            yield "empty_pass"


def _allowed_by_machine(
    every: FeedLimits, rows: Rows, work: Workload, setup: Setup
) -> dict[str, float]:
    """Times the programmed speed."""
    program, move = every.found.program, every.found.segments.move[rows]
    clamps_rpm, asked_rpm = (program.words[name][move] for name in ("top_rpm", "unclamped_rpm"))
    tops_rpm = {"n_rpm": min(setup.machine.n_rpm[1], setup.sure_top_rpm)}
    if program.is_lathe and np.isinf(clamps_rpm).any():
        tops_rpm["no_clamp"] = _proven_rpm(every, rows)
    if program.moves["marks"][move[0]] & Mark.SURFACE_SPEED:
        if every.is_per_rev[rows].all():  # where the spindle stops rising, so does the feed
            del tops_rpm["n_rpm"]
        # Where G96 stands at its clamp, a higher S changes nothing.
        ratios = {
            key: top / asked_rpm[clamps_rpm > top].max(initial=1e-9)
            for key, top in tops_rpm.items()
        }
        ratios["clamp"] = (work.clamp_rpm / work.programmed_rpm).max()
    else:
        tops_rpm["clamp"] = clamps_rpm.min()
        ratios = {key: top / asked_rpm[0] for key, top in tops_rpm.items()}
    fastest_mm_min = (work.f_mm_rev * work.programmed_rpm).max()
    return ratios | {"f_mm_min": setup.machine.f_mm_min[1] / fastest_mm_min}


def _while_starting(every: FeedLimits, rows: Rows, tool: Tool) -> float:
    """A first block keeps its F while the spindle starts, so a higher speed thins its chip."""
    found = every.found
    is_cut = (found.engagement["ap_mm"][rows] > 0) | is_taken_as_slot(found, rows, tool)
    cut_mm = found.segments.length_mm[rows] * is_cut
    thinned_mm = cut_mm[every.is_spinning_up[rows]].sum()
    if thinned_mm <= _THINNED_DIAMETERS * tool.diameter_mm:
        return math.inf
    return 1.0 if thinned_mm > _THINNED_SHARE * cut_mm.sum() else _MOST_THINNING


def _may_bore(found: Engagements, rows: Rows, tool: Tool) -> bool:
    """A bar that is guessed has no bore, so a pass in one seems to be buried."""
    met, start, end = found.engagement.take(rows), *found.segments.take(rows)[2:4]
    is_along = (abs(end - start)[:, 0] < 1e-6) & (met["ap_mm"] > 0)
    is_inside = met["diameter_mm"] < 2 * abs(end[:, 0]) + 1e-3
    is_buried = (met["ap_mm"] > tool.flute_length_mm) & ~found.is_stated[rows]
    length_mm = found.segments.length_mm[rows] * is_along
    return bool(2 * length_mm[is_inside | is_buried].sum() > length_mm.sum())


def _proven_rpm(every: FeedLimits, rows: Rows) -> float:
    """With no clamp, a chuck and its part have borne only what their set-up has run at."""
    frame = every.found.column("frame")
    is_cut = (every.found.kind != Kind.RAPID) & (every.programmed_rpm > 0)
    is_cut &= every.found.column("marks") & Mark.SURFACE_SPEED == 0
    own = (every.programmed_rpm[is_cut & (frame == each)] for each in np.unique(frame[rows]))
    return float(min(each.max(initial=0) for each in own))


def _allowed_by_edge(
    every: FeedLimits, rows: Rows, work: Workload, mounted: Mounted
) -> dict[str, float]:
    """Times the programmed speed, for what the guard does not know of the tool or its hole."""
    found, (tool, recipe, material) = every.found, mounted
    mechanics, problems = recipe.mechanics, work.stated.problems
    if not mechanics:
        return {}
    if tool.type == "drill" and not tool.maker:
        z_mm, cut = found.segments.end[rows, 2], mechanics.cut(problems[0].given)
        diameters = np.ptp(z_mm[found.engagement["ap_mm"][rows] > 0]) / tool.diameter_mm
        share = float(np.interp(diameters, *_DEEP_HOLES))
        is_doubt = "substrate" in tool.assumed
        key = "deep_hole" if share < _DEEP_HOLES[1][1] else "may_be_hss" if is_doubt else _SPEED
        return {key: cut.most_rpm * share / work.programmed_rpm[0]}
    is_told = tool.maker or "vc_m_min" in recipe.limits or "substrate" not in tool.assumed
    if is_told or material.group == "wood":  # in wood, HSS knives run faster than any router
        return {}
    as_hss, most, lasting = replace(mechanics, tool=replace(tool, substrate="hss")), [], []
    for each in problems:
        assert each.motion
        cut, n_rpm = as_hss.cut(each.given), each.motion.programmed_n_rpm
        finer = cut.f_mm_rev / each.motion.programmed_f_mm_rev
        if material.family == "aluminium":  # it melts before any chip is hot enough to soften HSS
            finer = max(finer, 1.0)
        most.append(cut.most_rpm / n_rpm)
        lasting.append(cut.n_rpm * finer**LIFE_FEED_EXPONENT / n_rpm)
    proven = 1.0  # the same cutter may have run faster elsewhere in the program
    if tool.is_mill:
        is_its = (found.column("tool") == found.column("tool")[rows[0]]) & (found.kind > Kind.AIR)
        proven = max(every.programmed_rpm[is_its].max(initial=0) / work.programmed_rpm[0], 1)
    gain = float(np.interp(proven / min(most), hss_doubt(material), (1, _MOST_SPEED_UP)))
    return {"may_be_hss": max(min(*most, *lasting), proven * gain)}


def hss_doubt(material: Material) -> tuple[float, float]:
    """Times the handbook's speed for HSS: up to the first a cutter may be HSS, and from the second
    it is not. In aluminium, makers' tables for HSS go up to 240 m/min."""
    return 1.3, 3.0 if material.family == "aluminium" else 2.0
