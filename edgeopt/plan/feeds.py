"""The best feed for each distinct cut at a given speed. Only the guard says what is allowed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, Rows
from edgeopt.cutting.guard import Verdict, judge
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Machine
from edgeopt.plan.facts import LOAD_KEYS

_LOWER = 2.0 ** np.arange(-5, 0.1, 0.5)  # times the feed that keeps the programmed chip
_HIGHER_RUNGS, _HALVINGS = 5, 6
OBJECTIVE, LIFE = "objective", f"limits.{TOOL_LIFE}.min"
THIN_CHIP = ("limits.fz_mm.min", "limits.f_mm_rev.min", "limits.chip_mm.min")

# For a limit's name, the factor by which each cut may pass it.
RelaxedLimits = dict[str, Numbers]


class Best(NamedTuple):
    f_mm_min: Numbers
    binding: Rows  # a place in `Trial.keys`


def for_programs(machine: Machine) -> Machine:
    """The ranges of the override knobs bound live advice, and no program."""
    anything = 1e-6, 1e9
    return replace(machine, spindle_override_percent=anything, feed_override_percent=anything)


class Trial:
    """Cuts of one tool, each at one speed.

    `even` is the feed that keeps the programmed chip, and `broken` has what that breaks.
    """

    def __init__(self, cuts: Cuts, relaxed: RelaxedLimits) -> None:
        """It changes the limits in `cuts`."""
        self.cuts = cuts
        for name, factors in relaxed.items():
            limits = cuts["limits"][:, cuts.columns.limited.index(name)]
            limits[:, int(name != TOOL_LIFE)] *= 1 / factors if name == TOOL_LIFE else factors
        self.even: Numbers = cuts["current"][:, 1]
        verdict = self.judged(self.even)[0]
        self.keys, self.broken = (*verdict.keys, OBJECTIVE), verdict.broken

    def judged(
        self, f_mm_min: Numbers, rows: Rows | None = None, faster: Numbers | float = 1.0
    ) -> tuple[Verdict, Numbers]:
        """The guard's verdict, and the objective's cost. `faster` is a factor on the speed."""
        cuts = self.cuts if rows is None else self.cuts.take(rows)
        settings = cuts.running(np.column_stack([cuts["current"][:, 0] * faster, f_mm_min]))
        forecasts = cuts.forecast(settings)
        return judge(cuts, settings, forecasts, step_applies=False), cuts.cost(settings, forecasts)

    def is_among(self, keys: object) -> Mask:
        return np.array([key in keys for key in self.keys[:-1]])  # type: ignore[operator]

    def raised(self, most: float) -> Best:
        """Up to `most` times the even feed. It is 0 for a cut that is past a limit already."""
        every = np.arange(len(self.cuts))
        tried = np.geomspace(1, most, _HIGHER_RUNGS)[:, None] * self.even
        broken, costs = self._ladder(tried, every)
        counts = np.ones(self.broken.shape, bool)
        f_mm_min, binding = self._fastest(tried, broken, counts, every)
        cost = self.judged(f_mm_min)[1]
        slower = np.where(tried < f_mm_min, costs, np.inf)
        cheapest = len(tried) - 1 - slower[::-1].argmin(axis=0)
        is_cheaper = slower[cheapest, every] < cost - 1e-4 * abs(cost)
        f_mm_min = np.where(is_cheaper, tried[cheapest, every], f_mm_min)
        binding[is_cheaper] = self.keys.index(OBJECTIVE)
        past = self.broken & ~self.is_among(THIN_CHIP)
        is_past = past.any(axis=1)
        return Best(f_mm_min * ~is_past, np.where(is_past, past.argmax(axis=1), binding))

    def slowed(self, is_real: Mask) -> Best:
        """The highest feed that keeps the real limits. Infinite if going slower mends none."""
        best = Best(np.full(len(self.cuts), np.inf), np.zeros(len(self.cuts), np.intp))
        if not len(rows := np.flatnonzero((self.broken & is_real).any(axis=1))):
            return best
        even, counts = self.even[rows], is_real[rows]
        tried = np.minimum(np.maximum(_LOWER[:, None] * even, self.cuts["f_mm_min"][rows, 0]), even)
        broken = self._ladder(tried, rows)[0] & counts
        # Where no feed is low enough, a load takes the lowest, and a speed too high half the feed.
        is_too_slow = (broken & ~np.logical_or.accumulate(~broken) & ~broken.all(0)).any(axis=2)
        is_floor = np.arange(len(tried))[:, None] <= is_too_slow.argmin(axis=0)
        broken &= ~(is_floor[..., None] & self.is_among(LOAD_KEYS))
        broken &= ~((_LOWER <= 0.5)[:, None, None] & self.is_among([LIFE]))
        f_mm_min, best.binding[rows] = self._fastest(tried, broken, counts, rows)
        best.f_mm_min[rows] = np.where(f_mm_min < even, f_mm_min, np.inf)
        return best

    def _ladder(self, tried: Numbers, rows: Rows) -> tuple[Mask, Numbers]:
        verdict, costs = self.judged(tried.ravel(), np.tile(rows, len(tried)))
        return verdict.broken.reshape(*tried.shape, -1), costs.reshape(tried.shape)

    def _fastest(self, tried: Numbers, broken: Mask, counts: Mask, rows: Rows) -> Best:
        """The highest feed that breaks nothing which a lower one keeps, and what ends it there."""
        every = np.arange(len(rows))
        was_kept = np.logical_or.accumulate(~broken, axis=0) & counts
        is_too_fast = (broken & was_kept).any(axis=2)
        has_end = is_too_fast.any(axis=0)
        above = np.where(has_end, is_too_fast.argmax(axis=0), len(tried) - 1)
        below = above - has_end
        low, high, must_keep = tried[below, every], tried[above, every], was_kept[below, every]
        ends = broken[above, every] & must_keep
        for _ in range(_HALVINGS * bool(has_end.any())):
            verdict = self.judged(middle := np.sqrt(low * high), rows)[0]
            fails = (now := verdict.broken & must_keep).any(axis=1)
            low, high = np.where(fails, low, middle), np.where(fails, middle, high)
            ends[fails] = now[fails]
        return Best(low, ends.argmax(axis=1))


def at_speed(problem: Problem, n_rpm: float) -> Problem:
    assert problem.motion
    _, _, programmed_rpm, programmed_mm_min, _ = problem.motion
    f_mm_min = programmed_mm_min * n_rpm / programmed_rpm
    motion = Motion(n_rpm, f_mm_min, programmed_rpm, programmed_mm_min, False)
    return Problem(
        problem.machine, problem.recipe, problem.given, motion, None, problem.corrections
    )
