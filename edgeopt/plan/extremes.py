"""What each segment meets in the largest and in the smallest stock that fit what we were told."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask
from edgeopt.cutting.tools import Tool
from edgeopt.plan.passes import Passes
from edgeopt.plan.setup import Setup
from edgeopt.stock import Engagement, HeightMap, Profile, Segments, tolerance
from edgeopt.stock.cutters import cutter_table
from edgeopt.stock.shapes import Bounds

Cut = Callable[[HeightMap | Profile, Segments], tuple[Engagement, HeightMap | Profile]]

_CLEARANCE_MM = 2.0


class Largest(NamedTuple):
    """By segment. Only where it `is_bounded` does `met` hold all that the tool can meet."""

    met: Engagement
    is_bounded: Mask
    is_air: Mask


def in_largest(
    stock: HeightMap | Profile,
    setup: Setup,
    path: Segments,
    tools: Sequence[Tool],
    passes: Passes,
    stated: Engagement,
    cut: Cut,
) -> Largest:
    """`stated` is what each segment meets in the stock as it is stated."""
    radius_mm = cutter_table(tools)["radius"][path.tool] * np.array([[1], [1], [0]])
    start, end = path.start.T.copy(), path.end.T.copy()  # by axis, which NumPy reduces faster
    low, high = np.minimum(start, end), np.maximum(start, end)
    is_feed = ~path.is_probe & (path.tool >= 0) & np.isfinite(low + high).all(axis=0)
    lowest = np.where(is_feed, low - radius_mm, np.inf).min(axis=1) - _CLEARANCE_MM
    highest = np.where(is_feed, high + radius_mm, -np.inf).max(axis=1) + _CLEARANCE_MM
    # A pass that meets nothing shows how high the programmer thought that material may stand.
    is_empty = passes.is_empty & is_feed
    if isinstance(stock, Profile):
        is_empty &= high[2] - low[2] > high[0] - low[0]
        highest[0] = abs(path.end[is_empty, 0]).max(initial=0)
    highest[2] = low[2, is_empty].max(initial=-np.inf)
    grown = tolerance.largest(
        stock, setup.tolerance_mm, Bounds(*lowest, *highest), setup.is_stock_alone
    )
    # A rapid shows that its way is free, but only along an axis is that way surely straight.
    is_straight = (high > low).sum(axis=0) == 1
    sweeps = ~path.is_probe | (is_straight & isinstance(stock, HeightMap))
    met = cut(grown, path._replace(is_probe=~sweeps))[0]
    is_less = met["ap_mm"] < stated["ap_mm"]
    met[is_less] = stated[is_less]

    def is_within(bounds: Bounds, axes: list[int], margin_mm: object) -> Mask:
        least, most = np.reshape(bounds, (2, 3, 1))
        inside = (low - margin_mm >= least) & (high + margin_mm <= most)
        return np.asarray(inside[axes].all(axis=0))

    if setup.is_stock_alone:
        is_link = is_bounded = np.ones(len(met), bool)
    elif isinstance(stock, Profile):
        is_link = is_bounded = is_within(grown.bounds, [0, 2], 0.0)
    else:
        is_bounded = is_within(grown.bounds, [0, 1, 2], radius_mm)
        is_approach = passes.is_approach & is_within(stock.bounds, [0, 1], 0.0)
        is_link = is_bounded | passes.is_link | passes.is_retract | is_approach
    return Largest(met, is_bounded, met["is_clear"] & is_link & ~passes.is_empty)
