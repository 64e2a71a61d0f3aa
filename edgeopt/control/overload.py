"""Cuts the feed when a measured load is too high. It needs no model or device.

Afterwards it keeps a ceiling on the overrides, and lifts it only as far as the measured load
allows. So a long heavy cut settles just under the threshold.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from edgeopt.cutting.measured import NUMBER
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import Overloaded
from edgeopt.cutting.shop import Machine, Recipe

_AIM = 0.93  # of the threshold
_SLIGHT = 1.05  # so little above a limit is cut in proportion, and not back to the program
_NEW_S, _REPEAT_S = 0.5, 0.5
_RECOVER_S, _LIFT_EVERY_S, _WORTH_LIFTING = 2.0, 0.5, 1.03


def gentle_feed_percent(spindle_percent: float, per_rev: bool) -> float:
    """The feed override that, with this spindle, neither thickens the chip nor adds power."""
    if spindle_percent > 100:
        return 100 * 100 / spindle_percent
    return 100.0 if per_rev else spindle_percent


def fall_back_from(spindle_percent: float, feed_percent: float, per_rev: bool) -> Overrides:
    """What a protective override leaves when it ends: no raise, and no thicker a chip."""
    most_percent = 100 if per_rev else spindle_percent
    return Overrides(min(spindle_percent, 100), min(feed_percent, 100, most_percent))


class Cause(NamedTuple):
    key: str  # of the threshold, in the configuration
    reading: Overloaded

    @property
    def sentence(self) -> str:
        signal, load, threshold, _ = self.reading
        return f"{signal} is {load:g}, over {self.key} = {threshold:g}."


class Overload:
    """While `cause` is set, `ceiling` is the pair to run. Later it only bounds the advice."""

    def __init__(self) -> None:
        self.ceiling: Overrides | None = None
        self.cause: Cause | None = None
        self.is_grave = False  # and so worth an alarm
        self._until_s = self._lift_at_s = -math.inf
        self._room_percent = math.inf
        self._new_until_s = self._asked_at_s = -math.inf

    def expect_change(self, now_s: float) -> None:
        """No search has judged the new cut, and none runs during an overload."""
        self._new_until_s = now_s + _NEW_S

    def is_at_rest(self, recipe: Recipe, values: Mapping[str, object]) -> bool:
        """With no ceiling and no load over its threshold, `see` has nothing to do."""
        for signal, threshold, _ in recipe.thresholds:
            load = values.get(signal)
            if isinstance(load, NUMBER) and not load <= threshold:
                return False
        return self.ceiling is None and self.cause is None

    def see(
        self,
        machine: Machine,
        recipe: Recipe,
        values: Mapping[str, object],
        knobs: Overrides,
        per_rev: bool,
        floor_percent: float,
        now_s: float,
    ) -> bool:
        """Takes a reading from within a cut. Returns whether the feed must be cut further."""
        loads = [
            (load / threshold, load, signal, threshold, key)
            for signal, threshold, key in recipe.thresholds
            if isinstance(load := values.get(signal), NUMBER)
        ]
        share = max(loads)[0] if loads else 0.0
        if share <= 1:
            self._recover(machine, knobs.feed_percent * _AIM / share if share > 0 else 0, now_s)
            return self._give_back(per_rev, floor_percent, now_s) or self._is_unheard(knobs, now_s)
        _, load, signal, threshold, key = max(loads)
        (spindle, feed), was_grave = knobs, self.is_grave
        rules = recipe.adaptive
        self.is_grave |= share > _SLIGHT
        if rules and any(over > 1 and key.startswith("adaptive") for over, *_, key in loads):
            wanted, self.is_grave = rules.overload_feed_percent, True
        else:
            wanted = feed * (_AIM / share) ** 2  # a load may rise as slowly as the feed's root
        if share > _SLIGHT or now_s < self._new_until_s:
            wanted = min(wanted, gentle_feed_percent(spindle, per_rev))
        step = machine.override_step_percent
        ticks = max(math.floor(wanted / step + 1e-9), math.ceil(floor_percent / step - 1e-9), 1)
        before = self.ceiling if self.cause else None
        feed = min(round(ticks * step, 6), feed, before.feed_percent if before else math.inf)
        self.ceiling = Overrides(before.spindle_percent if before else spindle, feed)
        recover_s = rules.recover_s if rules else _RECOVER_S
        self.cause = Cause(key, Overloaded(signal, load, threshold, recover_s))
        self._until_s = self._lift_at_s = now_s + recover_s
        self._room_percent = math.inf
        if self.ceiling != before or self.is_grave != was_grave:
            self._asked_at_s = now_s
            return True
        return self._is_unheard(knobs, now_s)

    def _give_back(self, per_rev: bool, floor_percent: float, now_s: float) -> bool:
        if not (self.cause and self.ceiling and now_s < self._new_until_s):
            return False
        spindle, feed = self.ceiling
        gentle = max(math.floor(gentle_feed_percent(spindle, per_rev)), floor_percent)
        self.ceiling = Overrides(spindle, min(feed, gentle))
        return gentle < feed

    def _is_unheard(self, knobs: Overrides, now_s: float) -> bool:
        """A protective override may be lost, and a stalled service would not repeat it."""
        if not (self.cause and self.ceiling) or now_s < self._asked_at_s + _REPEAT_S:
            return False
        self._asked_at_s = now_s
        return knobs.feed_percent > self.ceiling.feed_percent + 1

    def pass_time(self, now_s: float) -> None:
        if now_s >= self._until_s:
            self.cause, self.is_grave = None, False

    def _recover(self, machine: Machine, room_percent: float, now_s: float) -> None:
        """`room_percent` is the feed at which this reading would lie on the aim."""
        if self.ceiling is None or not room_percent:
            return
        if now_s >= self._lift_at_s - _LIFT_EVERY_S:
            self._room_percent = min(self._room_percent, room_percent)
        if now_s < self._lift_at_s:
            return
        if self._room_percent > machine.feed_override_percent[1] * _WORTH_LIFTING:
            self.ceiling = None
        elif self._room_percent > self.ceiling.feed_percent * _WORTH_LIFTING:
            self.ceiling = self.ceiling._replace(feed_percent=round(self._room_percent, 2))
        self._lift_at_s, self._room_percent = now_s + _LIFT_EVERY_S, math.inf
