"""The spindle override for this moment, from the plan and the tool's place in its operation."""

import math
from collections.abc import Sequence

from edgeopt.control.ahead.delay import LONGEST_TRIP_S
from edgeopt.control.ahead.place import Place
from edgeopt.control.ahead.plans import Held
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.measured import NUMBER
from edgeopt.cutting.overrides import SAME_PERCENT

_UNTIMED_LANDING_S = 0.5  # a speed that lands late only thins the chip
_SAME_SPEED = 0.02


def speed_for(
    state: MachineState, held: Held, place: Place, shown: float, now_s: float
) -> tuple[float, float]:
    """The override, and how long it may stand before an operation that needs less could begin."""
    ahead, operations, at = state.lookahead, place.track.operations, place.operation
    spindle, delay, speeds = ahead.spindle, ahead.delay, [*held.plan.spindle_percents, 100.0]
    n_rpm = operations[at].block.n_rpm if 0 <= at < len(operations) else 0.0
    planned = min([speeds[each] for each in place.operations], default=100.0)
    if not (_is_watched(state) or held.base.heard) or state.reactions.pair.stuck is not None:
        planned = min(planned, 100.0)
    # Within an operation, a speed that is taken stays, though a newer plan may have another.
    most = math.inf if at == spindle.operation else max(planned, 100.0)
    is_by_hand = state.reading and state.reading.operator_has_control
    most = most if spindle.percent in held.plan.tables and not is_by_hand else 100.0
    goal = min(planned, max(spindle.percent, 100.0)) if _is_in_doubt(state, n_rpm) else planned
    landing_s = delay.landing_s(delay.age_s) if delay.is_timed else _UNTIMED_LANDING_S
    if (lasts_s := _until_slower_s(state, place, speeds) - landing_s) < 0:
        most = planned = goal = max(speeds[at + 1], 100.0)
    link_s = max(landing_s, delay.round_trip_s) if delay.is_timed else LONGEST_TRIP_S
    spindle.aim(at, planned, n_rpm, shown, landing_s)
    spindle.move(goal, shown, place.clear_s, most, link_s, now_s)
    if held.base.heard:  # a cut that chatters cannot wait
        spindle.ask(goal, now_s)
    # A feed that is late under a faster spindle only leaves a thin chip.
    is_fast = max(spindle.percent, shown) > 100 + SAME_PERCENT
    state.reactions.pair.link_s = link_s if is_fast else 0.0
    if state.reading:
        ahead.see_spindle(state.reading)
    return spindle.percent, max(lasts_s, 2 * delay.period_s)


def _is_watched(state: MachineState) -> bool:
    """Whether telemetry would show that one override has not followed."""
    return bool(state.reading and state.reading.readback.spindle and state.reading.readback.feed)


def _is_in_doubt(state: MachineState, n_rpm: float) -> bool:
    """Whether the machine may not be running the operation's own S word."""
    told_rpm = state.reading and state.reading.values.get("programmed_n_rpm")
    is_other = isinstance(told_rpm, NUMBER) and abs(told_rpm - n_rpm) > _SAME_SPEED * n_rpm
    return is_other or state.lookahead.check.mismatches.suspected is not None


def _until_slower_s(state: MachineState, place: Place, speeds: Sequence[float]) -> float:
    """To the first cut of this tool's next operation, if that must not have the raised speed.

    At a tool change, a controller gives the overrides back by itself.
    """
    ahead, track, at = state.lookahead, place.track, place.operation
    if not 0 <= at < len(track.operations) - 1:
        return math.inf
    following = track.operations[at + 1]
    is_slower = ahead.spindle.percent > max(speeds[at + 1], 100.0)
    if not (is_slower and following.block.is_of(state.tool or "")):
        return math.inf
    left_s = float(track.from_s[following.pieces.start]) - place.spans[-1].high_s
    return left_s * 100 / ahead.delay.highest_percent + track.clear_from(following.pieces.start)
