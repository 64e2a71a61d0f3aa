"""A tool's lobes in one cut, as the command line shows them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting import chatter
from edgeopt.cutting.lobes import DEPTH_MARGIN, FREQUENCY_MARGIN, Lobes, lobes
from edgeopt.cutting.quantities import Range
from edgeopt.cutting.rules import THINNEST_SHARE
from edgeopt.cutting.shop import Recipe
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError
from edgeopt.web.drawing.pictures import LobeDiagram, Values
from edgeopt.web.views.units import Units

_MOST_SPEEDS, _WORTH_NAMING = 6, 1.05


class Stability(NamedTuple):
    """`advised_mm` is the deepest cut at each speed that keeps the margins of advice."""

    tool: Tool
    material: str
    ae_mm: float
    ap_mm: float | None
    f_mm_rev: float
    kt_n_mm2: float
    limit: Lobes
    advised_mm: Values


def stability_of(recipe: Recipe, given: Mapping[str, Any], speeds: Range) -> Stability:
    """With no feed given, it is the one that the catalogue has for this cut."""
    if not (cutter := recipe.cutter):
        raise InputError(f"{recipe.place} has no modes. Name a tool that has them in its key tool.")
    tool = cutter.tool
    if not (tool.is_mill or tool.is_on_lathe):
        raise InputError(
            f"[tools.{tool.name}] is a {tool.type}. Lobes are for milling and turning."
        )
    if not tool.modes:
        raise InputError(f"[tools.{tool.name}] has no modes. Give it modes or a tap_test.")
    ap_mm = tool.width_mm if tool.type == "parting" else given.get("ap_mm")
    given = {"ap_mm": min(tool.flute_length_mm, tool.diameter_mm) / 2, **given}
    if missing := [name for name in cutter.required if name not in given]:
        raise InputError(f"The lobes depend on {' and '.join(missing)}. Add --set {missing[0]}=…")
    if hold := cutter.objection(given):
        raise InputError(hold.detail)
    cut = cutter.cut(given)
    f_mm_rev = given.get("fz_mm", 0) * tool.teeth or given.get("f_mm_rev", cut.f_mm_rev)
    kt_n_mm2, ae_mm = chatter.stiffness_n_mm2(tool, cut, f_mm_rev), cut.engagement.ae_mm
    limit = lobes(tool, kt_n_mm2, cut.material.radial_ratio, ae_mm, speeds)
    safe = chatter.lobes_at(tool, cut, THINNEST_SHARE * f_mm_rev, speeds)
    shifts = 1 + FREQUENCY_MARGIN * np.linspace(-1, 1, 17)[:, None]
    advised_mm = np.interp(limit.n_rpm * shifts, *safe).min(axis=0) / DEPTH_MARGIN
    return Stability(tool, cut.material.name, ae_mm, ap_mm, f_mm_rev, kt_n_mm2, limit, advised_mm)


def best_speeds(stability: Stability) -> list[tuple[float, float, float]]:
    """The pockets between lobes, fastest first: the speed, the limit, and that with margins."""
    (n_rpm, limit_mm), advised_mm = stability.limit, stability.advised_mm
    near = np.abs(n_rpm / n_rpm[:, None] - 1) < 0.04
    is_peak = np.where(near, advised_mm, 0).argmax(axis=1) == np.arange(len(n_rpm))
    is_peak &= advised_mm > _WORTH_NAMING * np.where(near, advised_mm, np.inf).min(axis=1)
    peaks = np.flatnonzero(is_peak)
    best = sorted(peaks[np.argsort(-advised_mm[peaks])][:_MOST_SPEEDS], reverse=True)
    return [(n_rpm[each], limit_mm[each], advised_mm[each]) for each in best]


def title_of(stability: Stability, units: Units) -> str:
    tool = stability.tool
    if tool.is_on_lathe:
        cut = f"feed {units.text('f_mm_rev', stability.f_mm_rev, 3)}"
    else:
        feed = units.text("fz_mm", stability.f_mm_rev / tool.teeth, 3)
        cut = f"ae {units.text('ae_mm', stability.ae_mm)}, {feed}, climb along x"
    return f"{tool.name} in {stability.material}: {cut}"


def diagram_of(stability: Stability, units: Units) -> LobeDiagram:
    return LobeDiagram(
        title_of(stability, units),
        units.unit("ap_mm"),
        stability.limit.n_rpm,
        units.value("ap_mm", stability.limit.ap_mm),
        units.value("ap_mm", stability.advised_mm),
        units.value("ap_mm", stability.tool.flute_length_mm),
        units.value("ap_mm", stability.ap_mm),
    )
