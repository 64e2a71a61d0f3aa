"""The top feed of each block at one speed, however hard the material turns out to be.

The guard judges a block once, at a ladder of feeds. Its loads are kept for each rung, so a new
measurement of the material, or a piece that is lighter than its block, needs no model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers
from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.measured import FORCE_BOUND, LOADS
from edgeopt.cutting.mechanics import milling_loads
from edgeopt.cutting.objective import POWER, TOOL_LIFE
from edgeopt.cutting.problem import OverrideBounds, Problem
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.transition import excess, excess_keys
from edgeopt.plan.inference import Corrections, Cut, Inference, heavier_by, is_judged, within_ranges
from edgeopt.plan.ladder import OBJECTIVE, Ladder, crossing
from edgeopt.plan.track import Block, Kind, Pieces

_RUNGS = 12
# In a thick chip the edge's own ploughing hardly counts, so the force may rise faster than by
# Kienzle's law. A measured load vouches only for chips up to the one that it was measured in.
THICK_MM, _DOUBT_EXPONENT = 0.08, 0.22
_THIN_EXPONENT = 0.08  # in a thinned chip it counts for more, so the force may fall more slowly
MEAN_CHIP = 0.88  # the work that is measured is done in thinner chips than the peak force is
OTHER_CUT = 1.3  # a cut whose load differs by this factor is another
_UNLIMITED = -99.0  # as the logarithm of a load over its limit
AS_PROGRAMMED, TOP_OF_RANGE = "as_programmed", "feed_override_percent"


class Hardness(NamedTuple):
    """Factors on the model's loads, and the chip in which they were measured.

    With no chip, each block's load was measured in that block, as programmed. Where only one cut
    was measured, `only_kw` is the model's load in it, and others have `other_margin` on top.
    """

    corrections: Corrections
    chip_mm: float | None = math.inf
    only_kw: float = 0.0
    other_margin: float = 0.0


class TopFeeds(NamedTuple):
    """By piece. `side` says which of a block's two cuts binds, and `reason` what allows no more."""

    percent: Numbers
    side: Any
    is_sound: Mask  # whether every limit is kept at that feed
    reason: Any


def as_programmed(spindle_percent: float, block: Block) -> float:
    """The feed override that keeps a block's chip. What is not known gets no faster."""
    if block.per_rev:
        return 100.0
    return spindle_percent if block.kind <= Kind.KEEP else min(spindle_percent, 100.0)


def share_of(name: str, peak: Any, mean: Any) -> Any:
    """What bends the tool depends on the force's height too, so it is never taken as less."""
    return mean if name in LOADS else peak if name == "peak_force_n" else np.maximum(peak, 1.0)


