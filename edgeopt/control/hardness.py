"""What measured loads say of a material. On one machine, every tool in it shares that.

So its estimate is always against the mechanics. A learned net has a hardness in it already, which
is added to what is measured against that net, and taken off the corrections that it is given.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from edgeopt.control.estimate import SOFTEST, Estimate
from edgeopt.cutting.cutter import STRESS, Cutter
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine, Prediction, Recipe

# A spindle's drive cannot measure less than this share of its power, or this much if unknown.
_FAINT_SHARE, _FAINT_KW = 0.05, 0.2
# A meter shows the mean force. The peak of another cut follows from that to within this margin.
_PEAK_MARGIN = 0.045
_NET_PEAK_MARGIN = 0.01  # a learned net has margins of its own, for its error and for the peak
CHANGE_MARGIN = 0.085  # for another part or tool, and for a second cut
SPEED_EXPONENT = 0.3  # the force may go as the cutting speed to this power, either way


def above_idle(machine: Machine, name: str, value: float, n_rpm: float) -> float:
    """The mechanics give loads at the tool."""
    return value - machine.idle_power_kw * _per_kw(name, n_rpm)


@lru_cache(maxsize=4096)
def faint_kw(machine: Machine) -> float:
    most_kw = max((power_kw for _, power_kw in machine.spindle_curve), default=0.0)
    return max(_FAINT_SHARE * most_kw or _FAINT_KW, machine.idle_power_kw / 2)


def is_faint(machine: Machine, name: str, value: float, n_rpm: float) -> bool:
    return value < faint_kw(machine) * _per_kw(name, n_rpm)


def _per_kw(name: str, n_rpm: float) -> float:
    """A force comes from a sensor of its own, which has no idle load."""
    return {"power_kw": 1.0, "torque_nm": 30_000 / math.pi / n_rpm}.get(name, 0.0)


def material_key(cutter: Cutter, given: Mapping[str, Any]) -> str:
    """With its constants, so that an edit of those starts afresh."""
    material = cutter.materials.find(given[MATERIAL])
    return f"{material.name} {material.kc11_n_mm2:g} {material.mc:g}"


def net_hardness(cutter: Cutter, given: Mapping[str, Any]) -> float | None:
    """As a logarithm, or None for the mechanics."""
    return fit.hardness if (fit := cutter.fit_for(given)) else None


def softer_by(hardness: float | None, factors: Prediction) -> Prediction:
    share = math.exp(-(hardness or 0.0))
    return Prediction(factors.mean * share, factors.lower * share, factors.upper * share)


def law_key(recipe: Recipe) -> str:
    """Names the tool and the net that an estimate was measured against."""
    return f"{recipe.name} {recipe.model.digest}"


def take_up_net(estimate: Estimate, machine: str, recipe: Recipe, given: Mapping[str, Any]) -> None:
    """What this tool measured with its old law holds that law's error, which the net has mended."""
    fit = recipe.fit_for(given)
    if fit and estimate.is_known and estimate.weighed_by != law_key(recipe):
        is_own = estimate.weighed_by.rpartition(" ")[0] == recipe.name
        if is_own and machine in fit.last_hardness:
            estimate.mean = max(fit.last_hardness[machine], SOFTEST)


def known_corrections(load: float, margin: float, *, has_net: bool) -> dict[str, Prediction]:
    """In a known cut, the measured load and its margin take the place of the handbook's.

    The strength keeps the handbook's margin, as no load meter sees a peak.
    """
    mean = math.exp(load)
    doubt = math.exp(margin + (_NET_PEAK_MARGIN if has_net else _PEAK_MARGIN))
    narrowed = Prediction(mean, mean * FORCE_DOUBT / doubt, mean * doubt / FORCE_DOUBT)
    return dict.fromkeys(FORCE_BOUND, narrowed) | {STRESS: Prediction(mean, mean, mean)}


def corrections_of(
    estimate: Estimate, hardness: float | None, *, is_cut_known: bool
) -> dict[str, Prediction]:
    """For cuts that are yet to come, with no load to correct it on the way."""
    if not (is_cut_known and estimate.is_known):
        return dict.fromkeys(FORCE_BOUND, softer_by(hardness, estimate.factors))
    if hardness is None:
        return known_corrections(estimate.mean, max(estimate.margin, CHANGE_MARGIN), has_net=False)
    return known_corrections(estimate.mean - hardness, estimate.margin, has_net=True)
