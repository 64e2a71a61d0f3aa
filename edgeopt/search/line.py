"""A search that needs no device: the look-ahead has left one speed, and has capped the feed.

Where the cost falls all the way to the cap, or there is a feed to aim at, one point is the best
if it is allowed at all. Every other case is left to the genetic algorithm.
"""

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers
from edgeopt.cutting.objective import CostKind
from edgeopt.cutting.space import Space

_SHARES = np.linspace(0, 1, 16)


def is_line(cuts: Cuts, space: Space) -> Mask:
    has_cap = ~np.isnan(cuts["ahead"][:, 0])
    return has_cap & space.exists & (space.speed_low == space.speed_high)  # type: ignore[no-any-return]


def cheapest(cuts: Cuts, space: Space, aims: Numbers) -> tuple[Numbers, Mask]:
    """Each line's best setting by its bounds alone, and whether that is known.

    `aims` has an n and f to come near, or NaN for the cut's own objective.
    """
    low, high = space.feeds_at(speed := space.speed_low)
    aimed = np.rint(aims[:, 1] / space.f_tick / np.where(space.per_rev, speed, 1.0))
    kind, per_minute, per_edge, per_kw_minute = cuts["cost"].T[:4]
    is_time = (kind == CostKind.PER_MM) & (per_minute > 0) & (per_edge == 0) & (per_kw_minute == 0)
    is_known = is_time | ~np.isnan(aimed)
    if len(rows := np.flatnonzero(~is_known & (low <= high))):
        is_known[rows] = _falls(cuts.take(rows), space.take(rows), low[rows], high[rows])
    feed = np.maximum(np.fmin(aimed, high), low)
    return space.settings(speed, feed), is_known & (low <= high)


def _falls(cuts: Cuts, space: Space, low: Numbers, high: Numbers) -> Mask:
    """From each feed of a grid to the next, and over the last tick too."""
    spread = np.rint(low[:, None] + np.maximum(high - 1 - low, 0)[:, None] * _SHARES)
    feeds = np.column_stack([spread, high])
    rows = np.arange(len(cuts)).repeat(feeds.shape[1])
    grid = cuts.take(rows)
    settings = space.take(rows).settings(space.speed_low[rows], feeds.ravel())
    costs = grid.cost(settings, grid.forecast(settings)).reshape(feeds.shape)
    falls: Mask = ((costs[:, 1:] < costs[:, :-1]) | (feeds[:, 1:] == feeds[:, :-1])).all(axis=1)
    return falls & np.isfinite(costs[:, -1])
