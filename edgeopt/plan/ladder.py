"""The top feed of a cut, for a rewrite and a live plan alike. Only the guard says what is allowed.

    rungs of feed ─ guard ─ the first that breaks what a lower one keeps ─ close in ─ objective

Between two rungs, all that is limited is taken to follow a power law.
"""

from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, Rows
from edgeopt.cutting.guard import judge
from edgeopt.plan.facts import LOAD_KEYS

OBJECTIVE, NO_LIMIT = "objective", -1
_CHEAPER, _AT_LIMIT = 1e-4, 1e-4
# Each try at the limit keeps this far under it, as the net's last digits are noise.
_MARGINS = 0, 0, 1e-5, 1e-4, 1e-3, 1e-3, 1e-3, 1e-3


class Judged(NamedTuple):
    """`broken` and `usage` are by key too. `usage` is the logarithm of a value over its limit."""

    keys: tuple[str, ...]
    broken: Mask
    usage: Numbers
    cost: Numbers
    forecasts: Numbers


class Top(NamedTuple):
    """Feed overrides, by cut. `reason` is a place in the keys with OBJECTIVE after them."""

    percent: Numbers
    reason: Rows
    least_percent: Numbers  # the lowest that may keep every limit, or infinite if none does


class Ladder:
    """Cuts at one spindle override each, judged at feed overrides that are by rung and cut."""

    def __init__(self, cuts: Cuts, spindle_percent: Any, rungs: Numbers) -> None:
        self._cuts, self._rungs = cuts, rungs
        self._spindle = np.broadcast_to(spindle_percent, len(cuts))
        self._even = np.where(cuts.per_rev, 100.0, self._spindle)  # it keeps the programmed chip
        keys, *columns = self._judged(np.tile(np.arange(len(cuts)), len(rungs)), rungs.ravel())
        self.judged = Judged(keys, *(it.reshape(*rungs.shape, *it.shape[1:]) for it in columns))

    @np.errstate(all="ignore")
    def top(self, counts: Any = True) -> Top:
        """The highest feed that breaks nothing which a lower one keeps, unless a lower is cheaper.

        `counts` says which limits are to be kept, by key, and maybe by cut and by rung.
        """
        (keys, broken, _, costs, _), rungs = self.judged, self._rungs
        counts, every = np.broadcast_to(counts, broken.shape), np.arange(len(self._cuts))
        broken = broken & counts
        is_allowed, must_keep = ~broken.any(axis=2), self._to_keep(broken)
        is_too_fast = (broken & must_keep).any(axis=2)
        percent, cost, reason = rungs[-1].copy(), costs[-1].copy(), np.full(len(every), NO_LIMIT)
        is_sound = is_allowed[-1].copy()
        if len(rows := np.flatnonzero(is_too_fast.any(axis=0))):
            above = is_too_fast[:, rows].argmax(axis=0)
            its = counts[above, rows]
            found = self._closed_in(rows, above, must_keep[above, rows] & its, its)
            percent[rows], cost[rows], reason[rows], is_sound[rows] = found
        lowest = np.where(is_allowed, rungs, np.where(is_sound, percent, np.inf)).min(axis=0)
        costs = np.where((rungs < percent) & (rungs >= lowest) | np.isinf(lowest), costs, np.inf)
        cheapest = len(rungs) - 1 - costs[::-1].argmin(axis=0)
        cheap = np.maximum(rungs[cheapest, every], self._even)
        is_cheaper = (costs[cheapest, every] < cost - _CHEAPER * abs(cost)) & (cheap < percent)
        percent[is_cheaper], reason[is_cheaper] = cheap[is_cheaper], len(keys)
        return Top(percent, reason, lowest * rungs[0] / rungs[1])  # it may lie just above a rung

    def _to_keep(self, broken: Mask) -> Mask:
        """At each rung, what a lower one keeps. A load counts even if none does, so that it gets
        the lowest feed, but it lowers no feed under what the other limits ask for."""
        is_kept, was_kept = np.logical_or.accumulate(~broken), np.zeros_like(broken)
        was_kept[1:] = is_kept[:-1]
        is_too_slow = (~is_kept & is_kept[-1]).any(axis=2) & (self._rungs < self._even)
        is_above_floor = np.arange(len(broken))[:, None] > is_too_slow.argmin(axis=0)
        was_kept[..., [key in LOAD_KEYS for key in self.judged.keys]] = is_above_floor[..., None]
        return was_kept

    def _closed_in(
        self, rows: Rows, above: Rows, must_keep: Mask, counts: Mask
    ) -> tuple[Numbers, Numbers, Rows, Mask]:
        """Under these rungs: the highest feed that the guard has passed, its cost, what ends it,
        and whether it keeps all else."""
        _, broken, usage, costs, _ = self.judged
        low, high = self._rungs[above - 1, rows], self._rungs[above, rows]
        at_low, at_high = usage[above - 1, rows], usage[above, rows]
        ends, cost = broken[above, rows] & must_keep, costs[above - 1, rows]
        is_sound: Any = ~(broken[above - 1, rows] & counts).any(axis=1)
        reason, some = np.zeros(len(rows), np.intp), np.arange(len(rows))
        for turn, margin in enumerate(_MARGINS):
            shares = np.nan_to_num(crossing(at_low[some], at_high[some]), nan=0.5)
            shares[~ends[some]] = np.inf
            reason[some] = shares.argmin(axis=1)
            is_open = ~(at_low[some, reason[some]] > -_AT_LIMIT)
            is_open &= high[some] > low[some] * (1 + _AT_LIMIT)
            if not len(some := some[is_open]):
                break
            tried = low[some] * (high / low)[some] ** shares[is_open].min(axis=1) * (1 - margin)
            if not turn:  # a program that is just within a limit must not be slowed by a rounding
                even = self._even[rows[some]]
                tried = np.where((low[some] < even) & (even < high[some]), even, tried)
            now = self._judged(rows[some], tried := np.maximum(tried, low[some]))
            fails = (failed := now.broken & must_keep[some]).any(axis=1)
            up, down = some[~fails], some[fails]
            low[up], at_low[up], cost[up] = tried[~fails], now.usage[~fails], now.cost[~fails]
            is_sound[up] = ~(now.broken[~fails] & counts[up]).any(axis=1)
            high[down], at_high[down], ends[down] = tried[fails], now.usage[fails], failed[fails]
        return low, cost, reason, is_sound

    @np.errstate(all="ignore")
    def _judged(self, rows: Rows, percents: Numbers) -> Judged:
        cuts = self._cuts.take(rows)
        settings = cuts.overridden(np.column_stack([self._spindle[rows], percents]))
        forecasts = cuts.forecast(settings)
        keys, broken = judge(cuts, settings, forecasts, step_applies=False)
        (lower, upper), (lows, highs) = cuts.limited(settings, forecasts), cuts["limits"].T
        shares = {"f_mm_min": settings[:, 1] / cuts["f_mm_min"][:, 1]}
        shares["spindle_curve"] = cuts.curve_share(settings, forecasts)
        for place, name in enumerate(cuts.columns.limited):
            shares[f"limits.{name}.min"] = lows[place] / lower[:, place]
            shares[f"limits.{name}.max"] = upper[:, place] / highs[place]
        usage = np.full(broken.shape[::-1], np.nan)
        for key, share in shares.items():
            np.log(share, out=usage[keys.index(key)])
        return Judged(keys, broken, usage.T, cuts.cost(settings, forecasts), forecasts)


def crossing(below: Numbers, above: Numbers) -> Numbers:
    """How far from one feed to the next, in logarithms, these usages reach their limit."""
    return np.asarray(below / (below - above)).clip(0, 1)
