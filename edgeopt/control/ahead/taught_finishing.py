"""Finds the passes of a taught part that may leave a finished face, and so keep their feed."""

import math
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Recipe
from edgeopt.plan.finishing import is_long, lightest_roughing
from edgeopt.plan.inference import diameter_mm_of, is_judged
from edgeopt.plan.proof import is_set_lower
from edgeopt.plan.segments import distinct, starts_of, stretches

_AIR_SHARE, _LIGHT_SHARE = 0.03, 0.25  # of the tool's highest load
_ONLY_FINISHES, _OF_ROUGHING = 0.9, 1 / 3  # shares of its readings, and of the load
_CELL_DIAMETERS, _LATER_PASSES, _LEVEL_MM = 0.7, 3, 0.05
_TURNING_MM = 3.0  # stands in for a mill's diameter


class Passes(NamedTuple):
    """One tool's readings in a cut. Speed, feed and load are as programmed."""

    n_rpm: Numbers
    f_mm_min: Numbers
    way_mm: Numbers
    load_kw: Numbers
    points: Numbers


def may_finish(passes: Passes, recipe: Recipe) -> Mask:
    """A light pass whose wall is not cut away later, or one whose feed was set lower.

    What is too light for the meter looks like air, so that counts too, unless the position shows
    that no cut was near.
    """
    loads_kw, size_mm = passes.load_kw, diameter_mm_of(recipe) or _TURNING_MM
    is_light = loads_kw <= (light_kw := _light_kw(passes, recipe))
    if not is_light.mean() > _ONLY_FINISHES:  # beside its roughing, a tool's finishing stands out
        roughing_kw = np.quantile(loads_kw, _ONLY_FINISHES)
        is_light = loads_kw <= np.minimum(light_kw / FORCE_DOUBT, _OF_ROUGHING * roughing_kw)
    is_final = is_light
    if diameter_mm_of(recipe) and not np.isnan(passes.points).any():
        is_air = (loads_kw <= _AIR_SHARE * loads_kw.max()) & ~is_light.all()
        later, was_cut = _visits(passes.points, ~is_air, size_mm)
        is_round = recipe.tool_type in ("ball", "chamfer")
        is_final = is_light & np.where(is_air, was_cut, (later < _LATER_PASSES) | is_round)
    f_mm_rev = passes.f_mm_min / passes.n_rpm
    work_kj = loads_kw * passes.way_mm / passes.f_mm_min
    return np.asarray(is_long(is_final, passes.way_mm, size_mm) | is_set_lower(f_mm_rev, work_kj))


def _light_kw(passes: Passes, recipe: Recipe) -> Numbers:
    """The load of the heaviest cut that a program's file would show as finishing, at most."""
    cutter = recipe.cutter
    given = {**recipe.given, **lightest_roughing(cutter.tool, recipe.given)} if cutter else {}
    if not (cutter and MATERIAL in given and is_judged(recipe, given)):
        return np.full(len(passes.load_kw), _LIGHT_SHARE * passes.load_kw.max())
    first, place = distinct(f_mm_rev := (passes.f_mm_min / passes.n_rpm).round(3))
    cut = cutter.cut(given)
    torques_nm = np.array([cut.upper("torque_nm", each, 0.0) for each in f_mm_rev[first].tolist()])
    return np.asarray(torques_nm[place] * passes.n_rpm * math.pi / 30_000)


def _visits(points: Numbers, is_loaded: Mask, diameter_mm: float) -> tuple[Any, Mask]:
    """How many passes cut near each point later, at its depth, and whether one did before.

    Four grids overlap, so that no cell's edge decides it.
    """
    later, was_cut = np.zeros(len(points), int), np.zeros(len(points), bool)
    level, scaled = (
        (points[:, 2] / _LEVEL_MM).round(),
        points[:, :2] / diameter_mm / _CELL_DIAMETERS,
    )
    for shift in ((0, 0), (0.5, 0), (0, 0.5), (0.5, 0.5)):
        cell = distinct(*np.floor(scaled + shift).T, level)[1]
        visit = stretches(cell)
        cuts, cell = np.bincount(visit, is_loaded) > 0, cell[starts_of(visit)]
        order = np.argsort(cell, kind="stable")
        before = np.empty(len(cell), int)
        before[order] = np.cumsum(cuts[order]) - cuts[order]
        totals = np.bincount(cell, cuts).astype(int)
        before -= (np.cumsum(totals) - totals)[cell]
        later = np.maximum(later, (totals[cell] - before - cuts)[visit])
        was_cut |= before[visit] > 0
    return later, was_cut
