"""`train --from-history` for a plain tool: from its measured loads to a net that is taken up."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.load_fit import LoadFit, axes_of, mechanics_mark
from edgeopt.cutting.materials import Material
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.errors import InputError
from edgeopt.history.part_loads import MeasuredCut, read_part_loads
from edgeopt.models.learned_nets import net_path, save_net
from edgeopt.models.tool_nets import INPUTS, tool_model
from edgeopt.models.training.part_fit import (
    LEAST_PARTS,
    Errors,
    Part,
    fit_loads,
    held_out,
    testable,
)
from edgeopt.service.config.loader import Config

_MOST_PARTS = 40
# A net's error must be under this share of the mechanics', and so many points under it. It may be
# at most so many times that of the net in use.
_BETTER, _LEAST_GAIN_PERCENT, _NO_WORSE = 0.9, 0.2, 1.1
# A meter is stuck if it moves by less than this share of what the cuts should move it by.
_STUCK_SHARE, _UNEVEN = 0.2, 0.1
_UNFOLLOWED = "Loads whose cut no program's file has told"
_EDITED = "Loads from before the tool or the material was edited"
_STUCK = "Parts in which a stuck meter showed one load for all cuts"


class Lesson(NamedTuple):
    """What one tool's parts in one material came to. With no `errors`, nothing could be tested.

    `verdict` is taken_up, kept, withdrawn, no_better, nothing_new, or what the history lacks.
    """

    tool: str
    material: str | None
    verdict: str
    parts: int = 0
    skipped: Mapping[str, int] = {}
    held_out_parts: int = 0
    errors: Errors | None = None
    fit: LoadFit | None = None  # that is to be used from now on


def learn_from_parts(config: Config, tool: str | None, material: str | None) -> list[Lesson]:
    """For all tools and materials, unless one is named. Writes each net that has changed."""
    if tool:
        config.require_tool(tool)
    if not config.tools:
        raise InputError(f"{config.path} has no [tools]. A recipe's model needs its first table.")
    only, lessons = config.materials.find(material) if material else None, []
    for name in [tool] if tool else config.tools:
        if (cutter := config.recipe_for(name, None).mechanics) and cutter.tool.type != "tap":
            lessons += (its := list(_lessons(config, cutter, only)))
            news = {it.material: it.fit for it in its if it.verdict in ("taken_up", "withdrawn")}
            if news:
                fits = {fit.material: fit for fit in cutter.fits} | news
                save_net(
                    net_path(config.path, name), cutter.tool.type, [*filter(None, fits.values())]
                )
    return lessons


def _lessons(config: Config, cutter: Cutter, only: Material | None) -> Iterator[Lesson]:
    name, by_material = cutter.tool.name, defaultdict(list)
    cuts, unfollowed = read_part_loads(config.store, name)
    skipped = Counter({_UNFOLLOWED: unfollowed})
    for cut in cuts:
        try:
            by_material[config.materials.find(cut.given[MATERIAL])].append(cut)
        except InputError:
            skipped[_EDITED] += cut.readings
    materials = [each for each in by_material if only in (None, each)]
    for material in sorted(materials, key=lambda each: each.name):
        parts, unfit = _parts_of(cutter, by_material[material])
        yield _lesson(cutter, material, parts)._replace(skipped=dict(skipped + unfit))
        skipped.clear()
    if not materials:
        yield Lesson(name, only.name if only else None, "no_loads", skipped=dict(+skipped))


def _parts_of(cutter: Cutter, cuts: Sequence[MeasuredCut]) -> tuple[list[Part], Counter[str]]:
    """The newest, in order, and what was left out. A part's most frequent signal stands for it."""
    model, skipped, by_part = tool_model(cutter.tool.type), Counter[str](), defaultdict(list)
    for cut in cuts:
        torque_nm = cutter.inputs(cut.given).get("unit_torque_nm", math.nan)
        if math.isclose(torque_nm, cut.unit_torque_nm, rel_tol=1e-3):
            by_part[cut.started, cut.machine].append(cut)
        else:
            skipped[_EDITED] += cut.readings
    parts = []
    for (started, machine), its in sorted(by_part.items())[-_MOST_PARTS:]:
        [(signal, _)] = Counter(cut.name for cut in its).most_common(1)
        its = [cut for cut in its if cut.name == signal]
        values = [{**cutter.inputs(cut.given), **cut.setting} for cut in its]
        results = model.predict(np.array([[each[name] for name in INPUTS] for each in values]))
        foreseen = np.log(results[:, model.facts.columns[signal][0]])
        measured = np.log([cut.measured for cut in its])
        if np.std(foreseen) > _UNEVEN and np.std(measured) < _STUCK_SHARE * np.std(foreseen):
            skipped[_STUCK] += 1
            continue
        axes = np.array([axes_of(cutter.tool, cutter.cut(cut.given)) for cut in its])
        axes[:, :2] += np.log([(each["f_mm_rev"], each["n_rpm"]) for each in values])
        counts = np.array([cut.readings for cut in its], float)
        parts.append(Part(machine, started, axes, measured - foreseen, counts))
    return parts, skipped


def _lesson(cutter: Cutter, material: Material, parts: Sequence[Part]) -> Lesson:
    in_use = cutter.fit_for({MATERIAL: material.name})
    lesson = Lesson(cutter.tool.name, material.name, "nothing_new", len(parts), fit=in_use)
    if not (places := testable(parts, in_use.until if in_use else "")):
        if in_use:
            return lesson
        lack = "one_cut" if len(parts) >= LEAST_PARTS else "too_few_parts" if parts else "no_loads"
        return lesson._replace(verdict=lack)
    errors, margin = held_out(parts, places, material.mc, in_use)
    lesson = lesson._replace(held_out_parts=len(places), errors=errors)
    to_beat = min(_BETTER * errors.mechanics, errors.mechanics - _LEAST_GAIN_PERCENT)
    old = math.inf if errors.net_in_use is None else errors.net_in_use
    if errors.net < min(to_beat, _NO_WORSE * old + 0.1):
        mark = mechanics_mark(cutter.tool, material)
        fit = fit_loads(parts, material.mc)._replace(material=material.name, mechanics=mark)
        fit = fit._replace(margin=margin, peak_rise=fit.peak_rise * cutter.tool.is_mill)
        return lesson._replace(verdict="taken_up", fit=fit)
    if old <= errors.mechanics:
        return lesson._replace(verdict="kept")
    return lesson._replace(verdict="withdrawn" if in_use else "no_better", fit=None)
