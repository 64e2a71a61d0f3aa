"""From a block's cut to its load, and from a measured load back to the cuts that could cause it."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Numbers, Predictor
from edgeopt.cutting.objective import POWER
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import UNCORRECTED, Prediction, Recipe
from edgeopt.plan.track import Block, Kind, Track

Cut = tuple[tuple[str, float], ...]
Corrections = Mapping[str, Prediction]

_SHARES = np.geomspace(0.004, 1, 24)
_HARDNESS_RANGE = 0.7, 2.0


def heavier_by(corrections: Corrections, factors: Mapping[str, float]) -> Corrections:
    scaled = dict(corrections)
    for name, factor in factors.items():
        if factor != 1:
            mean, lower, upper = corrections.get(name, UNCORRECTED)
            scaled[name] = Prediction(mean * factor, lower * factor, upper * factor)
    return scaled


def within_ranges(recipe: Recipe, given: dict[str, Any]) -> dict[str, Any]:
    """A cut that is lighter than a model's data is judged as the lightest that it knows."""
    for name in ("ap_mm", "ae_mm"):
        if name in given and name in recipe.model.ranges:
            given[name] = max(given[name], recipe.model.ranges[name][0])
    return given


def is_judged(recipe: Recipe, given: Mapping[str, Any]) -> bool:
    return given.keys() >= {*recipe.required} and not recipe.objection(given)


@lru_cache(maxsize=4096)
def sizes_of(recipe: Recipe) -> tuple[str, ...]:
    """The sizes of a cut that the recipe's load depends on."""
    if POWER not in recipe.model.outputs:
        return ()
    names = recipe.required if recipe.is_tool else recipe.model.inputs
    return tuple(name for name in ("ap_mm", "ae_mm") if name in names)


def diameter_mm_of(recipe: Recipe) -> float:
    """Of a mill, or else 0."""
    if cutter := recipe.cutter:
        return cutter.tool.diameter_mm * recipe.is_mill
    return float(recipe.given.get("diameter_mm", 0.0)) * recipe.is_mill


def heaviest_cut(recipe: Recipe, given: Mapping[str, Any]) -> Cut:
    """As it is given, or else as heavy as the tool or the model can be."""
    sizes = {**recipe.largest_cut, **given}
    return tuple((name, sizes[name]) for name in sizes_of(recipe) if name in sizes)


class Inference:
    """`base` is a problem for this tool, with its corrections and with no motion."""

    def __init__(self, base: Problem, predict: Predictor, written: Mapping[str, Any]) -> None:
        """`written` has those of the given values that someone has really given."""
        self.base, self.predict = base, predict
        self.heaviest = heaviest_cut(base.recipe, written)
        self._is_depth_known = "ap_mm" in written
        self._is_heaviest_known = all(name in written for name, _ in self.heaviest)
        self.hardness = 1.0  # of the material against the model's, where a taught part shows it
        self.is_hardness_known = False
        self._ladders: dict[tuple[str, float, float], Numbers] = {}

    def estimate_hardness(self, track: Track, tool: str) -> None:
        """Where the heaviest cut is written down, a taught part's heaviest load is taken for it.

        Elsewhere, a load above that of any cut that the tool can make still shows a hard material.
        Its lighter loads are then of narrower cuts, whose peak force is higher for their power.
        """
        blocks = [b for b in track.blocks if b.kind == Kind.CUT and b.load_kw and b.tool == tool]
        if blocks:
            powers_kw = self.powers_kw([self.heaviest] * len(blocks), blocks)
            share = float(np.max(np.array([block.load_kw for block in blocks]) / powers_kw))
            low, high = _HARDNESS_RANGE
            # The lighter the load, the likelier that the cut was overstated.
            if share > (low**2 if self._is_heaviest_known else 1):
                self.hardness = min(max(share, low**2 / share), high)
                self.is_hardness_known = self._is_heaviest_known

    def powers_kw(self, cuts: Sequence[Cut], blocks: Sequence[Block]) -> Numbers:
        """The model's own means, as programmed. NaN where it cannot tell."""
        recipe, found = self.base.recipe, np.full(len(cuts), np.nan)
        if POWER not in recipe.model.outputs or not cuts:
            return found
        made = [
            MadeCut(
                recipe,
                within_ranges(recipe, {**self.base.given, **dict(cut)}),
                block.n_rpm or math.nan,
                block.f_mm_min or math.nan,
            )
            for cut, block in zip(cuts, blocks, strict=True)
        ]
        [(model, _, rows, is_known, _)] = inputs_of(made)
        if is_known.any():
            found[is_known] = self.predict(rows[is_known])[:, model.columns[POWER][0]]
        return found

    def cuts_of(self, block: Block) -> list[tuple[Cut, float]]:
        """Each with a factor on the model's loads.

        A load does not tell a narrow cut, with its high peak, from a shallow one, with its thick
        chip. So where the depth is not known, both count. A load in doubt may be the heaviest cut.
        """
        if block.kind == Kind.AIR:
            return [(tuple({"ap_mm": 0.0, "ae_mm": 0.0, **dict(block.cut)}.items()), 1.0)]
        if block.load_kw is None:
            return [(block.cut, 1.0)]
        names = [name for name, _ in self.heaviest]
        varied = names[-1:] if self._is_depth_known else names
        found = [self._explaining(block, name, block.load_kw / self.hardness) for name in varied]
        if not found or any(math.isnan(factor) for _, factor in found):
            return []
        return found if block.is_sure else [found[0], (self.heaviest, self.hardness)]

    def _explaining(self, block: Block, name: str, load_kw: float) -> tuple[Cut, float]:
        def cut(share: float) -> Cut:
            return tuple((n, size * share if n == name else size) for n, size in self.heaviest)

        key = name, block.n_rpm, block.f_mm_min
        if key not in self._ladders:
            rungs = [cut(share) for share in _SHARES.tolist()]
            powers_kw = self.powers_kw(rungs, [block] * len(rungs))
            self._ladders[key] = np.maximum.accumulate(powers_kw)
        powers_kw = self._ladders[key]
        if not powers_kw[-1] > 0:
            return (), math.nan
        share = float(np.interp(load_kw, powers_kw, _SHARES))
        return cut(share), self.hardness * max(load_kw / float(powers_kw[-1]), 1.0)
