"""When the spindle goes to its operation's speed, and the order in which two overrides move."""

import math

from edgeopt.cutting.overrides import SAME_PERCENT, Overrides

_LOCKED_PERCENT = 0.01
_RUN_UP_RPM_S = 3000.0  # a slow spindle's: 12,000 rpm in four seconds
_FOLLOWS_WITHIN_S = 1.5
_ARRIVED, _SLIPPED = 0.98, 0.94  # shares of the speed. A motor slips under load


class SpindleOverride:
    """`percent` is what is advised, and `planned` what the plan has for this operation.

    A faster speed is taken only out of the cut. The feed follows it once the spindle `is_up`.
    """

    def __init__(self) -> None:
        self.percent = self.planned = 100.0
        self.is_up, self.operation = False, -1  # the operation that it was last aimed in
        self._asked_at_s = -math.inf
        self._lead_s = math.inf

    def has_time(self, clear_s: float) -> bool:
        """To go to the planned speed before the tool touches the part."""
        return self.percent != self.planned and clear_s >= self._lead_s

    def aim(
        self, operation: int, planned: float, programmed_rpm: float, shown: float, landing_s: float
    ) -> None:
        self.operation, self.planned = operation, planned
        self._lead_s = landing_s + abs(planned - shown) / 100 * programmed_rpm / _RUN_UP_RPM_S

    def move(
        self, goal: float, shown: float, clear_s: float, most: float, link_s: float, now_s: float
    ) -> None:
        """A speed above `most` is given up at once, and one below 100 % is taken at once.

        `link_s` is the longest that advice may take to show.
        """
        percent, is_coming = self.percent, now_s - self._asked_at_s < link_s + _FOLLOWS_WITHIN_S
        if percent <= 100 or not (is_coming or abs(shown - percent) <= SAME_PERCENT):
            percent = min(goal, 100.0)
        if percent > most:
            percent = min(goal, most)
        is_there = not is_coming and abs(shown - goal) <= SAME_PERCENT
        self.ask(goal if is_there or clear_s >= self._lead_s else percent, now_s)

    def ask(self, percent: float, now_s: float) -> None:
        if percent != self.percent:
            self.percent, self._asked_at_s = percent, now_s

    def see(self, shown: float, actual: float | None) -> bool:
        """Both are percentages of the programmed speed. Returns whether `is_up` has changed."""
        was_up, share = self.is_up, _SLIPPED if self.is_up else _ARRIVED
        is_fast = was_up if actual is None else actual >= share * self.percent
        self.is_up = self.percent > 100 and abs(shown - self.percent) <= SAME_PERCENT and is_fast
        return self.is_up != was_up


def on_the_way(here: Overrides, there: Overrides, rest_percent: float, per_rev: bool) -> Overrides:
    """A slower spindle thickens the chip, so it waits until the feed has shown that it follows.

    `rest_percent` is a feed that suits the spindle at both ends.
    """
    if abs(here.spindle_percent - there.spindle_percent) <= SAME_PERCENT:
        spindle, feed = there
    elif per_rev or here.spindle_percent < there.spindle_percent:
        spindle = there.spindle_percent
        feed = min(there.feed_percent, 100.0 if per_rev else here.spindle_percent)
    else:
        has_followed = here.feed_percent <= rest_percent + SAME_PERCENT
        spindle, feed = (there if has_followed else here).spindle_percent, rest_percent
    if spindle < 100 and not per_rev and abs(feed - 100) <= SAME_PERCENT:
        feed = 100 - 2 * SAME_PERCENT  # at 100 %, it could not be told from a locked one
    return Overrides(spindle, feed)


def is_feed_locked(here: Overrides, most_percent: float) -> bool:
    """Under a slow spindle, in a cut that needs less than the programmed feed."""
    is_slow = here.spindle_percent < 100 - SAME_PERCENT
    return is_slow and abs(here.feed_percent - 100) < _LOCKED_PERCENT and most_percent < 100
