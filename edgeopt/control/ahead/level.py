"""A tool's corrections and wear in steps, so that what was judged a moment ago still holds."""

import math

from edgeopt.control.ahead.lookahead import Lookahead
from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Prediction
from edgeopt.plan.inference import Corrections, heavier_by

_STEP, _WORTH_JUDGING, _WEAR_STEP_MM = 1.012, 1.025, 0.02
_SAME_LOAD, _ONE_CUT_DOUBT = 0.005, 1.13
_NEW_SPEED_DOUBT = 1.2  # the force can change with the tool and the cutting speed
_SURPRISE_DOUBT = 1.08  # a load that leaves this much of the margin is no surprise
# A load that was measured in this very cut leaves less doubt than the handbook's factor of 1.25,
# and less still once the material is known too.
_UNWARNED, _MEASURED, _WEIGHED = (Prediction(1.0, 1.0, share) for share in (0.93, 0.89, 0.87))


def at_its_level(
    base: Problem, ahead: Lookahead, last: Corrections, *, is_weighed: bool, leads: bool
) -> Problem:
    """The `last` corrections stay while the new ones are near them, and hardly more cautious."""
    wanted, given = _corrections(base, ahead, is_weighed, leads), dict(base.given)
    stale = {n for n, new in wanted.items() if n not in last or not _covers(n, last[n], new)}
    if stale or wanted.keys() != last.keys():
        last = {n: _rounded(n, new) if n in stale else last[n] for n, new in wanted.items()}
    if "wear_mm" in given:
        covered_mm = base.recipe.model.ranges.get("wear_mm", (0, math.inf))[1]
        steps = math.ceil(given["wear_mm"] / _WEAR_STEP_MM)
        given["wear_mm"] = min(steps * _WEAR_STEP_MM, covered_mm)
    return Problem(base.machine, base.recipe, given, None, corrections=last)


def _corrections(base: Problem, ahead: Lookahead, is_weighed: bool, leads: bool) -> Corrections:
    if ahead.source == "program":
        power = base.corrections.get("power_kw", Prediction(1.0, 1.0, 1.0))
        margin = power.upper / power.mean * (FORCE_DOUBT if base.recipe.is_tool else 1)
        share = ahead.check.residual.over(
            power.mean * max(margin / _SURPRISE_DOUBT, 1), leads=leads
        )
        if not ahead.check.estimate.has_two_cuts and base.recipe.is_tool:
            share = max(share, _ONE_CUT_DOUBT / margin)
        if ahead.place and base.recipe.is_tool and ahead.check.estimate.is_new_speed(ahead.place):
            share = max(share, _NEW_SPEED_DOUBT / margin)
        share = share if base.recipe.corrects_bias else 1
        return heavier_by(base.corrections, dict.fromkeys(FORCE_BOUND, share))
    # The load itself shows the material and the wear.
    corrections = {name: own for name, own in base.corrections.items() if name not in FORCE_BOUND}
    if base.recipe.is_tool:
        doubt = _WEIGHED if is_weighed else _UNWARNED if ahead.source == "load" else _MEASURED
        corrections |= {name: doubt for name in FORCE_BOUND if name != STRESS}
    if ahead.source == "load":
        return corrections
    drift = max(ahead.check.drift, 1.0)
    share = drift * ahead.check.residual.over(drift, leads=leads)
    return heavier_by(corrections, dict.fromkeys(FORCE_BOUND, share))


def _rounded(name: str, new: Prediction) -> Prediction:
    """A load needs no steps, as no block is judged again for it."""
    if name in FORCE_BOUND:
        return new
    return Prediction(_stepped(new.mean, 1), _stepped(new.lower, -1), _stepped(new.upper, 1))


def _covers(name: str, old: Prediction, new: Prediction) -> bool:
    if name in FORCE_BOUND:
        return abs(old.upper / new.upper - 1) < _SAME_LOAD
    is_near = abs(math.log(old.mean / new.mean)) < math.log(_WORTH_JUDGING)
    is_low = old.lower <= new.lower < old.lower * _WORTH_JUDGING**2
    return is_near and is_low and new.upper <= old.upper < new.upper * _WORTH_JUDGING


def _stepped(value: float, side: int) -> float:
    """Up for a `side` of 1, and down for -1."""
    return float(_STEP ** (side * math.ceil(side * math.log(value, _STEP) - 1e-9)))
