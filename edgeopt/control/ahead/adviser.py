"""Looks a machine's answer up in its plan, with no search.

    locate ─ operation ─ its speed ─ lowest feed in reach ─ step limit ─ advice

In `advise` mode, the operation's one setting takes the place of the last three.
"""

import math
from typing import NamedTuple

from edgeopt.control.ahead.delay import LONGEST_TRIP_S
from edgeopt.control.ahead.operation import setting_of
from edgeopt.control.ahead.place import Place
from edgeopt.control.ahead.planned import planned_problem, problem_for
from edgeopt.control.ahead.plans import Held, Planning, plan_for
from edgeopt.control.ahead.speed import speed_for
from edgeopt.control.ahead.spindle import is_feed_locked, on_the_way
from edgeopt.control.ahead.window import FeedLimit, WindowFeed
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.heard_chatter import heard_bands
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import SAME_PERCENT, Overrides
from edgeopt.cutting.problem import AdviceBasis, OverrideBounds, Problem, ProtectiveOverride
from edgeopt.cutting.recommendation import Planned
from edgeopt.cutting.shop import Machine
from edgeopt.plan.feed_table import AS_PROGRAMMED
from edgeopt.plan.job_plan import clear_of_chatter, feed_on_ticks

Posed = Problem | Planned | ProtectiveOverride | Hold

_PROBE_PERCENT = 3.0  # enough to be timed, and too little to harm a corner


class Reach(NamedTuple):
    """What suits all that the tool may meet. `limits` begin with the one that binds."""

    target: Overrides
    limits: list[FeedLimit]
    lasts_s: float
    binding: list[str]

    def held_to(self, feed_percent: float, key: str) -> "Reach":
        """Whatever lowers the feed leaves its name."""
        spindle, most = self.target
        if feed_percent >= most:
            return self
        return self._replace(target=Overrides(spindle, feed_percent), binding=[key])


def look_ahead(state: MachineState, posed: Posed, planning: Planning, now_s: float) -> Posed:
    ahead, machine, tool = state.lookahead, state.machine, state.tool or ""
    if not ahead.source:
        return _with_remark(state, posed, planning)
    # Between cuts, the point to fall back to must suit the cut that comes.
    if not (isinstance(posed, Problem) or getattr(posed, "reason", None) == "not_cutting"):
        return posed
    held = plan_for(state, tool, planning)
    place = ahead.place if ahead.source != "load" else None
    if place:
        _announce(state, place, held, planning)
    if isinstance(held, Hold):
        return held if isinstance(posed, Problem) else posed
    motion = posed.motion if isinstance(posed, Problem) else None
    here = _knobs(state, motion)
    if place is None:
        reach = _by_load(state, held, motion)
    elif machine.applies:
        reach = _in_window(state, held, place, here, motion, now_s)
    else:
        reach = _for_operation(state, held, place, now_s)
    ahead.window.answered_at_s = now_s
    reach = _with_caution(state, posed, reach, here)
    spindle, feed = reach.target
    per_rev = any(each.block.per_rev for each in reach.limits)
    slow = min(spindle, 100.0) if machine.spindle != "manual" else 100.0
    is_fast = spindle > 100 and not per_rev and (ahead.spindle.is_up or not machine.applies)
    resting = math.floor(100 * feed / spindle + 1e-6) if is_fast else feed  # for the same chip
    lowest = machine.feed_override_percent[0]
    rest = Overrides(slow, min(max(resting, lowest), feed, 100.0 if per_rev else slow))
    if motion is None and (motion := _travelling(state, reach, here)):
        reach = reach.held_to(max(here.feed_percent, 100.0), "between_cuts")
    if motion is None:
        if here.feed_percent > rest.feed_percent + SAME_PERCENT and not per_rev:
            # The feed may not follow, and a slower spindle would then thicken the chip.
            rest = rest._replace(spindle_percent=max(slow, min(here.spindle_percent, 100.0)))
        return posed._replace(fall_back=rest) if isinstance(posed, Hold) else posed
    if machine.spindle == "manual":
        share = 1.0 if motion.per_rev else min(here.spindle_percent / 100, 1.0)
        reach = reach.held_to(reach.target.feed_percent * share, "manual_spindle")
        reach = reach._replace(target=reach.target._replace(spindle_percent=here.spindle_percent))
    return _advice(state, held, posed, motion, reach, rest)


