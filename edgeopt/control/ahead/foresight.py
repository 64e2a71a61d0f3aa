"""Makes a machine's problem hold for all that its tool may meet before the next advice lands."""

import math
from collections.abc import Mapping

from edgeopt.control.ahead.allowance import Allowed, with_cut
from edgeopt.control.ahead.inference import Inference, is_judged
from edgeopt.control.ahead.knowledge import Knowledge
from edgeopt.control.ahead.level import at_its_level
from edgeopt.control.ahead.lookahead import Lookahead
from edgeopt.control.ahead.sight import View
from edgeopt.cutting.batch import Predictor
from edgeopt.cutting.heard_chatter import stable_percent
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import (
    Ahead,
    Hold,
    Motion,
    Outlook,
    Problem,
    ProtectiveOverride,
    Setting,
)
from edgeopt.cutting.shop import Machine
from edgeopt.plan.track import Block

_SAME_PERCENT, _LOCKED_PERCENT = 1.0, 0.01
_MOST_KEPT = 16
_AIR = Allowed(100.0, (("ap_mm", 0.0), ("ae_mm", 0.0)))
_OF_THE_MOMENT = ("wear_mm", "diameter_mm")


class Foresight:
    """One machine's. Call it where a model may run."""

    def __init__(self) -> None:
        self._known: dict[object, Knowledge] = {}

    def apply(
        self,
        ahead: Lookahead,
        tool: str,
        posed: Problem | Hold,
        base: Problem,
        written: Mapping[str, object],
        predict: Predictor,
        now_s: float,
        leads: bool,
    ) -> Problem | ProtectiveOverride | Hold:
        """`base` is the tool's problem with its corrections, and `written` its given values."""
        machine, sight, place = base.machine, ahead.sight, ahead.place
        known = self._knowledge(base, written, predict)
        inference, motion = known.inference, posed.motion if isinstance(posed, Problem) else None
        last, inference.base, hardness = inference.base.corrections, base, None
        if ahead.source == "taught" and place:
            hardness = known.hardness(place.track, tool, written)
        inference.base = at_its_level(base, ahead, last, is_weighed=bool(hardness), leads=leads)
        inference.hardness = hardness or 1.0
        spindle = known.spindle_percent(place, tool) if ahead.source == "program" else 100.0
        if isinstance(posed, Problem) and posed.heard and motion:
            if ahead.source != "program":  # a load tells no depth, so every report counts
                posed.heard = [report._replace(ap_mm=None) for report in posed.heard]
            if machine.spindle != "manual":
                spindle = stable_percent(posed.heard, motion.programmed_n_rpm, spindle)
        known.show(ahead, tool, spindle)
        if ahead.source == "load" or place is None:
            allowed = {b: sight.by_load[b] for b in filter(None, [ahead.held.block])}
            view = View(min((each.feed_percent for each in allowed.values()), default=100))
        else:
            age_s = max(now_s - ahead.measured_at_s, 0.0)
            view = sight.view(place, ahead.delay, age_s, machine.stale_after_s) or View(100)
            allowed = sight.allowed_in(place.track, view.pieces)
        sight.answered, sight.answered_at_s = view, now_s
        feed, is_teaching = view.feed_percent, ahead.is_teaching
        feed = min(feed, 100.0) if is_teaching or ahead.check.mismatches.suspected else feed
        if motion and ahead.check.is_overloaded:
            feed = min(feed, motion.override_percents()[1], ahead.delay.lowest_percent)
        per_rev = any(block.per_rev for block in allowed)
        rest = Overrides(spindle, min(feed, 100.0 if per_rev else spindle))
        judged = sorted((pair for pair in allowed.items() if pair[1].cut), key=_order)
        sizes = dict(judged[0][1].cut) if judged else {}
        outlook = Outlook(
            ahead.source or "given",
            sizes.get("ap_mm"),
            sizes.get("ae_mm"),
            rest,
            view.lasts_s,
            ahead.remark,
        )
        if isinstance(posed, Hold) or motion is None:
            return posed._replace(fall_back=rest) if isinstance(posed, Hold) else posed
        # The overrides are for all blocks in view. The predictions are for one at today's feed.
        f_mm_min = motion.overridden(100, 100)[1]
        alike = (its for b, its in judged if math.isclose(b.f_mm_min, f_mm_min, rel_tol=0.03))
        if not (shown := next(alike, _AIR)).is_sound and feed < 100:
            return _retreat(machine, motion, rest, shown)
        if machine.applies and (first := _feed_first(machine, motion, rest, view.feed_percent)):
            return first
        posed.given, posed.corrections = with_cut(inference.base, shown)
        if not is_judged(base.recipe, posed.given):
            return Hold("missing_input", "The cut in this block is not known.", rest)
        posed.outlook, posed.measured = outlook, ()
        return _bounded(posed, motion, spindle, feed)

    def _knowledge(
        self, base: Problem, written: Mapping[str, object], predict: Predictor
    ) -> Knowledge:
        facts = tuple(pair for pair in written.items() if pair[0] not in _OF_THE_MOMENT)
        key = base.machine, base.recipe, facts
        if key not in self._known:
            if len(self._known) >= _MOST_KEPT:
                del self._known[next(iter(self._known))]
            self._known[key] = Knowledge(Inference(base, predict, written))
        return self._known[key]


