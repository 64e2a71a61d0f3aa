"""Tells the steady cut from corners, ramps, spindle run-up and noise.

An override acts on the programmed value. One worked out from a feed that dips at a corner
would be far too large once the corner is over.
"""

import math
from collections import deque
from typing import NamedTuple

from edgeopt.control.reading import Readback
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion

NOISE = 0.02
_EXACT_REPEATS = 3
_UNSETTLED = Hold("not_cutting", "The spindle speed or the feed has not settled yet.")


class _Base(NamedTuple):
    """Speed and feed with the overrides taken out. The feed is per revolution under G95."""

    n_rpm: float
    feed: float


# A settler's status. Not an Enum, whose members are slow to look up.
_STEADY = "steady"
_STEPPED = "stepped"  # one jump: taken at once, unless another follows
_DIPPING = "dipping"  # only the feed is low: the cut goes on as before
_MOVING = "moving"  # nothing can be said


class Settler:
    """Give it each reading, and ask it for the motion that advice should rest on."""

    def __init__(self) -> None:
        self._last: tuple[Motion, Readback] | None = None
        self._cut: tuple[object, ...] = (None,)
        self._base: _Base | None = None
        self._status = _STEADY
        self._steady: Motion | Hold | None = None  # kept until a reading or time changes it
        self._diameter_mm: float | None = None
        self._seen_at, self._gap_s = -math.inf, 0.0
        self._plateau, self._plateau_since, self._agreeing, self._repeats = _Base(0, 0), 0.0, 0, 0
        self._old_readbacks: deque[tuple[float, Readback]] = deque(maxlen=16)

    @property
    def is_steady(self) -> bool:
        return self._status is _STEADY

    def see_same(self, now_s: float) -> None:
        self._gap_s, self._seen_at = now_s - self._seen_at, now_s

    def see_no_cut(self, now_s: float) -> None:
        self._last, self._steady, self._seen_at = None, None, now_s

    def see(
        self,
        tool: str | None,
        motion: Motion,
        readback: Readback,
        diameter_mm: float | None,
        now_s: float,
        settle_s: float,
    ) -> Motion | Hold:
        """Takes a reading in a cut, and returns the steady motion, as `self.motion` does."""
        if (
            self._status is _STEADY
            and self._last == (motion, readback)
            and self._base == self._plateau
            and self._cut[0] == tool
            and self._diameter_mm == diameter_mm
        ):  # just the reading that the steady cut already rests on
            self.see_same(now_s)
        else:
            self._take(tool, motion, readback, diameter_mm, now_s, settle_s)
            self._steady = None
        return self.motion(now_s, settle_s)

    def motion(self, now_s: float, settle_s: float) -> Motion | Hold:
        if self._status is not _STEADY:
            self._settle(now_s, settle_s)
        if self._steady is None:
            self._steady = self._steady_motion()
        return self._steady

    def _take(
        self,
        tool: str | None,
        motion: Motion,
        readback: Readback,
        diameter_mm: float | None,
        now_s: float,
        settle_s: float,
    ) -> None:
        self._settle(now_s, settle_s)
        last, gap_s = self._last, now_s - self._seen_at
        self._last, self._seen_at = (motion, readback), now_s
        self._gap_s = gap_s if gap_s < 60 else 0.0
        if last and last[1] != readback:
            self._old_readbacks.append((now_s, last[1]))
        if (
            cut := (tool, motion.per_rev, readback.tells_feed and motion.programmed_feed)
        ) != self._cut:
            self._cut, self._base, self._status = cut, None, _STEADY
        seen, is_certain = _base_of(motion, readback)
        self._follow_diameter(seen, diameter_mm)
        self._extend_plateau(seen, now_s, is_new=last is None)
        if is_certain or not settle_s:
            self._base, self._status = seen, _STEADY
            return
        speed, feed = self._compare(seen, readback, now_s - 2 * settle_s)
        if speed == feed == 0:
            self._status = _STEADY
            if self._repeats >= _EXACT_REPEATS and now_s - self._plateau_since >= 2 * settle_s:
                self._base = seen  # noise does not repeat itself
        elif last and speed == 0 and feed < 0 and self._status is not _MOVING:
            self._status = _DIPPING
        elif self._status in (_STEADY, _DIPPING) if last else gap_s > 2 * settle_s:
            self._base, self._status = seen, _STEPPED
        else:
            self._status = _MOVING

    def _steady_motion(self) -> Motion | Hold:
        if self._last is None or self._base is None or self._status is _MOVING:
            return _UNSETTLED
        raw, readback = self._last
        n_rpm = self._base.n_rpm * (readback.spindle or 1)
        f_mm_min = self._base.feed * (readback.feed or 1) * (n_rpm if raw.per_rev else 1)
        if math.isclose(n_rpm, raw.n_rpm) and math.isclose(f_mm_min, raw.f_mm_min):
            return raw
        return Motion(
            n_rpm,
            f_mm_min,
            raw.programmed_n_rpm if readback.tells_speed else self._base.n_rpm,
            raw.programmed_feed if readback.tells_feed else self._base.feed,
            raw.per_rev,
        )

    def _settle(self, now_s: float, settle_s: float) -> None:
        """A value stands once readings agree on it, or once the next reading is overdue."""
        if self._status is _STEADY or self._last is None:
            return
        needed_s = settle_s if self._status is _DIPPING else settle_s / 4
        agreed = self._agreeing > 1 and self._seen_at - self._plateau_since >= needed_s
        if agreed or now_s - self._seen_at > max(needed_s, min(1.5 * self._gap_s, 3 * settle_s)):
            self._base, self._status, self._steady = self._plateau, _STEADY, None

    def _extend_plateau(self, seen: _Base, now_s: float, *, is_new: bool) -> None:
        old = self._plateau
        if is_new or _side(seen.n_rpm, old.n_rpm) or _side(seen.feed, old.feed):
            self._plateau_since, self._agreeing, self._repeats = now_s, 0, 0
            self._plateau = old = seen
        elif self._status is _STEADY:
            self._plateau = seen
        self._agreeing += 1
        self._repeats = self._repeats + 1 if seen == old else 0

    def _follow_diameter(self, seen: _Base, diameter_mm: float | None) -> None:
        """Under G96 the speed follows the diameter, and that is no new program."""
        old_mm, self._diameter_mm = self._diameter_mm, diameter_mm
        if not (old_mm and diameter_mm) or old_mm == diameter_mm:
            return
        ratio, was = old_mm / diameter_mm, self._plateau.n_rpm
        if abs(seen.n_rpm - was * ratio) < abs(seen.n_rpm - was):
            self._plateau = self._plateau._replace(n_rpm=was * ratio)
            if self._base:
                self._base = self._base._replace(n_rpm=self._base.n_rpm * ratio)

    def _compare(self, seen: _Base, readback: Readback, since_s: float) -> tuple[int, int]:
        """-1, 0 or 1 for each. A drive may still be on its way from an earlier override."""
        if self._base is None:
            return 1, 1
        if not self._old_readbacks or self._old_readbacks[-1][0] < since_s:
            return _side(seen.n_rpm, self._base.n_rpm), _side(seen.feed, self._base.feed)
        recent = [
            readback,
            *(old for changed_at, old in self._old_readbacks if changed_at >= since_s),
        ]
        speeds = [self._base.n_rpm * (old.spindle or 1) for old in recent]
        feeds = [self._base.feed * (old.feed or 1) for old in recent]
        return (
            _side(seen.n_rpm * (readback.spindle or 1), min(speeds), max(speeds)),
            _side(seen.feed * (readback.feed or 1), min(feeds), max(feeds)),
        )


def _side(value: float, low: float, high: float = 0.0) -> int:
    """Whether it is above, within or below one value, or a range."""
    return (value > (high or low) * (1 + NOISE)) - (value < low * (1 - NOISE))


def _base_of(motion: Motion, readback: Readback) -> tuple[_Base, bool]:
    """The base, and whether the controller's own programmed values leave no doubt of it."""
    n_rpm = motion.n_rpm / (readback.spindle or 1)
    feed = motion.f_mm_min / (motion.n_rpm if motion.per_rev else 1) / (readback.feed or 1)
    knows_speed = bool(
        readback.tells_speed and readback.spindle and not _side(n_rpm, motion.programmed_n_rpm)
    )
    knows_feed = bool(
        readback.tells_feed and readback.feed and _side(feed, motion.programmed_feed) < 1
    )
    base = _Base(
        motion.programmed_n_rpm if knows_speed else n_rpm,
        motion.programmed_feed if knows_feed else feed,
    )
    return base, knows_speed and knows_feed