def _with_caution(state: MachineState, posed: Posed, reach: Reach, here: Overrides) -> Reach:
    """What the plan cannot know."""
    ahead, check = state.lookahead, state.lookahead.check
    if ahead.is_teaching:
        reach = reach.held_to(100.0, "teaching")
    # A doubt is settled sooner than a person could act on it.
    if check.mismatches.suspected and state.machine.applies:
        reach = reach.held_to(100.0, "mismatch")
    if ahead.source == "taught" and check.is_blind:
        reach = reach.held_to(100.0, "no_load")
    if not isinstance(posed, Problem):
        return reach
    if posed.motion and check.is_overloaded:
        lowest = min(here.feed_percent, ahead.delay.lowest_percent)
        reach = reach.held_to(lowest, "unforeseen_load")
    if ceiling := posed.ceiling:
        reach = reach.held_to(ceiling.feed_percent, "measured_load")
        reach = reach._replace(target=Overrides(*map(min, reach.target, ceiling)))
    return reach


def _announce(state: MachineState, place: Place, held: Held | Hold, planning: Planning) -> None:
    """The operation that the tool is in or on its way to, and the plan for the one after it."""
    ahead, track = state.lookahead, place.track
    at = place.operation
    is_new, ahead.operation_at = at != ahead.operation_at, at
    if not 0 <= at < len(track.operations):
        ahead.operation = None
        return
    tools = [each.block.tool or state.tool or "" for each in track.operations[at : at + 2]]
    is_awaited = tools[-1] in ahead.ordered and tools[-1] not in ahead.plans
    if (is_new or is_awaited) and tools[-1] != tools[0]:
        plan_for(state, tools[-1], planning)
    if not track.operations[at].block.is_of(state.tool or ""):
        held = plan_for(state, tools[0], planning)
    if isinstance(held, Hold):
        ahead.operation = None
    else:
        has_begun = place.spans[0].high_s > track.from_s[track.operations[at].pieces.start]
        terms = held.plan, held.hardness, at, ahead.operation
        ahead.operation = setting_of(*terms, has_begun=bool(has_begun))


def _by_load(state: MachineState, held: Held, motion: Motion | None) -> Reach:
    ahead, spindle = state.lookahead, _clear_of_chatter(held, motion)
    block, window = ahead.held.block, ahead.window
    limits = [window.show_load(held.plan, held.hardness, spindle, block)] if block else []
    window.answered = allowed = WindowFeed(limits[0].percent if limits else 100.0)
    binding = [limits[0].reason if limits else AS_PROGRAMMED]
    return Reach(Overrides(spindle, allowed.feed_percent), limits, allowed.lasts_s, binding)


def _for_operation(state: MachineState, held: Held, place: Place, now_s: float) -> Reach:
    ahead, track = state.lookahead, place.track
    setting = ahead.operation
    if setting and setting.plan is not held.plan:  # it is the next tool's
        setting = None
    spindle = setting.overrides.spindle_percent if setting else 100.0
    ahead.window.show(held.plan, held.hardness, spindle, place, ahead.delay.reach_s)
    allowed = ahead.window.feed_in_reach(place, ahead.delay, now_s - ahead.measured_at_s)
    ahead.window.answered = allowed = allowed or WindowFeed(100)
    limits = sorted(ahead.window.limits_in(track, allowed.pieces), key=_heaviest_first)
    if setting is None or len(place.operations) > 1:
        slow = min(spindle, 100.0)
        binding = ahead.window.binding(place, allowed, limits)
        reach = Reach(Overrides(slow, allowed.feed_percent), limits, math.inf, binding)
        return reach.held_to(slow, "between_operations")
    return Reach(setting.overrides, limits, math.inf, [setting.reason, "operation"])