def _order(pair: tuple[Block, Allowed]) -> tuple[float, float]:
    """The block that binds comes first, and of equals the heavier."""
    sizes = dict(pair[1].cut)
    return pair[1].feed_percent, -sizes.get("ap_mm", 1) * sizes.get("ae_mm", 1)


def _retreat(
    machine: Machine, motion: Motion, rest: Overrides, allowed: Allowed
) -> ProtectiveOverride:
    """No feed keeps the limits, but this one comes nearest. The spindle stays where it is."""
    spindle = round(motion.override_percents()[0], 6)
    n_rpm, f_mm_min = motion.overridden(spindle, rest.feed_percent)
    feed = rest.feed_percent * max(machine.f_mm_min[0] / f_mm_min, 1)
    sizes = ", ".join(
        f"{name} is {size:.3g}" for name, size in allowed.cut if name in dict(_AIR.cut)
    )
    detail = f"A cut in view ({sizes}) breaks a limit at every feed. Make it lighter."
    setting = Setting(n_rpm, motion.overridden(spindle, feed)[1], spindle, feed)
    return ProtectiveOverride(
        setting, "look_ahead", detail, Overrides(min(spindle, 100), feed), "cut"
    )


def _feed_first(
    machine: Machine, motion: Motion, rest: Overrides, most_percent: float
) -> ProtectiveOverride | None:
    """A slower spindle thickens the chip, so it waits until the feed has shown that it follows."""
    (spindle, now_feed), tick = motion.override_percents(), machine.override_step_percent
    feed = round(math.ceil(rest.feed_percent / tick - 1e-9) * tick, 6)
    if motion.per_rev or now_feed <= feed + _SAME_PERCENT:
        return None
    if (
        spindle < 100 - _SAME_PERCENT
        and abs(now_feed - 100) < _LOCKED_PERCENT
        and most_percent < 100
    ):
        spindle = 100.0
    elif spindle <= rest.spindle_percent + _SAME_PERCENT:
        return None
    detail = (
        f"The feed goes down first, so that the spindle can go to {rest.spindle_percent:.3g} %."
    )
    setting = Setting(*motion.overridden(spindle := round(spindle, 6), feed), spindle, feed)
    return ProtectiveOverride(
        setting, "look_ahead", detail, Overrides(min(spindle, 100), feed), "cut"
    )


def _bounded(problem: Problem, motion: Motion, spindle: float, feed: float) -> Problem:
    """A lower feed and the operation's speed are taken at once. A higher feed is taken in steps."""
    machine, (now_spindle, now_feed) = problem.machine, motion.override_percents()
    tick = machine.override_step_percent
    spindle = math.ceil(spindle / tick - 1e-9) * tick
    low, high = spindle, spindle
    if abs(now_spindle - spindle) > _SAME_PERCENT:
        low, high = sorted((spindle, round(now_spindle / tick) * tick))
        feed = min(feed, 100.0 if motion.per_rev else low)
    if spindle < 100 and not motion.per_rev and abs(feed - 100) <= _SAME_PERCENT:
        feed = 100 - 2 * _SAME_PERCENT  # at 100 %, it could not be told from a locked one
    floor = math.ceil(max(machine.feed_override_percent[0], tick) / tick - 1e-9) * tick
    problem.ahead = Ahead(low, high, feed := max(feed, floor))
    if low != high or feed < now_feed:
        problem.aim = motion.overridden(spindle, feed)
    return problem
