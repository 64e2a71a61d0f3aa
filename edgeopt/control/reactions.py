"""What a tool's measured load and its overrides call for, whatever the model says."""

from collections.abc import Mapping
from functools import lru_cache

from edgeopt.control.advice_log import FEED, PairWatch
from edgeopt.control.changes import is_at_speed
from edgeopt.control.load_watch import Alarms, LoadWatch
from edgeopt.control.loads import PeakLoad
from edgeopt.control.overload import Overload, fall_back_from
from edgeopt.control.reading import Readback, Reading
from edgeopt.control.settling import NOISE
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import LOADS, NUMBER
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import ProtectiveOverride
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.space import tidy


class Reactions:
    """One tool's time in the spindle."""

    def __init__(self, alarms: Alarms) -> None:
        self.alarms = alarms
        self.load, self.overload = LoadWatch(alarms), Overload()
        self.peak, self.pair = PeakLoad(), PairWatch()

    @property
    def is_calm(self) -> bool:
        """No overload lingers, and no override is on its way or stuck."""
        pair = self.pair
        is_on_its_way = pair.is_half_way or pair.is_feed_high
        return not (self.overload.ceiling or is_on_its_way) and pair.stuck is None

    def expect_change(self) -> None:
        """Another cut begins, so the loads seen so far say nothing of it."""
        self.load.expect_change()
        self.peak = PeakLoad()

    def see_no_cut(self, recipe: Recipe, now_s: float) -> None:
        self.expect_change()
        self.pair.skip()
        self.overload.pass_time(now_s)
        self._sound_alarms()
        if recipe.adaptive:
            self.load.see(recipe.adaptive, None, now_s)

    def see(
        self,
        machine: Machine,
        recipe: Recipe,
        motion: Motion,
        steady: Motion | Hold,
        reading: Reading,
        now_s: float,
        *,
        is_foreseen: bool = False,
    ) -> tuple[bool, bool]:
        """Returns whether a protective override is due, and whether any answer is.

        A load that `is_foreseen` is compared with its cut by the look-ahead, and not here.
        """
        overload, pair = self.overload, self.pair
        readback, values = reading.readback, reading.values
        before, is_cut = (overload.cause is None, pair.stuck, self.load.phase), False
        if reading.operator_has_control:  # so nothing is stuck
            pair = self.pair = PairWatch()
        elif machine.applies and readback.spindle and readback.feed:
            pair.see(knobs_of(motion, readback), motion.per_rev, now_s)
        if not overload.is_at_rest(recipe, values):
            is_cut = self._see_overload(machine, recipe, motion, readback, values, now_s)
        if overload.cause or pair.stuck is not None or self.alarms.standing:
            self._sound_alarms()
        if recipe.adaptive:
            load = values.get(recipe.adaptive.signal)
            is_known = isinstance(load, NUMBER) and not overload.cause
            if not is_at_speed(motion, steady):
                self.load.expect_change()
            self.load.see(recipe.adaptive, float(load) if is_known else None, now_s)  # type: ignore[arg-type]
        is_heavier = not is_foreseen and self.see_peak(recipe, motion, steady, values, now_s)
        is_stuck = pair.stuck is not None and before[1] is None
        after = overload.cause is None, pair.stuck, self.load.phase
        must_repeat = pair.must_repeat(now_s)
        return is_cut or is_stuck, must_repeat or is_cut or is_heavier or before != after

    def see_peak(
        self,
        recipe: Recipe,
        motion: Motion,
        steady: Motion | Hold | None,
        values: Mapping[str, object],
        now_s: float,
    ) -> bool:
        """Whether the cut is heavier than the last answer knew."""
        loads = {}
        for name in LOADS:
            load = values.get(name)
            if isinstance(load, NUMBER) and name in recipe.model.columns and 0 < load < 1e30:
                loads[name] = float(load)
        if not (loads and isinstance(steady, Motion)):
            return False
        f_mm_min = max(motion.f_mm_min, steady.f_mm_min)  # a load lags behind a dip in the feed
        return self.peak.see(loads, motion.n_rpm, f_mm_min, now_s)

    def answer(
        self, machine: Machine, motion: Motion, readback: Readback, now_s: float
    ) -> ProtectiveOverride | Hold | None:
        overload, pair = self.overload, self.pair
        # A feed that does not follow cannot ease a load, and a slow spindle only thickens the chip.
        if (cause := overload.cause) and overload.ceiling and pair.stuck != FEED:
            setting = _setting(motion, readback, overload.ceiling)
            stays = fall_back_from(*overload.ceiling, motion.per_rev)
            return ProtectiveOverride(
                setting, cause.key, cause.sentence, stays, "overload", cause.reading
            )
        if pair.stuck is not None:
            setting, detail = _setting(motion, readback, pair.undo), self._stuck_sentence()
            if pair.is_undoing(now_s) and machine.can_run(setting.n_rpm, setting.f_mm_min):
                return ProtectiveOverride(setting, "not_following", detail, pair.undo, "cut")
            return Hold("not_following", detail, pair.undo)
        if drop := self.alarms.standing.get("load_drop"):
            return Hold("not_cutting", drop.detail)
        return None

    def _see_overload(
        self,
        machine: Machine,
        recipe: Recipe,
        motion: Motion,
        readback: Readback,
        values: Mapping[str, object],
        now_s: float,
    ) -> bool:
        knobs, asked = knobs_of(motion, readback), self.pair.asked
        # The spindle is left where it was sent: moving both could thicken the chip on the way.
        sent = knobs._replace(spindle_percent=asked[0]) if asked else knobs
        least = max(machine.feed_override_percent[0], _least_feed_percent(machine, motion, sent))
        self.overload.pass_time(now_s)
        return self.overload.see(machine, recipe, values, sent, motion.per_rev, least, now_s)

    def _sound_alarms(self) -> None:
        if self.overload.cause and self.overload.is_grave:
            self.alarms.sound("overload", self.overload.cause.sentence)
        else:
            self.alarms.clear("overload")
        if self.pair.stuck is not None:
            self.alarms.sound("not_following", self._stuck_sentence())
        elif self.pair.is_whole:
            self.alarms.clear("not_following")

    def _stuck_sentence(self) -> str:
        stuck, other = ("feed", "spindle") if self.pair.stuck == FEED else ("spindle", "feed")
        return (
            f"The {other} override follows the advice, but the {stuck} override does not. "
            "Unlock it, or correct the machine's override ranges and override_step_percent."
        )


