"""One guess at a tool's place in one program, carried from reading to reading by its position."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any, NamedTuple

from edgeopt.control.ahead.path import NEAR_MM, Hit, Point, around, hits_on, nearest
from edgeopt.control.ahead.place import Span, plain
from edgeopt.plan.track import Block, Kind, Track

LEAP_S = 2.0  # of programmed feed, which may pass unseen at a start or in a burst of readings

_JITTER_S, _SAME_PLACE_S = 0.03, 0.01
_LEAD_S = 0.25  # GRBL shows the feed that it is preparing, ahead of its position
_SAME_FEED = 0.01
_PROOF_MM, _PROOF_READINGS = 5.0, 3
_MISS_READINGS = 5
_PATIENCE_S, _PATIENCE_READINGS = 0.5, 3


class Slack(NamedTuple):
    """How far a reading may be off the path, and how many times its programmed feed it may show."""

    miss_mm: float
    feed: float


# More than a router's step, and less than a layer that matters.
UNNAMED = Slack(0.1, 1.03)
# A name leaves only the place to find, and such controllers read their axes one by one.
NAMED = Slack(NEAR_MM, 1.25)


class PositionReading(NamedTuple):
    """A reading of a machine that moves. Its feeds have the override taken out.

    `least_f_mm_min` allows for any override of the last second. `steady_f_mm_min` is None while
    the feed changes. `way_s` is the most programmed time that has passed since the last one.
    """

    point: Point
    at_s: float
    way_s: float
    tool: str | None
    f_mm_min: float
    least_f_mm_min: float
    steady_f_mm_min: float | None
    is_rapid: bool
    slack: Slack

    def allows(self, block: Block) -> bool:
        """A feed may be low at a corner, but never high."""
        if block.kind == Kind.RAPID:
            return True
        if self.is_rapid or (self.tool and not block.is_of(self.tool)):
            return False
        return not _has_plain_feed(block) or self.least_f_mm_min <= block.f_mm_min * self.slack.feed

    def matches(self, block: Block) -> bool:
        if block.kind == Kind.RAPID or not self.steady_f_mm_min:
            return False
        is_same = abs(self.steady_f_mm_min - block.f_mm_min) <= _SAME_FEED * block.f_mm_min
        return is_same or not _has_plain_feed(block)


def _has_plain_feed(block: Block) -> bool:
    return bool(block.f_mm_min) and not (block.per_rev or block.is_surface_speed)


class Trail:
    """`hits` are where it was last found, and `block` the likeliest of those.

    It `is_whole` if it was taken up at the program's start.
    """

    def __init__(
        self, name: str, track: Track, hits: list[Hit], seen: PositionReading, *, is_whole: bool
    ) -> None:
        self.name, self.track, self.is_whole, self.since_s = name, track, is_whole, seen.at_s
        self.miss_mm = min(hits).miss_mm  # of late
        self._numbers, self._shown_s = plain(track.block), plain(track.shown_from_s)
        self._way_s, self._cut_mm, self._readings = 0.0, 0.0, 0
        self._point, self._has_fed = seen.point, seen.slack is NAMED
        self._doubts, self._sure_at_s = 0, seen.at_s
        self.hits = hits
        self._take(hits, seen)

    @property
    def is_proved(self) -> bool:
        """It has run some way along the path, and at the file's own feed."""
        return self._has_fed and self._cut_mm >= _PROOF_MM and self._readings >= _PROOF_READINGS

    @property
    def spans(self) -> list[Span]:
        """Several, where the path has just turned back on itself."""
        spans: list[Span] = []
        for _, piece, at_s in self.hits:
            if spans and at_s < spans[-1].high_s + _SAME_PLACE_S:
                spans[-1] = spans[-1]._replace(high_s=at_s)
            else:
                spans.append(Span(0, piece, at_s, at_s))
        return spans

    @property
    def may_be_hidden(self) -> bool:
        """On a move whose path is not known, such as one to the tool changer."""
        pieces = slice(self.hits[0].piece, self.stop(self._way_s))
        return math.isnan(self.track.start[pieces].sum() + self.track.end[pieces].sum())

    def is_lost(self, at_s: float) -> bool:
        return self._doubts >= _PATIENCE_READINGS and at_s - self._sure_at_s > _PATIENCE_S

    def is_beaten_by(self, other: "Trail") -> bool:
        """The other has just this feed, or has kept far nearer to its path, as another layer."""
        if not (self.fits and other.fits):
            return False
        is_nearer = self.is_proved and other.is_proved
        is_nearer = is_nearer and self.miss_mm > 2 * other.miss_mm + UNNAMED.miss_mm
        return is_nearer or (other.has_its_feed and not self.has_its_feed)

    def is_at_end(self, way_s: float) -> bool:
        return bool(self.hits[-1].at_s + self._way_s + way_s >= self.track.until_s[-1])

    def stop(self, way_s: float) -> int:
        """The first piece beyond this way. Moves whose path is not known count for nothing."""
        last = self.hits[-1]
        shown_s = self._shown_s[last.piece] + last.at_s - self.track.from_s.item(last.piece)
        return bisect_right(self._shown_s, shown_s + way_s, last.piece + 1)

    def go_on(self, seen: PositionReading) -> None:
        self._way_s = min(self._way_s, LEAP_S) + seen.way_s
        hits = self._onward(seen.point, self._way_s + _JITTER_S)
        allowed = nearest([hit for hit in hits if seen.allows(self._block_of(hit))])
        if not (allowed and min(allowed).miss_mm <= seen.slack.miss_mm):
            allowed = sorted({*allowed, *self._further(seen)}, key=lambda hit: hit.piece)
        allowed = allowed or nearest([hit for hit in hits if self._comes_soon(hit, seen)])
        if allowed and min(allowed).miss_mm <= seen.slack.miss_mm:
            self._doubts, self._sure_at_s = 0, seen.at_s
        else:
            self._doubts += 1
        is_lost = self.is_lost(seen.at_s)
        if allowed and not is_lost:
            self._take(allowed, seen)
        else:
            self.fits = self.has_its_feed = False
        if is_lost and not self.may_be_hidden:
            self._cut_mm, self._has_fed = 0.0, seen.slack is NAMED

    def join(self, other: "Trail") -> bool:
        """Takes in a trail at the same place, so that each place is followed once."""
        gaps_s = (b.hits[0].at_s - a.hits[-1].at_s for a, b in ((self, other), (other, self)))
        is_apart = max(gaps_s) > _JITTER_S
        if other.track is not self.track or is_apart or not (self.fits and other.fits):
            return False
        self.hits = sorted({*self.hits, *other.hits}, key=lambda hit: hit.piece)
        return True

    def told(self, values: Mapping[str, Any], fitting: "list[Trail]") -> dict[str, Any]:
        """What the file tells, and a reading leaves out. `fitting` has all trails that fit."""
        block, told = self.block, dict[str, Any](program=self.name)
        if any(trail.block.kind == Kind.SYNCHRONIZED for trail in fitting):
            told["state"] = "threading"
        elif all(trail.block.kind == Kind.RAPID for trail in fitting):
            told["state"] = "rapid"
        if not block.is_surface_speed:
            own = {"n_rpm": block.n_rpm, "programmed_n_rpm": block.n_rpm}
            own |= {} if block.per_rev else {"programmed_f_mm_min": block.f_mm_min}
            told |= {name: value for name, value in own.items() if value and values[name] is None}
        if self._shows_next_feed:
            told["f_mm_min"] = block.f_mm_min * (values["feed_override_percent"] or 100) / 100
        return told

    def _block_of(self, hit: Hit) -> Block:
        block: Block = self.track.blocks[self._numbers[hit.piece]]
        return block

    def _comes_soon(self, hit: Hit, seen: PositionReading) -> bool:
        """Whether a move that allows this feed does."""
        stop = int(self.track.from_s.searchsorted(hit.at_s + _LEAD_S, "right"))
        blocks = (self.track.blocks[number] for number in self._numbers[hit.piece : stop])
        return not seen.is_rapid and any(map(seen.allows, blocks))

    def _onward(self, point: Point, way_s: float) -> list[Hit]:
        first = self.hits[0]
        hits = hits_on(self.track, first.piece, self.stop(way_s), point)
        return [hit for hit in hits if hit.at_s >= first.at_s - _JITTER_S]

    def _further(self, seen: PositionReading) -> list[Hit]:
        """Readings may come in a burst, and a rapid need not keep to a straight line."""
        hits = self._onward(seen.point, self._way_s + LEAP_S)
        if hits := [
            h for h in hits if h.miss_mm <= seen.slack.miss_mm and seen.allows(self._block_of(h))
        ]:
            return hits
        reach = self.hits[0].piece, self.stop(self._way_s + _JITTER_S)
        boxed = (
            Hit(0.0, p, self.track.from_s.item(p)) for p in around(self.track, *reach, seen.point)
        )
        return [hit for hit in boxed if self._block_of(hit).kind == Kind.RAPID]

    def _take(self, hits: list[Hit], seen: PositionReading) -> None:
        self.hits, self._way_s, self.fits = hits, 0.0, True
        self.hit = hits[0] if len(hits) == 1 else min(hits, key=lambda h: self._rank(h, seen))
        self.block = block = self._block_of(self.hit)
        self.has_its_feed = seen.matches(block)
        now = seen._replace(least_f_mm_min=seen.f_mm_min, slack=UNNAMED)
        self._shows_next_feed = not now.allows(block) and self._comes_soon(self.hit, now)
        if block.kind != Kind.RAPID and not self._doubts:
            self._cut_mm += math.dist(self._point, seen.point)
            self.miss_mm += (self.hit.miss_mm - self.miss_mm) / _MISS_READINGS
            self._readings, self._has_fed = self._readings + 1, self._has_fed or self.has_its_feed
        self._point = seen.point

    def _rank(self, hit: Hit, seen: PositionReading) -> tuple[bool, bool, float]:
        block = self._block_of(hit)
        return not seen.matches(block), block.kind == Kind.RAPID, hit.miss_mm
