"""Books each segment of cutting: what it took and wore, what that saved, and what advice would."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.control.complaints import complain_of
from edgeopt.control.cut_log import Segment
from edgeopt.control.pace import minutes_at
from edgeopt.control.runs import Run
from edgeopt.cutting.batch import Mask, Numbers
from edgeopt.cutting.objective import POWER, TOOL_LIFE
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.problem import with_reported
from edgeopt.cutting.savings import spent
from edgeopt.cutting.shop import Machine, ModelFacts
from edgeopt.errors import ModelError
from edgeopt.models.runtime import Model


class Entry(NamedTuple):
    """`amounts` holds three `Spent`: as run, saved, and what advice not taken could save."""

    machine: str
    tool: str
    run: Run | None
    amounts: Sequence[float]


@np.errstate(divide="ignore")
def book(
    lived: Iterable[tuple[Machine, Iterable[Segment]]], models: Mapping[ModelFacts, Model]
) -> list[Entry]:
    """A segment is compared with the program if our overrides show, and else with the advice."""
    keys, cuts, facts = [], list[MadeCut](), list[float]()
    for machine, segments in lived:
        for segment in segments:
            if segment.minutes and (motion := segment.motion):
                other = motion[:2]
                if segment.is_followed:
                    other = motion.overridden(100, 100)
                elif target := segment.target:
                    other = motion.overridden(target[2] or 100, target[3] or 100)
                recipe = machine.tools[segment.tool]
                given = with_reported(recipe, segment.given)
                cuts += MadeCut(recipe, given, motion[0], motion[1]), MadeCut(recipe, given, *other)
                other_minutes = minutes_at(other[1], motion[1], segment.minutes, segment.dips)
                facts += segment.is_followed, segment.minutes, other_minutes, *recipe.rates
                keys.append((machine.name, segment.tool, segment.run))
    if not keys:
        return []
    table = np.array(facts, float).reshape(len(keys), -1)
    results, is_covered = _life_and_power(cuts, models)
    shares = (table[:, 1] / results[::2, 0]).tolist()  # as for the wear, beyond the ranges too
    results[~is_covered] = np.nan  # so time alone is booked
    is_followed, minutes, rates = table[:, :1], table[:, 1], table[:, 3:]
    actual = spent(rates, minutes, *results[::2].T)
    gain = spent(rates, table[:, 2], *results[1::2].T) - actual
    amounts = np.hstack([actual, gain * is_followed, gain * (is_followed - 1)]) + 0.0
    for (_, tool, run), share in zip(keys, shares, strict=True):
        if run and run.life_used is not None and 0 < share < math.inf:
            run.life_used[tool] = run.life_used.get(tool, 0.0) + share
    return [Entry(*key, row) for key, row in zip(keys, amounts.tolist(), strict=True)]


def _life_and_power(
    cuts: Sequence[MadeCut], models: Mapping[ModelFacts, Model]
) -> tuple[Numbers, Mask]:
    """And whether the model's ranges hold both cuts of a pair."""
    found, are_covered = np.full((len(cuts), 2), np.nan), np.zeros(len(cuts), bool)
    for model, places, rows, is_known, is_covered in inputs_of(cuts):
        if not (is_known.any() and model.columns.keys() & {TOOL_LIFE, POWER}):
            continue
        try:
            results = models[model].predict(rows[is_known])
        except ModelError as error:
            complain_of(model, "Savings count time alone", error)
            continue
        are_covered[places] = is_covered.reshape(-1, 2).all(axis=1).repeat(2)
        for column, name in enumerate((TOOL_LIFE, POWER)):
            if name in model.columns:
                found[np.array(places)[is_known], column] = results[:, model.columns[name][0]]
    return found, are_covered
