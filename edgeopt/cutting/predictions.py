"""The model's own word on cuts that were made, for many machines at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers
from edgeopt.cutting.quantities import Process, needed_for, quantities
from edgeopt.cutting.shop import ModelFacts, Recipe

_HAIR = 0.001  # this far outside a range, the past can still be judged


class MadeCut(NamedTuple):
    recipe: Recipe
    given: Mapping[str, Any]
    n_rpm: float
    f_mm_min: float


class Inputs(NamedTuple):
    """A row for each of `places`. `is_known` says that a row lacks no input."""

    model: ModelFacts
    places: list[int]
    rows: Numbers
    is_known: Mask
    is_covered: Mask


def inputs_of(cuts: Sequence[MadeCut]) -> Iterator[Inputs]:
    groups: dict[tuple[ModelFacts, Process], list[int]] = defaultdict(list)
    for place, cut in enumerate(cuts):
        groups[cut.recipe.model, cut.recipe.process].append(place)
    for (model, process), places in groups.items():
        names = list(
            {n: 0 for name in (*model.inputs, *model.ranges) for n in needed_for(name, process)}
        )
        flat: list[float] = []
        for place in places:
            recipe, given, n_rpm, f_mm_min = cuts[place]
            given = recipe.inputs(given)
            flat += n_rpm, f_mm_min, *[given.get(name, np.nan) for name in names]
        speeds, feeds, *columns = np.array(flat, float).reshape(len(places), -1).T
        values = quantities(process, dict(zip(names, columns, strict=True)), speeds, feeds)
        rows = np.column_stack([values[name] for name in model.inputs])
        is_known = ~np.isnan(rows).any(axis=1)
        is_covered = is_known.copy()
        for name, (low, high) in model.ranges.items():
            is_covered &= values[name] >= low - abs(low) * _HAIR
            is_covered &= values[name] <= high + abs(high) * _HAIR
        yield Inputs(model, places, rows, is_known, is_covered)
