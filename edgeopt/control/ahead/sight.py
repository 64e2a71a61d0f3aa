"""The pieces that a tool can reach before the next advice lands, and the feed that they allow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.control.ahead.allowance import Allowances, Allowed, Judged, Level
from edgeopt.control.ahead.delay import Delay
from edgeopt.control.ahead.inference import Cut
from edgeopt.control.ahead.place import Place, plain
from edgeopt.plan.track import Block, Kind, Track

_BRAKING_S = 0.02  # for the axes to slow down


class View(NamedTuple):
    """`lasts_s` is how long this feed is safe if no more advice comes.

    Between the two places of `even_s`, every piece allows just this feed.
    """

    feed_percent: float
    pieces: Sequence[slice] = ()
    lasts_s: float = math.inf
    even_s: tuple[float, float] = (math.inf, math.inf)


class Sight:
    """`Foresight` fills it as pieces come into view.

    Each piece has its feed override, which is 0 until then, and these powers as programmed: the
    most, which is infinite if unknown; the least that is sure; and the mean, which may be NaN.
    """

    def __init__(self) -> None:
        self.judged: dict[Block, Judged] = {}
        self.by_load: dict[Block | None, Allowed] = {}  # where there is no track
        self.answered: View | None = None
        self.answered_at_s = -math.inf
        self.feed_share = 0.0  # the actual feed of the last two readings, over the programmed one
        self.allowances: Allowances | None = None
        self.level = Level({})
        self.filled: Sequence[slice] = ()
        self._take(None)

    def fill(self, track: Track, pieces: Sequence[slice]) -> None:
        """In place of what it had. Their blocks must have been judged."""
        assert self.allowances
        if track is not self._track:
            self._take(track)
        for part in self.filled:
            self.percents[part] = 0
        for part in pieces:
            numbers, places = np.unique(track.block[part], return_inverse=True)
            blocks = [track.blocks[number] for number in numbers.tolist()]
            shares = None if track.shares is None else track.shares[part]
            room = track.room and track.room.of(part)
            found = self.allowances.percents(blocks, places, shares, self.level, room)
            self.percents[part], self._flags[part, 0], self._flags[part, 1] = found
            loads = np.array([*map(self._loads_of, blocks)])[places].T
            if shares is not None and track.fill is not None:
                fill = track.fill[part]
                loads[:3] *= shares[:, 1], np.fmax(fill, 0), fill
                loads[2, fill == 0] = 0
            self._loads[:, part] = loads
        self.percents[-1] = min(self.percents[-1], 100.0)  # the next part may follow at once
        self.filled = pieces

    def lowest_percent(self, track: Track, pieces: Sequence[slice]) -> float:
        """0 if one of them has not been judged."""
        if track is not self._track:
            return 0.0
        return min([min(self._each_percent[part]) for part in pieces], default=100.0)

    def foreseen_kw(self, track: Track, pieces: Sequence[slice]) -> tuple[float, float]:
        """The least and the most."""
        if not self.lowest_percent(track, pieces):
            return 0.0, math.inf
        least_kw = min([min(self._least_kw[part]) for part in pieces])
        return least_kw, max([max(self._most_kw[part]) for part in pieces])

    def allowed_in(self, track: Track, pieces: Sequence[slice]) -> dict[Block, Allowed]:
        """For each block, in the heaviest of these pieces."""
        assert self.allowances
        percents, heaviest, found = self._each_percent, dict[int, int](), {}
        for part in pieces:
            for piece, number in enumerate(track.block[part].tolist(), part.start):
                if percents[piece] < percents[heaviest.setdefault(number, piece)]:
                    heaviest[number] = piece
        for number, piece in heaviest.items():
            block, flags = track.blocks[number], self._flags[piece].tolist()
            found[block] = self.allowances.allowed_in(block, percents[piece], *flags)
            if track.shares is not None:
                found[block] = Allowed(*found[block][:4], track.shares[piece].tolist())
        return found

    def cut_of(self, block: Block) -> Cut:
        """As its program has it, or as its load suggests."""
        judged = not block.cut and self.judged.get(block)
        return judged.cuts[-1][0] if judged and judged.cuts else block.cut

    def feed_percent(self, place: Place, delay: Delay, age_s: float) -> float:
        """That of a view, or 0. Mostly the last answer's view tells it."""
        if (answered := self.answered) and len(place.spans) == 1:
            [span], (from_s, until_s) = place.spans, answered.even_s
            reach_s = _landing_s(delay, age_s) + delay.period_s * answered.feed_percent / 100
            if from_s < span.low_s and span.high_s + reach_s < until_s:
                return answered.feed_percent
        view = self.view(place, delay, age_s)
        return view.feed_percent if view else 0.0

    def view(self, place: Place, delay: Delay, age_s: float, longest_s: float = 0.0) -> View | None:
        """None if a piece in it has not been judged yet. It looks `longest_s` on for `lasts_s`."""
        # The standing feed runs until this advice lands, and this one until the next does.
        track, period_s, landing_s = place.track, delay.period_s, _landing_s(delay, age_s)
        slowest = min(delay.lowest_percent / 100, self.feed_share)
        past_s = place.surely_past_s(delay.soonest_s * slowest)
        percent = self.lowest_percent(track, place.reach(-past_s, landing_s))
        pieces = place.reach(-past_s, landing_s + period_s * percent / 100)
        if not (percent := self.lowest_percent(track, pieces)):
            return None
        clear_s, even_s = math.inf, View(0).even_s
        for span in place.spans if longest_s else ():
            part = place.pieces(span, -past_s, landing_s + longest_s * percent / 100)
            percents, from_s = self.percents[part], track.from_s[part]
            if (is_lower := percents < percent)[first := is_lower.argmax()]:
                clear_s = min(clear_s, float(from_s[first]) - span.high_s)
            is_other = percents != percent
            until_s = from_s[is_other.argmax()] if is_other.any() else track.until_s[part.stop - 1]
            even_s = float(from_s[0]), float(until_s)
        lasts_s = (clear_s - landing_s) * 100 / percent
        return View(percent, pieces, max(lasts_s, period_s) + _BRAKING_S, even_s)

    def _take(self, track: Track | None) -> None:
        count = len(track.line) if track else 0
        self._track, self.filled = track, ()
        self.percents, self._flags = np.zeros(count), np.zeros((count, 2), bool)
        self._loads = np.zeros((4, count), np.float32)
        self._each_percent = plain(self.percents)
        self._most_kw, self._least_kw, self.mean_kw, self.chips_mm = map(plain, self._loads)

    def _loads_of(self, block: Block) -> tuple[float, float, float, float]:
        if block.kind in (Kind.AIR, Kind.RAPID):
            return 0.0, 0.0, 0.0, 0.0
        judged = self.judged[block]
        power_kw = block.load_kw or judged.power_kw
        if block.kind != Kind.CUT or math.isnan(power_kw):
            return math.inf, 0.0, power_kw, judged.chip_mm
        return power_kw, power_kw * block.is_sure, power_kw, judged.chip_mm


def _landing_s(delay: Delay, age_s: float) -> float:
    """As a way along the track."""
    return (delay.landing_s(age_s) + _BRAKING_S) * delay.highest_percent / 100