class FeedTable:
    """For one tool, wear and spindle override. Nothing changes once it is made.

    Arrays are by block, and then by the first and the last of the cuts that the block may be.
    `loads` has four rows by block, as programmed. Three are the model's own powers: the most, which
    is infinite if unknown; the least that is sure; and the mean, or NaN. The last is the chip.
    """

    def __init__(
        self,
        inference: Inference,
        tool: str,
        blocks: Sequence[Block],
        spindle_percent: float,
        proven: Mapping[str, Numbers] = {},
    ) -> None:
        base, count = inference.base, len(blocks)
        self.spindle_percent, self.inference = spindle_percent, inference
        low, high = base.machine.feed_override_percent
        self._rungs = np.geomspace(max(low, 1.0), max(high, 1.0), _RUNGS)
        outputs = base.recipe.model.outputs
        self._limited = [n for n in outputs if n in FORCE_BOUND and n in base.recipe.limited]
        self._loads = [*self._limited, POWER]  # the last is held to the spindle's curve
        self._load_keys = np.array([*map("limits.{}.max".format, self._limited), "spindle_curve"])
        own = [spindle_percent if b.is_of(tool) else min(spindle_percent, 100) for b in blocks]
        self._kept = np.array([*map(as_programmed, own, blocks)])
        self._least, self._most = np.zeros((count, 2)), np.repeat(self._kept[:, None], 2, axis=1)
        self._reason = np.full((count, 2), AS_PROGRAMMED, object)
        is_rapid = [block.kind == Kind.RAPID for block in blocks]
        self._most[is_rapid], self._reason[is_rapid] = self._rungs[-1], TOP_OF_RANGE
        self._usage = np.full((count, 2, len(self._loads), _RUNGS), _UNLIMITED, np.float32)
        self._chips_mm, self._rows = np.zeros((count, 2)), np.full((count, 2), -1)
        self.cuts = [inference.cuts_of(b) if _is_to_judge(b, tool) else [] for b in blocks]
        self._judge(blocks, proven)
        self.loads = self._programmed_loads(blocks)

    def cap(self, number: int, percent: float, reason: str) -> None:
        """Only while the table is being made."""
        is_lower = (percent := max(percent, self._rungs[0])) < self._most[number]
        self._most[number, is_lower], self._reason[number, is_lower] = percent, reason

    @np.errstate(all="ignore")
    def top_feeds(self, pieces: Pieces, hardness: Hardness) -> TopFeeds:
        """With `room`, a piece's last cut is the one in the largest stock."""
        (numbers, shares, room), corrections = pieces, hardness.corrections
        shares = np.ones((len(numbers), 2), np.float32) if shares is None else shares
        peak, mean = np.stack([shares.T, (room.shares if room else shares).T], axis=1)
        least = np.outer([0, 1], room.may_seem_soft) if room else 0
        uppers = [corrections[name].upper if name in corrections else 1 for name in self._loads]
        factors = [
            share_of(name, peak, mean) * np.maximum(upper, least)
            for name, upper in zip(self._loads, uppers, strict=True)
        ]
        by_load = self._usage[numbers] + np.log(factors).T[..., None]
        usage, chips_mm = by_load.max(axis=2), self._chips_mm[numbers, :, None]
        if hardness.only_kw:
            apart = abs(np.log(self.loads[2, numbers] * mean[0] / hardness.only_kw))
            usage += np.where(apart < math.log(OTHER_CUT), 0, hardness.other_margin)[:, None, None]
        vouched_mm = hardness.chip_mm or np.maximum(MEAN_CHIP * chips_mm, THICK_MM)
        thicker = chips_mm * self._rungs / self.spindle_percent / vouched_mm
        usage += _DOUBT_EXPONENT * np.log(thicker.clip(1))
        if hardness.chip_mm != math.inf:
            thinner = np.log(self.spindle_percent / self._rungs).clip(0)
            usage += _THIN_EXPONENT * thinner * (chips_mm > 0)
        climbs = np.nan_to_num(crossing(usage[..., :-1], usage[..., 1:]))
        climbed = np.where(usage[..., 1:] <= 0, 1, np.where(usage[..., :-1] < 0, climbs, 0))
        low, high = self._rungs[[0, -1]]
        bearable = low * (high / low) ** (climbed.sum(axis=2) / (_RUNGS - 1))
        by_loads, most = np.maximum(np.floor(bearable + 1e-6), low), self._most[numbers]
        both = np.minimum(by_loads, most)
        is_sound = (usage[..., 0] <= 0) & (bearable * 1.0001 >= self._least[numbers])
        # A feed rises only if it suits every cut that it could be, and falls only if it must.
        kept, lower = self._kept[numbers], both.min(axis=1)
        percents = np.clip(kept, lower, both.max(axis=1))
        binds = np.arange(len(kept)), ((both[:, 1] < both[:, 0]) == (lower >= kept)).astype(int)
        stops = binds[0], ((both[:, 1] < both[:, 0]) == (both.max(axis=1) > kept)).astype(int)
        heaviest = self._load_keys[by_load[..., -1][stops].argmax(axis=1)]
        reason = np.where((by_loads < most)[stops], heaviest, self._reason[numbers][stops])
        if room:
            ceiling = np.maximum(np.floor(kept * room.chip + 1e-3), low)
            reason = np.where(ceiling <= percents, room.reason, reason)
            percents = np.minimum(percents, ceiling)
        return TopFeeds(percents, binds[1], is_sound[binds], reason)

    def forecast(self, number: int, side: int, percent: float) -> list[float]:
        """A row as `Cuts` has it, but for the material's hardness, and then the cost. Or empty."""
        if (row := self._rows[number, side]) < 0:
            return []
        rungs = self._rungs
        at = min(max(int(rungs.searchsorted(percent)), 1), _RUNGS - 1)
        share = (percent - rungs[at - 1]) / ((rungs[at] - rungs[at - 1]) or 1)
        values: list[float] = ((1 - share, share) @ self._forecasts[row, at - 1 : at + 1]).tolist()
        values[-1] /= percent
        return values

    def _programmed_loads(self, blocks: Sequence[Block]) -> Numbers:
        powers_kw = np.array([block.load_kw or math.nan for block in blocks])
        known = [at for at, block in enumerate(blocks) if block.cut and self.cuts[at]]
        with_cuts = [blocks[at] for at in known]
        powers_kw[known] = self.inference.powers_kw([b.cut for b in with_cuts], with_cuts)
        kinds, is_sure = np.array([(block.kind, block.is_sure) for block in blocks]).T
        is_known = (kinds == Kind.CUT) & ~np.isnan(powers_kw)
        ends_kw = np.where(is_known, [powers_kw, powers_kw * is_sure], [[np.inf], [0.0]])
        loads: Numbers = np.array([*ends_kw, powers_kw, self._chips_mm[:, 0]])
        loads[:, (kinds == Kind.AIR) | (kinds == Kind.RAPID)] = 0.0
        return loads

    def _judge(self, blocks: Sequence[Block], proven: Mapping[str, Numbers]) -> None:
        base, problems = self.inference.base, list[Problem]()
        others = {name: own for name, own in base.corrections.items() if name not in FORCE_BOUND}
        base = replace(base, corrections=others)
        if (
            (cutter := base.recipe.cutter) and cutter.tool.is_mill and any(self.cuts)
        ):  # all at once is far quicker
            sizes = [{**base.given, **dict(cut)} for cuts in self.cuts for cut, _ in cuts]
            met = [*map(Engagement.of, sizes)]
            milling_loads(cutter.tool, cutter.materials.find(base.given[MATERIAL]), met)
        for number, (block, cuts) in enumerate(zip(blocks, self.cuts, strict=True)):
            own = [_problem(base, block, *each, self.spindle_percent) for each in cuts]
            if own and all(own):
                self._rows[number] = len(problems), len(problems) + len(own) - 1
                problems += filter(None, own)
            else:
                cuts.clear()
        if not problems:
            return
        rows = self._rows[judged := np.flatnonzero(self._rows[:, 0] >= 0)]
        table = Cuts.of(problems, self.inference.predict)
        for name in (proven.keys() & table.columns.limited) - base.recipe.limits.keys():
            is_life = name == TOOL_LIFE
            limits = table["limits"][:, table.columns.limited.index(name), int(not is_life)]
            (np.fmin if is_life else np.fmax).at(limits, rows[:, 0], proven[name][judged])
        columns: tuple[Any, ...] = self._least, self._most, self._reason, self._usage
        for column, found in zip(columns, self._ladders(table), strict=True):
            column[judged] = found[rows]
        self._chips_mm[judged] = np.array([*map(_chip_mm, problems)])[rows]
        for number in judged.tolist():
            if blocks[number].kind == Kind.KEEP:
                self.cap(number, self._kept[number], AS_PROGRAMMED)

    @np.errstate(all="ignore")
    def _ladders(self, cuts: Cuts) -> tuple[Numbers, Numbers, Any, Numbers]:
        """The least and the most feed that the other limits allow, why, and each load's usage.

        The least is infinite if no feed keeps the others.
        """
        ladder = Ladder(cuts, self.spindle_percent, np.tile(self._rungs[:, None], len(cuts)))
        keys, broken, usage, costs, forecasts = ladder.judged
        usage = usage[..., [*map(keys.index, self._load_keys)]]
        usage = np.nan_to_num(usage, nan=-_UNLIMITED).clip(_UNLIMITED, -_UNLIMITED)
        # Times the feed, the cost of a millimetre is straight between two rungs.
        kept = np.dstack([forecasts, costs * self._rungs[:, None]])
        self._forecasts = np.ascontiguousarray(kept.swapaxes(0, 1), np.float32)
        most, reason, least = ladder.top(counts := np.array([not self._is_load(k) for k in keys]))
        most = np.where(np.isin(most, self._rungs[[0, -1]]), most, np.floor(most + 1e-6))
        if len(rows := np.flatnonzero(np.isinf(least))):
            most[rows] = self._least_bad(cuts.take(rows))
            reason[rows] = (broken[-1, rows] & counts).argmax(axis=1)
        names = np.array([*map(_as_binding, keys), OBJECTIVE, TOP_OF_RANGE], object)
        usage = np.maximum.accumulate(usage).transpose(1, 2, 0)
        return least, np.maximum(most, self._rungs[0]), names[reason], usage

    def _is_load(self, key: str) -> bool:
        return key == "spindle_curve" or key.split(".")[-2:][0] in self._limited

    def _least_bad(self, cuts: Cuts) -> Numbers:
        """The lowest feed if that eases what is broken, or else the programmed chip."""
        ends = [(self.spindle_percent, percent) for percent in (self._rungs[0], 100.0)]
        settings = (cuts.overridden(np.tile(each, (len(cuts), 1))) for each in ends)
        slow, programmed = (excess(cuts, each, cuts.forecast(each)) for each in settings)
        counts = [TOOL_LIFE not in key and not self._is_load(key) for key in excess_keys(cuts)]
        kept = np.where(cuts.per_rev, 100.0, min(self.spindle_percent, 100.0))
        return np.where((slow < programmed * 0.99)[:, counts].any(axis=1), self._rungs[0], kept)


def _is_to_judge(block: Block, tool: str) -> bool:
    return bool(block.is_of(tool) and block.kind <= Kind.KEEP and block.n_rpm and block.f_mm_min)


def _as_binding(key: str) -> str:
    return f"{key}.max" if key in ("n_rpm", "f_mm_min") or key.startswith("ranges.") else key


def _chip_mm(problem: Problem) -> float:
    """0 for a shop's own model or a learned net, which have their own bounds."""
    cutter, motion = problem.recipe.mechanics, problem.motion
    if not (cutter and motion) or cutter.fit_for(problem.given):
        return 0.0
    return cutter.cut(problem.given).loads.chip_mm * motion.programmed_f_mm_rev


def _problem(
    base: Problem, block: Block, cut: Cut, factor: float, spindle_percent: float
) -> Problem | None:
    given = within_ranges(base.recipe, {**base.given, **dict(cut)})
    if not is_judged(base.recipe, given):
        return None
    problem = Problem(base.machine, base.recipe, given, block.motion_at(spindle_percent, 100))
    problem.corrections = heavier_by(base.corrections, dict.fromkeys(FORCE_BOUND, factor))
    problem.ahead = OverrideBounds(spindle_percent, spindle_percent, math.inf)
    return problem
