"""Holds the model of a stated cut to the heaviest load that was just measured."""

import math
from collections.abc import Mapping, Sequence

from edgeopt.control.complaints import complain_of
from edgeopt.control.estimate import Peak
from edgeopt.control.hardness import above_idle, is_faint
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import FORCE_BOUND, Measured
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import UNCORRECTED, ModelFacts, Prediction
from edgeopt.errors import ModelError
from edgeopt.models.runtime import Model

_FAR_ABOVE = 1.5  # times the model's own upper bound
_NOISE = 1.02  # a peak is a noisy reading's highest
_HEAVIER = 1.04  # than at the last answer, which calls for a new one
_NONE: tuple[float, Measured] = -math.inf, Measured("", 0.0, 0.0, 0.0)


class PeakLoad:
    """Each signal's heaviest recent reading, for its speed and feed."""

    def __init__(self) -> None:
        self._peaks: dict[str, Peak[tuple[float, Measured]]] = {}
        self._answered: dict[str, float] = {}

    def see(self, loads: Mapping[str, float], n_rpm: float, f_mm_min: float, now_s: float) -> bool:
        """Returns whether the cut is heavier than the last answer knew."""
        is_heavier = False
        for name in loads.keys() - self._peaks.keys():
            self._peaks[name] = Peak(_NONE)
        for name, peak in self._peaks.items():
            seen = Measured(name, loads.get(name, -math.inf), n_rpm, f_mm_min)
            peak.see((specific := seen.specific, seen) if name in loads else _NONE, now_s)
            is_heavier |= name in loads and specific > self._answered.get(name, 0) * _HEAVIER
        return is_heavier

    def peaks(self) -> list[Measured]:
        """For an answer."""
        peaks = [peak.highest for peak in self._peaks.values() if peak.highest is not _NONE]
        self._answered = {measured.name: specific for specific, measured in peaks}
        return [measured for _, measured in peaks]


def correct_by_loads(
    problems: Sequence[Problem], models: Mapping[ModelFacts, Model]
) -> list[Problem | Hold]:
    """A heavy reading of one load raises the bounds of all, as they share one cutting force."""
    corrected: list[Problem | Hold] = list(problems)
    readings = [(place, load) for place, each in enumerate(problems) for load in each.measured]
    cuts = [MadeCut(problems[i].recipe, problems[i].given, *load[2:]) for i, load in readings]
    for model, places, rows, *_ in inputs_of(cuts):
        try:
            results = models[model].predict(rows).tolist()
        except ModelError as error:
            complain_of(model, "Its machines hold", error)
            for place in places:
                corrected[readings[place][0]] = Hold("model_error", str(error))
            continue
        loads = [(name, *model.columns[name][::2]) for name in FORCE_BOUND if name in model.columns]
        for place, result in zip(places, results, strict=True):
            index, reading = readings[place]
            if hold := _correct(problems[index], reading, result, loads):
                corrected[index] = hold
    return corrected


def _correct(
    problem: Problem, reading: Measured, own: Sequence[float], loads: Sequence[tuple[str, int, int]]
) -> Hold | None:
    """`loads` has each one's name, and the places of its mean and its upper bound in `own`."""
    mean, _, upper = problem.recipe.model.columns[reading.name]
    if not 0 < own[mean] <= own[upper]:
        return None
    if problem.recipe.is_tool:
        machine, (name, value, n_rpm, _) = problem.machine, reading
        reading = reading._replace(value=above_idle(machine, name, value, n_rpm))
        if is_faint(machine, name, reading.value, n_rpm):
            return None
    if reading.value > _FAR_ABOVE * own[upper]:
        return Hold(
            "inconsistent",
            f"{reading.name} is far above the model's upper bound, so this is not the cut that "
            "edgeopt knows, and every raise is given back. Send the true ap_mm and ae_mm, check "
            "the tool, the material and idle_power_kw, or train a model on this signal.",
        )
    share = reading.value / own[mean] / _NOISE
    for name, mean, upper in loads if problem.recipe.corrects_bias else ():
        factors = problem.corrections.get(name, UNCORRECTED)
        if own[mean] * share > own[upper] * factors.upper > 0:
            raised = Prediction(factors.mean, factors.lower, own[mean] * share / own[upper])
            problem.corrections = {**problem.corrections, name: raised}
    return None
