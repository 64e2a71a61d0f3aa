"""Turns a setting from the plan into advice, with the cut and the predictions behind it."""

from collections.abc import Sequence

from edgeopt.control.ahead.plans import Held
from edgeopt.control.ahead.window import FeedLimit
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import AdviceBasis, Problem
from edgeopt.cutting.recommendation import Advice, Approved, Planned
from edgeopt.cutting.space import tidy
from edgeopt.plan.feed_table import share_of
from edgeopt.plan.inference import heavier_by, is_judged, within_ranges

_AIR = (("ap_mm", 0.0), ("ae_mm", 0.0))
_SPINDLE_FIRST = "Set the spindle override first, and take it back last."
_FEED_FIRST = "Set the feed override first, and take it back last."


def problem_for(
    held: Held,
    posed: Problem | None,
    motion: Motion,
    shown: FeedLimit | None,
    basis: AdviceBasis,
) -> Problem | Hold:
    """As it is stored with the answer, so that `explain` and the page can pose it again."""
    base, (cut, factor) = held.base, shown.cut if shown else ((), 1.0)
    problem = posed or Problem(base.machine, base.recipe, {}, motion)
    problem.given = within_ranges(base.recipe, {**base.given, **dict(cut or _AIR)})
    if not (cut or is_judged(base.recipe, problem.given)):
        return Hold("missing_input", "The cut in this block is not known.")
    shares = shown.shares if shown and cut else (1.0, 1.0)
    factors = {name: factor * float(share_of(name, *shares)) for name in FORCE_BOUND}
    problem.corrections = heavier_by(base.corrections, factors)
    if basis.source != "program":  # a load tells no depth, so every report counts
        problem.heard = [report._replace(ap_mm=None) for report in problem.heard]
    problem.basis, problem.measured = basis, ()
    return problem


def planned_problem(
    problem: Problem,
    held: Held,
    shown: FeedLimit | None,
    now: Overrides,
    target: Overrides,
    on_the_way: Sequence[str],
) -> Planned:
    """`on_the_way` names what keeps `now` short of the target."""
    motion, model, plan = problem.motion, problem.recipe.model, held.plan
    assert motion and problem.basis
    predicted, gain_percent = list[float](), None
    if shown and (predicted := shown.table.forecast(shown.number, shown.side, now.feed_percent)):
        cost, factor = predicted.pop(), shown.cut[1]
        for name, *places in model.forecast_places:
            if name in FORCE_BOUND and (factors := problem.corrections.get(name)):
                for place, each in zip(places, factors, strict=True):
                    predicted[place] *= each / factor  # the table has the cut's own factor
        programmed = plan.tables.get(100.0, shown.table)
        if (before := programmed.forecast(shown.number, shown.side, 100.0)) and before[-1]:
            gain_percent = round(100 * (before[-1] - cost) / abs(before[-1]), 2) + 0.0

    def approved(pair: Overrides) -> Approved:
        n_rpm, f_mm_min = motion.overridden(*pair)
        return Approved(Setting(tidy(n_rpm), tidy(f_mm_min), *pair), predicted, model)

    detail = None
    if not (problem.machine.applies or motion.per_rev) and 100 not in now:
        detail = _SPINDLE_FIRST if now.spindle_percent > 100 else _FEED_FIRST
    binding = on_the_way or problem.basis.binding, problem.basis.binding
    about = approved(now), approved(target), *binding, gain_percent, plan.device, plan.engine
    return Planned(problem, Advice(*about, "cut", problem.basis.fall_back, detail))
