"""The plans that one machine holds for its tools, and when it asks for new ones."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

from edgeopt.control.ahead.checking import Level
from edgeopt.control.ahead.level import at_its_level, load_corrections
from edgeopt.control.ahead.lookahead import Lookahead
from edgeopt.control.hardness import CHANGE_MARGIN
from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import Problem, pose, with_reported
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Recipe
from edgeopt.plan.feed_table import Hardness
from edgeopt.plan.job_plan import Conditions, Plan, make_plan
from edgeopt.plan.speeds import Search
from edgeopt.plan.track import Track

_OF_A_BLOCK = "ap_mm", "ae_mm", "ae_offset_mm", "diameter_mm"  # which a program tells itself


class Planning(NamedTuple):
    """`fetch` gives the plan under a key, or None while it is being made for this machine."""

    fetch: Callable[[Hashable, Callable[[], Plan], str], Plan | None]
    search: Search
    learner: Learner


class Held(NamedTuple):
    """`base` is the tool's problem as it is now, with no motion."""

    plan: Plan
    base: Problem
    hardness: Hardness


def plan_for(state: MachineState, tool: str, planning: Planning) -> Held | Hold:
    """The last plan stands while a new one is made for more wear or a harder material."""
    ahead, machine, learner = state.lookahead, state.machine, planning.learner
    if isinstance(base := pose(machine, "cutting", tool, state.known_values(tool), None), Hold):
        return base
    is_in_file, is_in_spindle = ahead.source == "program", tool == state.tool
    if is_in_file and is_in_spindle:
        ahead.check.use_estimate(*learner.material(base, tool))
    learner.adjust(base, tool, is_cut_known=is_in_file and not is_in_spindle)
    level = ahead.answered_level = ahead.check.level
    track = ahead.place.track if ahead.place and ahead.source != "load" else None
    plan, last = ahead.plans.get(tool, (None, {}))
    if plan and (plan.track is not track or plan.inference.base.recipe is not base.recipe):
        plan = None
    is_hardness_known = bool(plan and plan.inference.is_hardness_known)
    own = level if is_in_spindle else Level()
    loads = load_corrections(base, ahead.source, own, is_hardness_known=is_hardness_known)
    base = at_its_level(base, loads, last)
    base.heard = state.orders.heard.get(state.chatter_key(tool), ()) if state.orders.heard else ()
    written = with_reported(base.recipe, state.written_values(tool))
    conditions = _conditions(ahead, tool, base, written)
    # A lathe's clamp comes and goes with G96, and its speed is not raised.
    if state.reading and state.reading.clamp_rpm and base.recipe.process == "milling":
        conditions = conditions._replace(clamp_rpm=state.reading.clamp_rpm)
    predict = learner.models[base.recipe.model].predict
    make = partial(make_plan, track, conditions, base, predict, planning.search, plan)
    if track is None:
        plan = plan if plan and plan.conditions == conditions else make()
    else:
        plan = _newest(
            ahead,
            planning,
            plan,
            (track, machine.likeness, base.recipe, conditions),
            make,
            machine.name,
        )
    if plan and dict(plan.conditions.written).get(MATERIAL) != written.get(MATERIAL):
        plan = None
    if plan is None:
        return Hold("missing_input", f'The plan for "{ahead.wanted}" is being made.')
    ahead.plans[tool] = plan, base.corrections
    if plan.inference.is_hardness_known != is_hardness_known:
        return plan_for(state, tool, planning)
    if not is_in_file:
        return Held(plan, base, Hardness(base.corrections, None))
    other_margin = max(CHANGE_MARGIN - level.margin, 0.0)
    return Held(plan, base, Hardness(base.corrections, level.chip_mm, level.only_kw, other_margin))


def _newest(
    ahead: Lookahead,
    planning: Planning,
    plan: Plan | None,
    key: tuple[Track, str, Recipe, Conditions],
    make: Callable[[], Plan],
    machine: str,
) -> Plan | None:
    """One is ordered at a time, so that values which never stand still get a plan too."""
    tool = key[-1].tool
    if (order := ahead.ordered.pop(tool, None)) and order[0][:-1] == key[:-1]:
        if (made := planning.fetch(*order, machine)) is None:
            ahead.ordered[tool] = order
            return plan
        plan = made
    if plan and plan.conditions == key[-1]:
        return plan
    if (made := planning.fetch(key, make, machine)) is None:
        ahead.ordered[tool] = key, make
    return made or plan


def _conditions(
    ahead: Lookahead, tool: str, base: Problem, written: Mapping[str, Any]
) -> Conditions:
    conditions = Conditions.of(tool, base, written)
    if ahead.source != "program":
        return conditions._replace(hardness=1.0)
    written_pairs, given = (
        tuple(pair for pair in pairs if pair[0] not in _OF_A_BLOCK)
        for pairs in (conditions.written, conditions.given)
    )
    return conditions._replace(written=written_pairs, given=given)
