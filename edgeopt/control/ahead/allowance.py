"""The highest feed override that the guard allows in a block, however hard the material is.

A block is judged once. Its loads are kept for a ladder of feeds, so that a new measurement of the
material, or a piece that is lighter than its block, needs no model.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgeopt.control.ahead.inference import (
    Corrections,
    Cut,
    Inference,
    heavier_by,
    is_judged,
    within_ranges,
)
from edgeopt.cutting.batch import Cuts, Numbers
from edgeopt.cutting.guard import judge
from edgeopt.cutting.measured import FORCE_BOUND, LOADS
from edgeopt.cutting.objective import POWER, TOOL_LIFE
from edgeopt.cutting.problem import Ahead, Motion, Problem
from edgeopt.cutting.transition import excess, excess_keys
from edgeopt.plan.track import Block, Kind, Room

_RUNGS, _FINE = 12, 24
# In a thick chip the edge's own ploughing hardly counts, so the force may rise faster than by
# Kienzle's law. A measured load vouches only for chips up to the one that it was measured in.
THICK_MM, _DOUBT_EXPONENT = 0.1, 0.17
_THIN_EXPONENT = 0.08  # in a thinned chip it counts for more, so the force may fall more slowly
MEAN_CHIP = 0.88  # the work that is measured is done in thinner chips than the peak force is
_UNLIMITED = -99.0  # as the logarithm of a load over its limit
_LEAST, _MOST, _CHIP, _USAGE = 0, 1, 2, slice(3, None)


class Allowed(NamedTuple):
    """`cut` is the one that binds, with a load that is `factor` times the model's.

    `shares` are a piece's, as in `Track`.
    """

    feed_percent: float
    cut: Cut = ()
    factor: float = 1.0
    is_sound: bool = True  # whether every limit is kept at that feed
    shares: Sequence[float] = (1.0, 1.0)


class Level(NamedTuple):
    """How hard the material is, and the chip in which that was measured.

    With no chip, each block's load was measured in that block, as programmed.
    """

    corrections: Corrections
    chip_mm: float | None = math.inf


class Judged(NamedTuple):
    """`table` has a row for the first and the last of the `cuts` that a block may be.

    A row has the least and the most feed that the other limits allow, the chip, and then the
    logarithm of each load over its limit at each rung. The least is infinite if no feed keeps the
    others. Chip and power are as programmed, and the power is the model's own.
    """

    cuts: list[tuple[Cut, float]]
    table: Numbers
    chip_mm: float = 0.0
    power_kw: float = math.nan


def as_programmed(spindle_percent: float, block: Block) -> float:
    """The feed override that keeps a block's chip."""
    return 100.0 if block.per_rev else min(spindle_percent, 100.0)


def share_of(name: str, peak: Any, mean: Any) -> Any:
    """What bends the tool depends on the force's height too, so it is never taken as less."""
    return mean if name in LOADS else peak if name == "peak_force_n" else np.maximum(peak, 1.0)


def with_cut(base: Problem, allowed: Allowed) -> tuple[dict[str, Any], Corrections]:
    given = within_ranges(base.recipe, {**base.given, **dict(allowed.cut)})
    factors = {
        name: allowed.factor * float(share_of(name, *allowed.shares)) for name in FORCE_BOUND
    }
    return given, heavier_by(base.corrections, factors)


