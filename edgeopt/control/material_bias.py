"""What measured loads say of a material. On one machine, every tool in it shares that.

So a bias is always against the mechanics. A learned net has a hardness in it already, which is
added to what is measured against that net, and taken off the corrections that it is given.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from edgeopt.control.bias import SOFTEST, Bias
from edgeopt.cutting.cutter import STRESS, Cutter
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine, Prediction, Recipe

# A spindle's drive cannot measure less than this share of its power, or this much if unknown.
_FAINT_SHARE, _FAINT_KW = 0.05, 0.2
_ENOUGH_READINGS, _DOUBT_OF_ONE = 4, 0.12
# A meter shows the mean force, and its peak follows from that to within this factor.
_LEFT_DOUBT = 1.05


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


def net_hardness(cutter: Cutter, given: Mapping[str, Any]) -> float:
    """As a logarithm, which is 0 for the mechanics."""
    return fit.hardness if (fit := cutter.fit_for(given)) else 0.0


def softer_by(hardness: float, factors: Prediction) -> Prediction:
    share = math.exp(-hardness)
    return Prediction(factors.mean * share, factors.lower * share, factors.upper * share)


def weigher(recipe: Recipe) -> str:
    return f"{recipe.name} {recipe.model.digest}"


def take_up_net(bias: Bias, machine: str, recipe: Recipe, given: Mapping[str, Any]) -> None:
    """What this tool weighed with its old law holds that law's error, which the net has mended."""
    fit = recipe.cutter.fit_for(given) if recipe.cutter else None
    if fit and bias.weighed_by != weigher(recipe):
        is_own = bias.weighed_by.rpartition(" ")[0] == recipe.name
        if is_own and machine in fit.last_hardness:
            bias.known = max(fit.last_hardness[machine], SOFTEST)


def corrections_of(bias: Bias, hardness: float, *, is_cut_known: bool) -> dict[str, Prediction]:
    """In a known cut, the measured load takes the place of most of the handbook's doubt.

    The strength keeps all of that doubt, as no load meter sees a peak.
    """
    if not is_cut_known or bias.known_readings < _ENOUGH_READINGS:
        return dict.fromkeys(FORCE_BOUND, softer_by(hardness, bias.factors))
    mean, doubt = math.exp(bias.known - hardness), _LEFT_DOUBT + _DOUBT_OF_ONE / bias.known_readings
    narrowed = Prediction(mean, mean * FORCE_DOUBT / doubt, mean * doubt / FORCE_DOUBT)
    return dict.fromkeys(FORCE_BOUND, narrowed) | {STRESS: Prediction(mean, mean, mean)}


class MaterialBiases:
    def __init__(self) -> None:
        self._biases: dict[tuple[str, str], Bias] = {}

    def get(self, machine: str, key: str) -> Bias | None:
        return self._biases.get((machine, key))

    def shared(self, machine: str, key: str) -> Bias:
        return self._biases.setdefault((machine, key), Bias())

    def restore(self, machine: str, key: str, stored: Mapping[str, Any]) -> Bias:
        """Each tool stores what it last knew, and the best informed of them counts."""
        bias = self.shared(machine, key)
        if stored["comparisons"] + stored["known_readings"] > (
            bias.comparisons + bias.known_readings
        ):
            vars(bias).update(vars(Bias(**stored)))
        return bias
