"""The highest speed that an S word may get, for the worst tool and material that fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeopt.cutting.batch import Rows
from edgeopt.cutting.laws import LIFE_FEED_EXPONENT
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.gcode.moves import Mark
from edgeopt.plan.doubts import Trust
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.setup import Mounted, Setup
from edgeopt.stock import HeightMap

_MOST_SPEED_UP = 2.0
_THINNED_DIAMETERS = 6  # a first block keeps its F while the spindle starts, and so has a thin chip
# Times the handbook's speed for HSS: up to the first a cutter may be HSS, and from the second not.
_SURELY_CARBIDE = 1.3, 2.0
_HOLDER = np.outer([0.6, 1.0], np.exp(0.25j * np.pi * np.arange(8))).ravel()  # in diameters
_MOST_SAMPLES, _FIRST_SAMPLE = 20_000, 40


def as_it_reaches(found: Engagements, rows: Rows, mounted: Mounted) -> Mounted:
    """A cutter is at least as long as its cuts are deep, and as the walls that it goes down."""
    tool = mounted.tool
    if not (isinstance(found.left, HeightMap) and tool.is_end_mill):
        return mounted
    rows = rows[found.trust[rows] == Trust.FULL]
    depth_mm = float(found.engagement["contact_high_mm"][rows].max(initial=0))
    tips = found.segments.end[rows[:: len(rows) // _MOST_SAMPLES + 1]]
    left, reach_mm = found.left, depth_mm
    most_mm = left.highest_near(tips[:, 0], tips[:, 1], tool.diameter_mm) - tips[:, 2]
    for every in (_FIRST_SAMPLE, 1):  # a few show how high a wall must be to matter
        some = tips[np.flatnonzero(most_mm > max(reach_mm, tool.stickout_mm - 0.01))[::every]]
        around = (some[:, :2] @ [1, 1j])[:, None] + _HOLDER * tool.diameter_mm
        walls_mm = left.heights_at(around.real, around.imag) - some[:, 2:]
        reach_mm = float(walls_mm.max(initial=reach_mm))
    reach_mm = round(reach_mm, 2)
    if "flute_length_mm" in tool.assumed:
        tool = replace(tool, flute_length_mm=max(tool.flute_length_mm, round(depth_mm + 0.005, 2)))
    if reach_mm > tool.stickout_mm:
        tool = replace(tool, stickout_mm=reach_mm, assumed=(*tool.assumed, "stickout_mm"))
    return mounted.with_tool(tool)


def is_speed_free(every: FeedLimits, rows: Rows, mounted: Mounted) -> bool:
    """`rows` are all the feed segments under one S word. We must answer for each of them."""
    found = every.found
    moves, move = found.program.moves, found.segments.move[rows]
    is_free = ~every.is_fixed[rows] & (found.trust[rows] > Trust.GUESS)
    is_free &= moves["marks"][move] & (Mark.PER_REV | Mark.SURFACE_SPEED) == 0
    is_free &= found.program.words["is_speed_free"][move]
    return bool(mounted.tool.is_mill and is_free.all() and not np.ptp(moves["tool"][move]))


def top_rpm(
    every: FeedLimits, rows: Rows, cuts: Sequence[Problem], mounted: Mounted, setup: Setup
) -> float:
    found, (tool, recipe, material) = every.found, mounted
    programmed_rpm, kind = float(every.programmed_rpm[rows[0]]), found.kind[rows]
    assert found.left
    # A pass that lies off the stock may be in a part of which we know nothing.
    ends, box = found.segments.end[rows[kind == Kind.EMPTY_PASS]], found.left.bounds
    margins_mm = (tool.diameter_mm + setup.tolerance_mm,) * 2 + (setup.tolerance_mm,)
    may_meet_more = (ends + margins_mm < box[:3]) | (ends - margins_mm > box[3:])
    may_melt = material.group == "plastic" or (setup.workpiece and setup.workpiece.may_melt)
    is_cut = found.engagement["ap_mm"][rows] > 0
    thinned_mm = found.segments.length_mm[rows[is_cut & every.is_spinning_up[rows]]].sum()
    may_rub = thinned_mm > _THINNED_DIAMETERS * tool.diameter_mm
    if found.program.is_stamped or may_melt or may_meet_more.any() or may_rub:
        return programmed_rpm
    clamp_rpm = found.program.words["top_rpm"][found.segments.move[rows]].min()
    fastest_mm_min = every.programmed[rows[is_cut]].max()
    highest = [_MOST_SPEED_UP * programmed_rpm, clamp_rpm, setup.machine.n_rpm[1]]
    highest.append(programmed_rpm * setup.machine.f_mm_min[1] / fastest_mm_min)
    plunges = (is_cut & (kind == Kind.PLUNGE)).any()
    if not (mechanics := recipe.mechanics):
        return programmed_rpm if plunges else max(min(highest), programmed_rpm)
    made = [(each.given, each.motion.programmed_f_mm_rev) for each in cuts if each.motion]
    if plunges:  # an edge that plunges is always in the cut, and gets as hot as in a slot
        slot = {"ap_mm": min(tool.diameter_mm / 2, tool.flute_length_mm), "ae_mm": tool.diameter_mm}
        made.append(({MATERIAL: recipe.given[MATERIAL], **slot}, 1e-9))
        highest.append(mechanics.cut(made[-1][0]).most_rpm)
    is_told = tool.maker or "vc_m_min" in recipe.limits or "substrate" not in tool.assumed
    # In wood, HSS knives run faster than any router.
    if not is_told and material.group != "wood" and min(highest) > programmed_rpm:
        as_hss = replace(mechanics, tool=replace(tool, substrate="hss"))
        hss = [(as_hss.cut(given), f_mm_rev) for given, f_mm_rev in made]
        hss_rpm = min(cut.most_rpm for cut, _ in hss)
        lasting_rpm = min(cut.n_rpm * (cut.f_mm_rev / f) ** LIFE_FEED_EXPONENT for cut, f in hss)
        is_its = (found.column("tool") == found.column("tool")[rows[0]]) & (found.kind > Kind.AIR)
        proven_rpm = float(every.programmed_rpm[is_its].max(initial=programmed_rpm))
        gain = float(np.interp(proven_rpm / hss_rpm, _SURELY_CARBIDE, (1, _MOST_SPEED_UP)))
        highest.append(max(min(hss_rpm, lasting_rpm), proven_rpm * gain))
    return float(max(min(highest), programmed_rpm))