class Allowances:
    """For one tool, wear and spindle override. `judged` holds the blocks so far."""

    def __init__(self, inference: Inference, spindle_percent: float) -> None:
        base = inference.base
        self.inference, self.spindle_percent = inference, spindle_percent
        self.judged: dict[Block, Judged] = {}
        low, high = base.machine.feed_override_percent
        self._rungs = np.geomspace(max(low, 1.0), max(high, 1.0), _RUNGS)
        outputs = base.recipe.model.outputs
        self._limited = [n for n in outputs if n in FORCE_BOUND and n in base.recipe.limited]
        self._loads = [*self._limited, POWER]  # the last is held to the spindle's curve
        others = {name: own for name, own in base.corrections.items() if name not in FORCE_BOUND}
        self._base = replace(base, corrections=others)

    def keep(self, block: Block) -> None:
        """It runs as programmed, as another tool's block does."""
        self.judged[block] = self._unjudged(as_programmed(self.spindle_percent, block))

    def cap(self, block: Block, percent: float) -> None:
        most = self.judged[block].table[:, _MOST]
        most[:] = most.clip(None, max(percent, self._rungs[0]))

    def judge(self, blocks: Sequence[Block]) -> None:
        spindle, problems, cuts_of = self.spindle_percent, list[Problem](), {}
        for block in blocks:
            self.keep(block)
            if block.kind == Kind.RAPID:
                self.judged[block] = self._unjudged(self._rungs[-1])
            elif block.kind <= Kind.KEEP and block.n_rpm and block.f_mm_min:
                cuts = self.inference.cuts_of(block)
                own = [_problem(self._base, block, *each, spindle) for each in cuts]
                if own and all(own):
                    cuts_of[block] = cuts, [len(problems), len(problems) + len(own) - 1]
                    problems += filter(None, own)
        table = self._table(problems) if problems else np.empty(0)
        known = [block for block in cuts_of if block.cut]
        powers_kw = self.inference.powers_kw([block.cut for block in known], known).tolist()
        power_of = dict(zip(known, powers_kw, strict=True))
        for block, (cuts, rows) in cuts_of.items():
            chip_mm = float(table[rows[0], _CHIP])
            self.judged[block] = Judged(cuts, table[rows], chip_mm, power_of.get(block, math.nan))
            if block.kind == Kind.KEEP:
                self.cap(block, as_programmed(spindle, block))

    @np.errstate(all="ignore")
    def percents(
        self,
        blocks: Sequence[Block],
        places: Any,
        shares: Any,
        level: Level,
        room: Room | None = None,
    ) -> tuple[Numbers, Any, Any]:
        """For each of `places` in `blocks`: the feed, whether its last cut binds, and soundness.

        With `room`, the last cut is the one in the largest stock.
        """
        table = np.array([self.judged[block].table for block in blocks])[places]
        corrections, chips_mm = level.corrections, table[..., _CHIP, None]
        shares = np.ones((len(table), 2)) if shares is None else shares
        peak, mean = np.stack([shares.T, (room.shares if room else shares).T], axis=1)
        least = np.outer([0, 1], room.may_seem_soft) if room else 0
        uppers = [corrections[name].upper if name in corrections else 1 for name in self._loads]
        factors = [
            share_of(name, peak, mean) * np.maximum(upper, least)
            for name, upper in zip(self._loads, uppers, strict=True)
        ]
        usage = table[..., _USAGE].reshape(len(table), 2, -1, _RUNGS)
        usage = (usage + np.log(factors).T[..., None]).max(axis=2)
        vouched_mm = level.chip_mm or np.maximum(MEAN_CHIP * chips_mm, THICK_MM)
        thicker = chips_mm * self._rungs / self.spindle_percent / vouched_mm
        usage += _DOUBT_EXPONENT * np.log(thicker.clip(1))
        if level.chip_mm != math.inf:
            usage += _THIN_EXPONENT * np.log(self.spindle_percent / self._rungs).clip(0)
        # Between two rungs, a load is taken to follow a power law.
        climbs = np.nan_to_num(usage[..., :-1] / (usage[..., :-1] - usage[..., 1:])).clip(0, 1)
        climbed = np.where(usage[..., 1:] <= 0, 1, np.where(usage[..., :-1] < 0, climbs, 0))
        low, high = self._rungs[[0, -1]]
        bearable = low * (high / low) ** (climbed.sum(axis=2) / (_RUNGS - 1))
        both = np.minimum(np.maximum(np.floor(bearable + 1e-6), low), table[..., _MOST])
        is_sound = (usage[..., 0] <= 0) & (bearable * 1.0001 >= table[..., _LEAST])
        # A feed rises only if it suits every cut that it could be, and falls only if it must.
        kept = np.array([as_programmed(self.spindle_percent, block) for block in blocks])[places]
        percents = np.clip(kept, both.min(axis=1), both.max(axis=1))
        is_last = (both[:, 1] < both[:, 0]) == (both.min(axis=1) >= kept)
        if room:
            percents = np.minimum(percents, np.maximum(np.floor(kept * room.chip + 1e-3), low))
        return percents, is_last, np.where(is_last, is_sound[:, 1], is_sound[:, 0])

    def allowed(self, blocks: Sequence[Block], level: Level) -> list[Allowed]:
        """For whole blocks."""
        self.judge([block for block in blocks if block not in self.judged])
        found = self.percents(blocks, np.arange(len(blocks)), None, level)
        return list(map(self.allowed_in, blocks, *(each.tolist() for each in found)))

    def allowed_in(self, block: Block, percent: float, is_last: bool, is_sound: bool) -> Allowed:
        cuts = self.judged[block].cuts
        return Allowed(percent, *cuts[-is_last], is_sound) if cuts else Allowed(percent)

    def _unjudged(self, percent: float) -> Judged:
        table = np.full((2, 3 + len(self._loads) * _RUNGS), _UNLIMITED)
        table[:, _MOST], table[:, _CHIP] = percent, 0
        return Judged([], table)

    @np.errstate(all="ignore")
    def _table(self, problems: Sequence[Problem]) -> Numbers:
        cuts, count = Cuts.of(problems, self.inference.predict), len(problems)
        rungs = np.tile(self._rungs[:, None], count)
        tiled, settings, forecasts = tried = self._tried(cuts, rungs)
        places = [cuts.columns.limited.index(name) for name in self._limited]
        loads = tiled.limited(settings, forecasts)[1][:, places] / tiled["limits"][:, places, 1]
        loads = np.column_stack([loads, tiled.curve_share(settings, forecasts)])
        usage = np.nan_to_num(np.log(loads.clip(0)), nan=-_UNLIMITED).clip(_UNLIMITED, -_UNLIMITED)
        usage = np.maximum.accumulate(usage.reshape(_RUNGS, count, -1)).transpose(1, 2, 0)

        allowed = np.where(self._keeps_others(*tried).reshape(rungs.shape), rungs, np.nan)
        least, most = np.fmin.reduce(allowed), np.fmax.reduce(allowed)
        if len(rows := np.flatnonzero(most < self._rungs[-1])):
            gaps = (self._rungs[1] / self._rungs[0]) ** (np.arange(1, _FINE)[:, None] / _FINE)
            finer = np.ceil(most[rows] * gaps).clip(None, self._rungs[-1])
            is_kept = self._keeps_others(*self._tried(cuts.take(rows), finer)).reshape(finer.shape)
            most[rows] = np.where(is_kept, finer, most[rows]).max(axis=0)
        if len(rows := np.flatnonzero(np.isnan(most))):
            least[rows], most[rows] = math.inf, self._least_bad(cuts.take(rows))
        least /= self._rungs[1] / self._rungs[0]  # it may lie anywhere above the rung before
        return np.column_stack([least, most, [*map(_chip_mm, problems)], usage.reshape(count, -1)])

    def _tried(self, cuts: Cuts, percents: Numbers) -> tuple[Cuts, Numbers, Numbers]:
        """`percents` has a column for each cut."""
        tiled = cuts.take(np.tile(np.arange(len(cuts)), len(percents)))
        pairs = np.column_stack([np.full(percents.size, self.spindle_percent), percents.ravel()])
        settings = tiled.overridden(pairs)
        return tiled, settings, tiled.forecast(settings)

    def _keeps_others(self, cuts: Cuts, settings: Numbers, forecasts: Numbers) -> Any:
        keys, broken = judge(cuts, settings, forecasts, step_applies=False)
        return ~broken[:, [not self._is_load(key) for key in keys]].any(axis=1)

    def _is_load(self, key: str) -> bool:
        return key == "spindle_curve" or key.split(".")[-2:][0] in self._limited

    def _least_bad(self, cuts: Cuts) -> Numbers:
        """The lowest feed if that eases what is broken, or else the programmed chip."""
        ends = np.tile([[self._rungs[0]], [100.0]], len(cuts))
        slow, programmed = excess(*self._tried(cuts, ends)).reshape(2, len(cuts), -1)
        counts = [TOOL_LIFE not in key and not self._is_load(key) for key in excess_keys(cuts)]
        kept = np.where(cuts.per_rev, 100.0, min(self.spindle_percent, 100.0))
        return np.where((slow < programmed * 0.99)[:, counts].any(axis=1), self._rungs[0], kept)


def _chip_mm(problem: Problem) -> float:
    """0 for a shop's own model or a learned net, which have their own bounds."""
    cutter, motion = problem.recipe.cutter, problem.motion
    if not (cutter and motion and problem.recipe.is_tool) or cutter.fit_for(problem.given):
        return 0.0
    return cutter.cut(problem.given).loads.chip_mm * motion.programmed_f_mm_rev


def _problem(
    base: Problem, block: Block, cut: Cut, factor: float, spindle_percent: float
) -> Problem | None:
    given = within_ranges(base.recipe, {**base.given, **dict(cut)})
    if not is_judged(base.recipe, given):
        return None
    feed = block.f_mm_min / block.n_rpm if block.per_rev else block.f_mm_min
    motion = Motion(block.n_rpm, block.f_mm_min, block.n_rpm, feed, block.per_rev)
    n_rpm, f_mm_min = motion.overridden(spindle_percent, 100)
    problem = Problem(base.machine, base.recipe, given, Motion(n_rpm, f_mm_min, *motion[2:]))
    problem.corrections = heavier_by(base.corrections, dict.fromkeys(FORCE_BOUND, factor))
    problem.ahead = Ahead(spindle_percent, spindle_percent, math.inf)
    return problem
