"""The pieces that a tool can reach before the next advice lands, and the feed that they allow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.control.ahead.delay import Delay
from edgeopt.control.ahead.place import Place, Span, plain
from edgeopt.cutting.overrides import SAME_PERCENT
from edgeopt.plan.feed_table import AS_PROGRAMMED, FeedTable, Hardness, TopFeeds, as_programmed
from edgeopt.plan.inference import Cut
from edgeopt.plan.job_plan import Plan
from edgeopt.plan.load_limits import ALONE, UNWARNED_MARGIN, unwarned_table
from edgeopt.plan.track import Block, Kind, Track

_BRAKING_S = 0.02  # for the axes to slow down
_EVEN = 0.02  # of a load
_FILLED_S = 1.5  # as far as the next answer; when more is needed, three times that is filled


class WindowFeed(NamedTuple):
    """The lowest feed limit of the `pieces` in reach.

    `lasts_s` is how long it is safe if no more advice comes. Between the two places of `even_s`,
    every piece allows just this feed.
    """

    feed_percent: float
    pieces: Sequence[slice] = ()
    lasts_s: float = math.inf
    even_s: tuple[float, float] = (math.inf, math.inf)


class FeedLimit(NamedTuple):
    """One piece's top feed. `number` is its block's place in `table`."""

    percent: float
    side: int
    is_sound: bool
    reason: str
    block: Block
    table: FeedTable
    number: int
    shares: Sequence[float] = (1.0, 1.0)

    @property
    def cut(self) -> tuple[Cut, float]:
        """The one that binds, and the factor on the model's loads in it."""
        cuts = self.table.cuts[self.number]
        return cuts[-self.side] if cuts else ((), 1.0)


def limit_at(feeds: TopFeeds, at: int) -> tuple[float, int, bool, str]:
    percent, side, is_sound, reason = feeds
    return float(percent[at]), int(side[at]), bool(is_sound[at]), str(reason[at])


