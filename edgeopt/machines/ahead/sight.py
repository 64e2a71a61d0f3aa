"""The pieces that a tool can reach before the next advice lands, and the feed that they allow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.machines.ahead.allowance import Allowances, Allowed, Judged, Level
from edgeopt.machines.ahead.delay import Delay
from edgeopt.machines.ahead.inference import Cut
from edgeopt.machines.ahead.place import Place, plain
from edgeopt.programs.track import Block, Kind, Track

_BRAKING_S = 0.02  # for the axes to slow down


class View(NamedTuple):
    """`lasts_s` is how long this feed is safe if no more advice comes."""

    feed_percent: float
    pieces: Sequence[slice] = ()
    lasts_s: float = math.inf


class Sight:
    """`Foresight` fills it as pieces come into view."""

    def __init__(self) -> None:
        self.judged: dict[Block, Judged] = {}
        self.by_load: dict[Block, Allowed] = {}  # where there is no track
        self.answered: View | None = None
        self.answered_at_s = -math.inf
        self.feed_share = 0.0  # the actual feed at the last reading, over the programmed one
        self.allowances: Allowances | None = None
        self.level = Level({})
        self.filled: Sequence[slice] = ()
        self._track: Track | None = None
        self._percents, self._flags = np.zeros(0), np.zeros((0, 2), bool)  # by piece; 0 is unknown
        self._each_percent = plain(self._percents)

    def fill(self, track: Track, pieces: Sequence[slice]) -> None:
        """In place of what it had. Their blocks must have been judged."""
        assert self.allowances
        if track is not self._track:
            count = len(track.line)
            self._percents, self._flags = np.zeros(count), np.zeros((count, 2), bool)
            self._track, self._each_percent, self.filled = track, plain(self._percents), ()
        for part in self.filled:
            self._percents[part] = 0
        for part in pieces:
            numbers, places = np.unique(track.block[part], return_inverse=True)
            blocks = [track.blocks[number] for number in numbers.tolist()]
            shares = None if track.shares is None else track.shares[part]
            found = self.allowances.percents(blocks, places, shares, self.level)
            self._percents[part], self._flags[part, 0], self._flags[part, 1] = found
        self.filled = pieces

    def lowest_percent(self, track: Track, pieces: Sequence[slice]) -> float:
        """0 if one of them has not been judged."""
        if track is not self._track:
            return 0.0
        return min([min(self._each_percent[part]) for part in pieces], default=100.0)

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

    def foreseen_kw(self, block: Block) -> float:
        if block.kind != Kind.CUT:
            return 0.0 if block.kind in (Kind.AIR, Kind.RAPID) else math.nan
        judged = self.judged.get(block)
        return block.load_kw or (judged.power_kw if judged else math.nan)

    def view(self, place: Place, delay: Delay, age_s: float, longest_s: float = 0.0) -> View | None:
        """None if a piece in it has not been judged yet. It looks `longest_s` on for `lasts_s`."""
        # The standing feed runs until this advice lands, and this one until the next does.
        track, period_s = place.track, delay.period_s
        landing_s = (delay.landing_s(age_s) + _BRAKING_S) * delay.highest_percent / 100
        past_s = place.surely_past_s(
            delay.soonest_s * min(delay.lowest_percent / 100, self.feed_share)
        )
        percent = self.lowest_percent(track, place.reach(-past_s, landing_s))
        pieces = place.reach(-past_s, landing_s + period_s * percent / 100)
        if not (percent := self.lowest_percent(track, pieces)):
            return None
        clear_s = math.inf
        for span in place.spans if longest_s else ():
            part = place.pieces(span, -past_s, landing_s + longest_s * percent / 100)
            is_lower = self._percents[part] < percent
            if is_lower[first := is_lower.argmax()]:
                clear_s = min(clear_s, float(track.from_s[part.start + first]) - span.high_s)
        lasts_s = (clear_s - landing_s) * 100 / percent
        return View(percent, pieces, max(lasts_s, period_s) + _BRAKING_S)