@lru_cache(maxsize=4096)
def knobs_of(motion: Motion, readback: Readback) -> Overrides:
    """The overrides in effect. One that is switched off may still show its value."""
    spindle, feed = motion.override_percents()
    return Overrides(
        _in_effect(readback.spindle, spindle, readback.tells_speed),
        _in_effect(readback.feed, feed, readback.tells_feed),
    )


def _in_effect(shown: float | None, at_work_percent: float, is_certain: bool) -> float:
    if not shown:
        return round(at_work_percent, 6)
    is_off = is_certain and abs(at_work_percent - 100) < 0.5 and abs(shown - 1) > 2 * NOISE
    return 100.0 if is_off else round(100 * shown, 6)


def _setting(motion: Motion, readback: Readback, pair: Overrides) -> Setting:
    """From the actual values, as the programmed ones may be wrong."""
    knobs = knobs_of(motion, readback)
    speed = pair.spindle_percent / knobs.spindle_percent
    feed = pair.feed_percent / knobs.feed_percent * (speed if motion.per_rev else 1)
    return Setting(tidy(motion.n_rpm * speed), tidy(motion.f_mm_min * feed), *pair)


def _least_feed_percent(machine: Machine, motion: Motion, knobs: Overrides) -> float:
    at_100 = motion.overridden(knobs.spindle_percent, 100)[1]
    return 100 * machine.f_mm_min[0] / at_100