def _in_window(
    state: MachineState,
    held: Held,
    place: Place,
    here: Overrides,
    motion: Motion | None,
    now_s: float,
) -> Reach:
    ahead, machine, track = state.lookahead, state.machine, place.track
    window, delay, age_s = ahead.window, ahead.delay, max(now_s - ahead.measured_at_s, 0.0)
    spindle, lasts_s = speed_for(state, held, place, here.spindle_percent, now_s)
    at_speed = spindle if spindle <= 100 or ahead.spindle.is_up else 100.0
    reach_s = delay.reach_s if delay.is_timed else LONGEST_TRIP_S
    window.show(held.plan, held.hardness, at_speed, place, reach_s)
    allowed = window.feed_in_reach(place, delay, age_s, machine.stale_after_s) or WindowFeed(100)
    window.answered = allowed
    most = feed = allowed.feed_percent
    if not delay.is_timed and (feed > 100 or (feed == 100 and motion and window.has_a_raise)):
        far = max(window.lowest_percent(track, place.reach(0.0, LONGEST_TRIP_S * feed / 100)), 100)
        if abs(far - here.feed_percent) < _PROBE_PERCENT:  # a move must time the link
            tick = machine.override_step_percent
            is_up = tick <= SAME_PERCENT and feed > 100
            move = _PROBE_PERCENT if is_up else -tick * math.ceil(_PROBE_PERCENT / tick)
            far = here.feed_percent + move
        most = far
    limits = sorted(window.limits_in(track, allowed.pieces), key=_heaviest_first)
    binding = window.binding(place, allowed, limits) if at_speed == spindle else ["spindle_run_up"]
    if any(block.is_surface_speed for block in place.here):
        spindle = _clear_of_chatter(held, motion)
    window.answered = allowed._replace(lasts_s=min(allowed.lasts_s, lasts_s))
    reach = Reach(Overrides(spindle, feed), limits, window.answered.lasts_s, binding)
    return reach.held_to(most, "link_delay")


def _clear_of_chatter(held: Held, motion: Motion | None) -> float:
    """Where the plan cannot know the programmed speed."""
    machine, heard = held.base.machine, held.base.heard
    return clear_of_chatter(machine, heard, motion.programmed_n_rpm, 100.0) if motion else 100.0


def _knobs(state: MachineState, motion: Motion | None) -> Overrides:
    if motion:
        return Overrides(*(round(each, 6) for each in motion.override_percents()))
    spindle, feed = state.reading.readback[:2] if state.reading else (None, None)
    return Overrides(round(100 * (spindle or 1), 6), round(100 * (feed or 1), 6))


def _travelling(state: MachineState, reach: Reach, here: Overrides) -> Motion | None:
    """A faster spindle is advised between cuts too, or the controller would give it back."""
    ahead, reading = state.lookahead, state.reading
    is_moving = reading and reading.state in ("rapid", "cutting")
    if not (is_moving and state.machine.applies and reach.target.spindle_percent > 100):
        return None
    if state.alarms.of_the_cut or not ahead.place or not ahead.operation:
        return None
    return ahead.place.track.operations[ahead.operation.place].block.motion_at(*here)


def _advice(
    state: MachineState,
    held: Held,
    posed: Posed,
    motion: Motion,
    reach: Reach,
    rest: Overrides,
) -> Posed:
    ahead, machine, (spindle, feed) = state.lookahead, state.machine, reach.target
    here = _knobs(state, motion)
    # The overrides are for all blocks in reach. The predictions are for one at today's feed.
    f_mm_min = motion.overridden(100, 100)[1]
    alike = [e for e in reach.limits if math.isclose(e.block.f_mm_min, f_mm_min, rel_tol=0.03)]
    shown = next((each for each in alike if each.cut[0]), alike[0] if alike else None)
    if shown and shown.cut[0] and not shown.is_sound and feed < 100:
        return _retreat(machine, motion, here, rest, shown)
    if machine.applies and not motion.per_rev and is_feed_locked(here, feed):
        return _without_feed_override(machine, motion, rest)
    now = target = Overrides(spindle, feed_on_ticks(machine, feed))
    if machine.applies:
        way = on_the_way(here, target, rest.feed_percent, motion.per_rev)
        now = Overrides(way.spindle_percent, feed_on_ticks(machine, way.feed_percent))
    if now.spindle_percent > spindle:  # it waits for the feed, so no hold may send it down
        rest = rest._replace(spindle_percent=min(now.spindle_percent, 100.0))
    sizes = dict(next((each.cut[0] for each in reach.limits if each.cut[0]), ()))
    sized = sizes.get("ap_mm"), sizes.get("ae_mm")
    source = ahead.source or "given"
    basis = AdviceBasis(source, *sized, rest, reach.lasts_s, ahead.remark, reach.binding)
    problem = problem_for(held, posed if isinstance(posed, Problem) else None, motion, shown, basis)
    if isinstance(problem, Hold):
        return problem._replace(fall_back=rest)
    problem.ahead = OverrideBounds(min(now[0], spindle), max(now[0], spindle), target.feed_percent)
    step = machine.max_step_percent if ahead.source == "load" else machine.planned_step_percent
    is_stepping = (machine.applies or ahead.source == "load") and now == target
    if is_stepping := is_stepping and now.feed_percent > here.feed_percent * (1 + step / 100):
        now = Overrides(spindle, feed_on_ticks(machine, here.feed_percent * (1 + step / 100)))
    else:
        problem.aim = motion.overridden(*now)
    if _needs_a_search(problem, motion, now, shown):
        return problem
    way_there = ["max_step_percent" if is_stepping else "passage"] * (now != target)
    return planned_problem(problem, held, shown, now, target, way_there)


