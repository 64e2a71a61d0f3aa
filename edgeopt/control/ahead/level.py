"""A tool's corrections and wear in steps, so that what was judged a moment ago still holds."""

import math
from typing import Any

from edgeopt.control.ahead.checking import Level
from edgeopt.control.hardness import known_corrections
from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.problem import EngagementSource, Problem
from edgeopt.cutting.shop import UNCORRECTED, Prediction
from edgeopt.plan.inference import Corrections, heavier_by
from edgeopt.plan.load_limits import UNWARNED_MARGIN

_STEP, _WORTH_JUDGING, _WEAR_STEP_MM = 1.012, 1.025, 0.02
_SPARE = 1.08  # a load that leaves this much of a model's own margin changes nothing
# The margins where a taught load stands for its cut, whose shape is then a guess.
_TAUGHT, _TAUGHT_KNOWN_HARDNESS = 1.11, 1.07


def at_its_level(base: Problem, loads: Corrections, last: Corrections) -> Problem:
    """Of other outputs, the `last` corrections stay while the new ones are near them."""
    wanted = {name: new for name, new in base.corrections.items() if name not in FORCE_BOUND}
    stale = {n for n, new in wanted.items() if n not in last or not _covers(last[n], new)}
    others = {n: in_steps(new) if n in stale else last[n] for n, new in wanted.items()}
    return Problem(base.machine, base.recipe, worn(base), None, corrections={**others, **loads})


def worn(problem: Problem) -> dict[str, Any]:
    """Its given values, with the wear at the next step up."""
    given = dict(problem.given)
    if "wear_mm" in given:
        covered_mm = problem.recipe.model.ranges.get("wear_mm", (0, math.inf))[1]
        steps = math.ceil(given["wear_mm"] / _WEAR_STEP_MM - 1e-9)
        given["wear_mm"] = min(steps * _WEAR_STEP_MM, covered_mm)
    return given


def load_corrections(
    base: Problem, source: EngagementSource | None, level: Level, *, is_hardness_known: bool
) -> Corrections:
    recipe, share = base.recipe, math.exp(level.load)
    if source != "program":  # the load itself shows the material and the wear
        taught = _TAUGHT_KNOWN_HARDNESS if is_hardness_known else _TAUGHT
        margin = UNWARNED_MARGIN if source == "load" else taught
        factors = Prediction(1.0, 1.0, margin / FORCE_DOUBT)
        own = {name: factors for name in FORCE_BOUND if recipe.is_tool and name != STRESS}
        return heavier_by(own, dict.fromkeys(FORCE_BOUND, 1 if source == "load" else max(share, 1)))
    if not recipe.corrects_bias:
        return {}
    if recipe.is_tool and level.margin < math.inf:
        has_net = recipe.fit_for(base.given) is not None
        return known_corrections(level.load, level.margin, has_net=has_net)
    own = {name: factors for name, factors in base.corrections.items() if name in FORCE_BOUND}
    mean, _, upper = own.get("power_kw", UNCORRECTED)
    allowed = max(upper * (FORCE_DOUBT if recipe.is_tool else 1) / _SPARE, mean)
    return heavier_by(own, dict.fromkeys(FORCE_BOUND, max(share / allowed, 1)))


def in_steps(new: Prediction) -> Prediction:
    return Prediction(_stepped(new.mean, 1), _stepped(new.lower, -1), _stepped(new.upper, 1))


def _covers(old: Prediction, new: Prediction) -> bool:
    is_near = abs(math.log(old.mean / new.mean)) < math.log(_WORTH_JUDGING)
    is_low = old.lower <= new.lower < old.lower * _WORTH_JUDGING**2
    return is_near and is_low and new.upper <= old.upper < new.upper * _WORTH_JUDGING


def _stepped(value: float, side: int) -> float:
    """Up for a `side` of 1, and down for -1."""
    return float(_STEP ** (side * math.ceil(side * math.log(value, _STEP) - 1e-9)))