class Window:
    """It reads the plan as pieces come into reach.

    Each piece has its feed override, which is 0 until then, and the loads that `FeedTable` names.
    """

    def __init__(self) -> None:
        self.by_load: dict[Block | None, FeedLimit] = {}  # where there is no track
        self.answered: WindowFeed | None = None
        self.answered_at_s = -math.inf
        self.feed_share = 0.0  # the actual feed of the last two readings, over the programmed one
        self._plan: Plan | None = None
        self._terms: object = None
        self._filled: list[tuple[slice, FeedTable, TopFeeds]] = []
        self.percents = np.zeros(0)
        self._take(None)

    def show_load(self, plan: Plan, hardness: Hardness, spindle: float, block: Block) -> FeedLimit:
        if (plan, hardness, spindle) != self._terms:
            self._terms, self.by_load = (plan, hardness, spindle), {}
        if block not in self.by_load:
            table = unwarned_table(plan.inference, block, spindle)
            limit, share = limit_at(table.top_feeds(ALONE, hardness), 0), 1.0
            if limit[0] < (kept := as_programmed(spindle, block)):  # a margin slows no program
                share = 1 / UNWARNED_MARGIN if table.inference.base.recipe.is_tool else 1.0
                bare = ALONE._replace(shares=np.full((1, 2), share, np.float32))
                limit = limit_at(table.top_feeds(bare, hardness), 0)
                limit = min(limit[0], kept), *limit[1:]
            self.by_load[block] = FeedLimit(*limit, block, table, 0, (share, share))
        return self.by_load[block]

    def show(
        self, plan: Plan, hardness: Hardness, spindle: float, place: Place, reach_s: float
    ) -> None:
        """`reach_s` is how far it must see. Above 100 %, `spindle` holds where the plan has it."""
        track, top = place.track, plan.inference.base.machine.feed_override_percent[1] / 100
        here = place.operation if spindle > 100 else -1
        pieces, reach_s = [*self._filled], (reach_s + _FILLED_S) * top
        if not self.lowest_percent(track, place.reach(0.0, reach_s)):
            parts = place.reach(1.0, reach_s + 2 * _FILLED_S * top)
        elif (plan, hardness, spindle, here) == self._terms:
            return
        else:
            parts = [part for part, *_ in pieces]
        if track is not self._track:
            self._take(track)
        for part, *_ in self._filled:
            self.percents[part] = 0
        self._plan, self._terms, self._filled = plan, (plan, hardness, spindle, here), []
        for whole in parts:
            for part, percent in _by_speed(plan, track, whole, spindle, here):
                self._fill(track, part, plan.tables[percent], hardness)
        self.percents[-1] = min(self.percents[-1], 100.0)  # the next part may follow at once

    def lowest_percent(self, track: Track, pieces: Sequence[slice]) -> float:
        """0 if one of them has not been read yet."""
        if track is not self._track:
            return 0.0
        return min([min(self._each_percent[part]) for part in pieces], default=100.0)

    @property
    def has_a_raise(self) -> bool:
        """In any piece that has been read."""
        return any(feeds.percent.max() > 100 + SAME_PERCENT for *_, feeds in self._filled)

    def foreseen_kw(self, track: Track, pieces: Sequence[slice]) -> tuple[float, float]:
        """The least and the most."""
        if not self.lowest_percent(track, pieces):
            return 0.0, math.inf
        least_kw = min([min(self._least_kw[part]) for part in pieces])
        return least_kw, max([max(self._most_kw[part]) for part in pieces])

    def loads_along(self, place: Place, way: Span) -> tuple[float, float, float, float]:
        """As programmed: the mean power, its range, the heaviest cut's power, and the chip in mm.

        The mean is NaN if it is not known.
        """
        pieces, way_s = place.pieces(way), way.high_s - way.low_s
        if way_s <= 0 or not self.lowest_percent(place.track, [pieces]):
            return math.nan, 0.0, 0.0, 0.0
        powers_kw, work_kj, at_s = self._mean_kw[pieces], 0.0, way.low_s
        for power_kw, until_s in zip(powers_kw, place.until_s[pieces], strict=True):
            from_s, at_s = at_s, min(max(until_s, at_s), way.high_s)
            work_kj += power_kw * (at_s - from_s)
        most_kw = max(powers_kw)
        return work_kj / way_s, most_kw - min(powers_kw), most_kw, max(self._chips_mm[pieces])

    def limits_in(self, track: Track, pieces: Sequence[slice]) -> list[FeedLimit]:
        """For each block, in the heaviest of these pieces."""
        percents, heaviest, found = self._each_percent, dict[int, int](), []
        for part in pieces:
            for piece, number in enumerate(track.block[part].tolist(), part.start):
                if percents[piece] < percents[heaviest.setdefault(number, piece)]:
                    heaviest[number] = piece
        for number, piece in heaviest.items():
            part, table, feeds = next(e for e in self._filled if e[0].start <= piece < e[0].stop)
            shares = (1.0, 1.0) if track.shares is None else track.shares[piece].tolist()
            limit = limit_at(feeds, piece - part.start)
            found.append(FeedLimit(*limit, track.blocks[number], table, number, shares))
        return found

    def binding(self, place: Place, allowed: WindowFeed, limits: Sequence[FeedLimit]) -> list[str]:
        """What sets the window's feed. Its `limits` begin with the lowest.

        A piece further on is named only if the one that the tool is in would allow more.
        """
        if not limits:
            return [AS_PROGRAMMED]
        limit, here, most = limits[0], place.reach(0.0, 0.0), allowed.feed_percent + SAME_PERCENT
        is_here = 0 < self.lowest_percent(place.track, here) <= most
        if is_here and any(each.reason != limit.reason for each in limits):
            limit = min(self.limits_in(place.track, here), key=lambda each: each.percent)
        if limit.percent > most:  # it lies just out of reach, or else the track ends
            is_last = any(part.stop >= len(self.percents) for part in allowed.pieces)
            return ["program_end" if is_last else "look_ahead"]
        if not is_here:
            return [limit.reason, "look_ahead"]
        return [limit.reason, "air"] if limit.block.kind == Kind.AIR else [limit.reason]

    def cut_of(self, track: Track, number: int) -> Cut:
        """As its program has it, or as its load suggests."""
        if (cut := track.blocks[number].cut) or not (self._plan and self._plan.track is track):
            return cut
        cuts = self._plan.tables[100.0].cuts[number]
        return cuts[-1][0] if cuts else ()

    def feed_percent(self, place: Place, delay: Delay, age_s: float) -> float:
        """That of `feed_in_reach`, or 0. Mostly the last answer tells it."""
        if (answered := self.answered) and len(place.spans) == 1:
            [span], (from_s, until_s) = place.spans, answered.even_s
            if from_s < span.low_s and span.high_s + self.reach_s(delay, age_s) < until_s:
                return answered.feed_percent
        allowed = self.feed_in_reach(place, delay, age_s)
        return allowed.feed_percent if allowed else 0.0

    def reach_s(self, delay: Delay, age_s: float) -> float:
        """The way that the last answer's feed goes on for, from a reading of this age."""
        feed_percent = self.answered.feed_percent if self.answered else 100.0
        return _landing_s(delay, age_s) + delay.period_s * feed_percent / 100

    def end_of_even(self, first: int, stop: int) -> int:
        """The first piece before `stop` with another block or load than the piece `first`."""
        blocks, powers_kw = plain(self._track.block if self._track else b""), self._mean_kw
        block, power_kw = blocks[first], powers_kw[first]
        for piece in range(first + 1, stop := min(stop, len(blocks))):
            if blocks[piece] != block or abs(powers_kw[piece] - power_kw) > _EVEN * power_kw:
                return piece
        return stop

    def feed_in_reach(
        self, place: Place, delay: Delay, age_s: float, longest_s: float = 0.0
    ) -> WindowFeed | None:
        """None if a piece in reach has not been read yet. It looks `longest_s` on for `lasts_s`."""
        # The standing feed runs until this advice lands, and this one until the next does.
        track, period_s, landing_s = place.track, delay.period_s, _landing_s(delay, age_s)
        slowest = min(delay.lowest_percent / 100, self.feed_share)
        past_s = place.surely_past_s(delay.soonest_s * slowest)
        percent = self.lowest_percent(track, place.reach(-past_s, landing_s))
        pieces = place.reach(-past_s, landing_s + period_s * percent / 100)
        if not (percent := self.lowest_percent(track, pieces)):
            return None
        if delay.is_timed and percent > delay.highest_percent:  # the next must not take it back
            further = place.reach(-past_s, (delay.landing_s(age_s) + 2 * period_s) * percent / 100)
            percent = max(self.lowest_percent(track, further), delay.highest_percent)
        clear_s, even_s = math.inf, WindowFeed(0).even_s
        for span in place.spans if longest_s else ():
            part = place.pieces(span, -past_s, landing_s + longest_s * percent / 100)
            percents, from_s = self.percents[part], track.from_s[part]
            if (is_lower := percents < percent)[first := is_lower.argmax()]:
                clear_s = min(clear_s, float(from_s[first]) - span.high_s)
            is_other = percents != percent
            until_s = from_s[is_other.argmax()] if is_other.any() else track.until_s[part.stop - 1]
            even_s = float(from_s[0]), float(until_s)
        lasts_s = (clear_s - landing_s) * 100 / percent
        return WindowFeed(percent, pieces, max(lasts_s, period_s) + _BRAKING_S, even_s)

    def _take(self, track: Track | None) -> None:
        count = len(track.line) if track else 0
        self._track, self._filled = track, []
        self.percents, self._loads = np.zeros(count), np.zeros((4, count), np.float32)
        self._each_percent = plain(self.percents)
        self._most_kw, self._least_kw, self._mean_kw, self._chips_mm = map(plain, self._loads)

    def _fill(self, track: Track, part: slice, table: FeedTable, hardness: Hardness) -> None:
        feeds = table.top_feeds(pieces := track.pieces(part), hardness)
        self.percents[part], loads = feeds.percent, table.loads[:, pieces.block]
        if pieces.shares is not None and track.fill is not None:
            fill = track.fill[part]
            loads[:3] *= pieces.shares[:, 1], np.fmax(fill, 0), fill
            loads[2, fill == 0] = 0
        self._loads[:, part] = loads
        self._filled.append((part, table, feeds))


def _by_speed(
    plan: Plan, track: Track, pieces: slice, spindle: float, here: int
) -> list[tuple[slice, float]]:
    """An operation that is planned at another speed gets no feed that needs this one."""
    if spindle <= 100:
        return [(pieces, spindle)]
    parts, first = list[tuple[slice, float]](), pieces.start
    while first < pieces.stop:
        at = track.operation_at(first)
        is_last = at == len(track.operations)
        stop = pieces.stop if is_last else min(track.operation_stops[at], pieces.stop)
        is_fast = not is_last and (at == here or plan.spindle_percents[at] == spindle)
        percent = spindle if is_fast else 100.0
        if parts and parts[-1][1] == percent:
            first = parts.pop()[0].start
        parts.append((slice(first, stop), percent))
        first = stop
    return parts


def _landing_s(delay: Delay, age_s: float) -> float:
    """As a way along the track."""
    return (delay.landing_s(age_s) + _BRAKING_S) * delay.highest_percent / 100