def _needs_a_search(
    problem: Problem, motion: Motion, now: Overrides, shown: FeedLimit | None
) -> bool:
    """The plan has no answer that keeps every limit. The search says why, or finds one."""
    n_rpm = motion.overridden(*now)[0]
    bands = heard_bands(problem.heard, problem.given.get("ap_mm")) if problem.heard else ()
    is_clamped = problem.clamp_rpm and n_rpm > problem.clamp_rpm * (1 + 1e-9)
    is_open = problem.machine.can_run(*motion.overridden(*now)) and not is_clamped
    low, high = problem.machine.spindle_override_percent
    is_open &= low <= now.spindle_percent <= high or problem.machine.spindle == "manual"
    is_sound = shown is None or shown.is_sound
    return not (is_open and is_sound) or any(low <= n_rpm <= high for low, high in bands)


def _heaviest_first(limit: FeedLimit) -> tuple[float, float]:
    sizes = dict(limit.cut[0])
    return limit.percent, -sizes.get("ap_mm", 1) * sizes.get("ae_mm", 1) * bool(sizes)


def _retreat(
    machine: Machine, motion: Motion, here: Overrides, rest: Overrides, limit: FeedLimit
) -> ProtectiveOverride:
    """No feed keeps the limits, but this one comes nearest. The spindle stays where it is."""
    spindle = here.spindle_percent
    n_rpm, f_mm_min = motion.overridden(spindle, feed := feed_on_ticks(machine, rest.feed_percent))
    feed *= max(machine.f_mm_min[0] / f_mm_min, 1)
    sizes = ", ".join(f"{n} is {size:.3g}" for n, size in limit.cut[0] if n in ("ap_mm", "ae_mm"))
    detail = f"A cut in view ({sizes}) breaks a limit at every feed. Make it lighter."
    setting = Setting(n_rpm, motion.overridden(spindle, feed)[1], spindle, feed)
    rest = Overrides(min(spindle, 100), feed)
    return ProtectiveOverride(setting, "look_ahead", detail, rest, "cut")


def _without_feed_override(machine: Machine, motion: Motion, rest: Overrides) -> ProtectiveOverride:
    pair = Overrides(100.0, feed_on_ticks(machine, rest.feed_percent))
    detail = "The feed override is still at 100 %, so the spindle returns there until it follows."
    setting = Setting(*motion.overridden(*pair), *pair)
    return ProtectiveOverride(setting, "not_following", detail, pair, "cut")


def _with_remark(state: MachineState, posed: Posed, planning: Planning) -> Posed:
    """The given values stand, and the answer says why."""
    ahead = state.lookahead
    if isinstance(posed, Problem):
        planning.learner.adjust(posed, state.tool or "")
        binding = posed.basis.binding if posed.basis else ()
        if ahead.is_teaching:
            posed.ahead, binding = OverrideBounds(0.0, 100.0, 100.0), ["teaching"]
        posed.basis = AdviceBasis("given", detail=ahead.remark, binding=binding)
    elif isinstance(posed, Hold) and posed.reason == "missing_input":
        if not ahead.remark or ahead.remark in posed.detail:
            return posed
        return posed._replace(detail=f"{posed.detail} {ahead.remark}")
    return posed
