"""The model's word on a cut that was made, and the measured values that it can be held to."""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from edgeopt.control.complaints import complain_of
from edgeopt.control.cut_log import Segment
from edgeopt.control.hardness import above_idle, is_faint
from edgeopt.cutting.measured import LOADS
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.shop import Machine, ModelFacts, Prediction
from edgeopt.errors import ModelError
from edgeopt.models.runtime import Model

WEARING_LOADS = ("force_n", "power_kw")
WEAR_STEP_MM = 0.02
_AIR_CUT = 0.5  # a load this far below its prediction is air or a dead sensor, not a softer batch


class Hindcast(NamedTuple):
    """Rows of the model's result: for the cut as it was, and with a little more wear."""

    inputs: list[float]
    now: list[float]
    worn: list[float]
    is_covered: bool


def hindcasts_of(
    models: Mapping[ModelFacts, Model], cuts: Sequence[MadeCut]
) -> list[Hindcast | None]:
    hindcasts: list[Hindcast | None] = [None] * len(cuts)
    for model, places, rows, is_known, is_covered in inputs_of(cuts):
        is_known &= [not math.isnan(cuts[place].n_rpm) for place in places]
        if not len(rows := rows[is_known]):
            continue
        step = [WEAR_STEP_MM * (name == "wear_mm") for name in model.inputs]
        try:
            results = models[model].predict(np.vstack([rows, rows + step])).tolist()
        except ModelError as error:
            complain_of(model, "Wear and bias are not updated", error)
            continue
        columns = rows.tolist(), results, results[len(rows) :], is_covered[is_known].tolist()
        for place, hindcast in zip(
            compress(places, is_known), map(Hindcast, *columns), strict=True
        ):
            hindcasts[place] = hindcast
    return hindcasts


def comparable(
    machine: Machine, segment: Segment, hindcast: Hindcast
) -> dict[str, tuple[float, Prediction]]:
    """The measured values that the model can fairly be held to, each with its prediction."""
    found, row, recipe = {}, hindcast.now, machine.tools[segment.tool]
    model = recipe.model
    for name, readings in segment.measured.items() if hindcast.is_covered else ():
        if name in model.columns:
            mean, lower, upper = model.columns[name]
            value, least = (
                statistics.median(readings),
                _AIR_CUT * row[lower] * (name in WEARING_LOADS),
            )
            if recipe.is_tool and name in LOADS and segment.motion:
                value = above_idle(machine, name, value, segment.motion.n_rpm)
                if is_faint(machine, name, row[mean], segment.motion.n_rpm):
                    continue
            if 0 < row[lower] <= row[mean] <= row[upper] < math.inf and value > least:
                found[name] = value, Prediction(row[mean], row[lower], row[upper])
    return found
