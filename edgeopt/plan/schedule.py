"""From the feed that each segment could take to feeds that are worth writing.

Every pass only lowers a feed, so what was allowed stays allowed.
"""

from typing import NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows

# Feeds stand on rungs this far apart, counted from the programmed one.
_RUNG = 1.04
_LEAST_RAISE = 1.08
# A new F word must save this much, or the slower feed beside it runs on.
_WORTH_S = 0.05
_MERGING_ROUNDS = 24


class RequestedFeeds(NamedTuple):
    """By segment. Those with the same `group` share one feed; a rapid's feeds are infinite."""

    length_mm: Numbers
    base_mm_min: Numbers  # the feed that keeps the programmed chip
    allowed_mm_min: Numbers
    is_fixed: Mask
    groups: tuple[Rows, ...]  # each numbers its groups from 0, with -1 for a segment in none


def schedule(requested: RequestedFeeds, acceleration_mm_s2: float) -> Numbers:
    length_mm, base, allowed, is_fixed, groups = requested
    # The program has shown that it can go from its own feed to the next. A slowed cut has not.
    ahead = np.maximum(braking_feeds(length_mm, allowed, acceleration_mm_s2), base)
    slowed = np.where(allowed < base, allowed, np.inf)
    ahead = np.minimum(ahead, braking_feeds(length_mm, slowed, acceleration_mm_s2))
    feeds = np.where(is_fixed, allowed, _on_rungs(np.minimum(allowed, ahead), base))
    feeds = _without_trifles(_shared(feeds, base, groups), requested, acceleration_mm_s2)
    return np.where(is_fixed, allowed, _shared(feeds, base, groups))


def braking_feeds(
    length_mm: Numbers, allowed_mm_min: Numbers, acceleration_mm_s2: float
) -> Numbers:
    """The feeds from which every later one is met, even if braking begins only with its block."""
    room = np.cumsum(2 * acceleration_mm_s2 * length_mm)
    later = np.append((allowed_mm_min[1:] / 60) ** 2 + room[:-1], np.inf)[: len(room)]
    squared = np.minimum.accumulate(later[::-1])[::-1] - room
    feeds: Numbers = np.sqrt(np.maximum(squared, 0.0)) * 60 * (1 + 1e-6)  # for the sum's rounding
    return feeds


@np.errstate(invalid="ignore")
def _on_rungs(feeds: Numbers, base: Numbers) -> Numbers:
    ratio = feeds / base
    rungs = np.floor(np.log(ratio) / np.log(_RUNG) + 1e-4)
    rungs[(ratio >= 1) & (ratio < _LEAST_RAISE)] = 0
    return np.where(rungs == 0, base, base * _RUNG**rungs)


def _shared(feeds: Numbers, base: Numbers, groups: tuple[Rows, ...]) -> Numbers:
    """A group shares its ratio to the programmed feed, as under G96 one F word is many feeds."""
    rows = np.flatnonzero(np.any([group >= 0 for group in groups], axis=0))
    feeds, ratios, before = feeds.copy(), (feeds[rows] / base[rows]).round(9), None
    # Groups of different kinds overlap, so a low feed may have to pass through several.
    while not np.array_equal(before, ratios):  # type: ignore[arg-type]
        before = ratios.copy()
        for group in groups:
            members = np.flatnonzero(group[rows] >= 0)
            lowest = np.full(group.max() + 1, np.inf)
            np.minimum.at(lowest, numbers := group[rows[members]], ratios[members])
            ratios[members] = lowest[numbers]
    feeds[rows] = ratios * base[rows]
    return feeds


@np.errstate(invalid="ignore", divide="ignore")
def _without_trifles(
    feeds: Numbers, requested: RequestedFeeds, acceleration_mm_s2: float
) -> Numbers:
    """Lowers each stretch of one feed to its neighbour's, where that costs next to no time."""
    first = np.arange(len(feeds))
    length_mm, base, is_fixed = requested.length_mm, requested.base_mm_min, requested.is_fixed
    for turn in range(_MERGING_ROUNDS):
        differs = ~np.isclose(feeds[1:], feeds[:-1], rtol=1e-8) | (base[1:] != base[:-1])
        starts = np.flatnonzero(np.append(True, differs | (is_fixed[1:] != is_fixed[:-1])))
        length_mm = np.add.reduceat(length_mm, starts)
        first, feeds, base, is_fixed = first[starts], feeds[starts], base[starts], is_fixed[starts]
        beside = np.stack([np.append(np.inf, feeds[:-1]), np.append(feeds[1:], np.inf)])
        lower = np.where(beside < feeds * (1 - 1e-8), beside, 0.0).max(axis=0)
        has_lower = (lower > 0) | np.isinf(beside).all(axis=0)  # or it lies between rapids
        lower = np.where(has_lower & (feeds >= base), np.maximum(lower, base), lower)
        ramps_s = (feeds - lower) ** 2 / (60 * acceleration_mm_s2 * feeds)
        saved_s = 60 * length_mm * (1 / lower - 1 / feeds) - ramps_s
        is_trifle = ~is_fixed & (lower < feeds) & (saved_s < _WORTH_S)
        if not is_trifle.any():
            break
        # Of two neighbours only one gives way at a time, or a whole slope would slide down.
        has_rival = np.append(is_trifle[1:], False) | np.append(False, is_trifle[:-1])
        is_trifle &= ~has_rival | (np.arange(len(feeds)) % 2 == turn % 2)
        feeds = np.where(is_trifle, lower, feeds)
    return np.repeat(feeds, np.diff(first, append=len(requested.length_mm)))
