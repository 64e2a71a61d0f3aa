"""Turns answers into messages, and remembers what each machine was last told."""

import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from edgeopt.connect.messages import to_text
from edgeopt.control.ahead.operation import OperationSetting
from edgeopt.control.clocks import Moment
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.overrides import overrides_of
from edgeopt.cutting.problem import AdviceBasis, ProtectiveOverride
from edgeopt.cutting.recommendation import (
    Advice,
    Answer,
    Engagement,
    FallBack,
    State,
    recommendation,
    timestamp,
)
from edgeopt.history.store.rows import Change
from edgeopt.service import records
from edgeopt.service.fleet import Fleet

log = logging.getLogger(__name__)

_STATE_KEYS = list(State.__annotations__)
_WORN = 1.08  # times a taught part's load


class Case(NamedTuple):
    """A machine as it was when its problem was posed."""

    state: MachineState
    revision: int
    tool: str | None
    tool_as_sent: str | None
    inputs: dict[str, Any]
    given: dict[str, Any]
    alarm: str | None
    was_heard: bool
    basis: AdviceBasis | None = None
    operation: OperationSetting | None = None
    judged_revision: int | None = None  # a later one, by which the answer is safe too
    fault: Hold | None = None  # stands in for any answer


class Outgoing(NamedTuple):
    """`state` is set when the machine's status has changed."""

    message: dict[str, Any]
    text: str
    state: str | None
    expires_at_s: float
    case: Case
    answer: Answer | ProtectiveOverride
    setup: str | None


class _Said(NamedTuple):
    tool: str | None
    hold: Hold | None
    alarm: str | None
    expires_at_s: float


_NOTHING_SAID = _Said(None, Hold("stale", ""), None, -math.inf)


class Announcer:
    def __init__(
        self,
        fleet: Fleet,
        interval_s: float,
        warm_start: bool,
        setups: Mapping[tuple[str, str], str],
    ) -> None:
        self._fleet, self._setups = fleet, setups
        self._interval_s, self._warm_start = interval_s, warm_start
        self._said: dict[str, _Said] = {}

    def announce(
        self, case: Case, answer: Answer | ProtectiveOverride, now: Moment
    ) -> tuple[Outgoing, list[Change]] | None:
        """None for a hold that a silent machine has already, and that is still valid."""
        state, machine, tool = case.state, case.state.machine, case.tool
        hold = answer if isinstance(answer, Hold) else None
        before = self._said.get(machine.name, _NOTHING_SAID)
        unchanged = before[:3] == (tool, hold, case.alarm)
        if hold and unchanged and not case.was_heard and now.steady_s < before.expires_at_s:
            return None
        if (before.hold and before.hold.reason) != (hold and hold.reason):
            log.info("%s: %s", machine.name, f"hold, {hold.reason}" if hold else "recommending")
        valid_s = max(machine.stale_after_s, 2 * self._interval_s)
        if case.basis and not hold:
            valid_s = min(valid_s, case.basis.lasts_s)
        times = timestamp(now.epoch_s), timestamp(now.epoch_s + valid_s)
        given = case.inputs.get("given") or {n: each["value"] for n, each in case.given.items()}
        message = recommendation(machine, case.tool_as_sent, answer, *times, given)
        if not (hold and hold.reason == "internal_error"):
            message |= self._fleet.learner.report(state, tool, now.epoch_s)
        if case.basis:
            _add_basis(message, case.basis, state.lookahead.check.drift)
        if operation := case.operation:
            pair = dict(zip(FallBack.__annotations__, operation.overrides, strict=True))
            message["operation"] = {"first_line": operation.first_line, **pair}
        if message["apply"] and (state.lookahead.source or state.lookahead.wanted):
            state.lookahead.delay.sent(message["feed_override_percent"], now.steady_s)
        message |= {"alarm": case.alarm, "given": case.given}
        summary = None if unchanged else to_text({key: message[key] for key in _STATE_KEYS})
        text, setup = to_text(message), self._setups.get((machine.name, tool or ""))
        self._said[machine.name] = _Said(tool, hold, case.alarm, now.steady_s + valid_s)
        self._remember(case, answer, message)
        outgoing = Outgoing(message, text, summary, now.steady_s + valid_s, case, answer, setup)
        return outgoing, records.of_answer(message, text, setup, case.inputs)

    def take_back(self, machine: str) -> None:
        """Its last message was never sent."""
        self._said.pop(machine, None)

    def _remember(
        self, case: Case, answer: Answer | ProtectiveOverride, message: dict[str, Any]
    ) -> None:
        state = case.state
        state.answers += 1
        state.advice_log.for_operation = case.operation.overrides if case.operation else None
        state.last_hold = answer if isinstance(answer, Hold) else None
        state.reactions.pair.asked = overrides_of(message) if message["apply"] else None
        if message["fall_back"] and state.machine.applies:
            state.reactions.pair.resting = overrides_of(message["fall_back"])
        if isinstance(answer, Hold):
            state.advice_log.target = None
        elif isinstance(answer, Advice):
            state.advice_log.advise(case.tool, answer.now.setting, answer.target.setting)
            if self._warm_start and answer.phase == "cut":
                state.last_targets[case.tool] = answer.target.setting
        else:
            state.advice_log.advise(case.tool, answer.setting, answer.setting)


def _add_basis(message: dict[str, Any], basis: AdviceBasis, drift: float) -> None:
    if basis.source != "given":
        sizes = (size and round(size, 4) for size in basis[1:3])
        message["engagement"] = dict(
            zip(Engagement.__annotations__, (basis.source, *sizes), strict=True)
        )
    if basis.fall_back:
        message["fall_back"] = dict(zip(FallBack.__annotations__, basis.fall_back, strict=True))
    if basis.source == "taught" and drift > _WORN:
        message["drift_percent"] = {**message["drift_percent"], "load": round(100 * drift - 100, 1)}
    message["detail"] = " ".join(filter(None, (message["detail"], basis.detail))) or None


def drain_alarms(state: MachineState, ts: str) -> list[dict[str, Any]]:
    head = {"v": 1, "machine": state.machine.name, "ts": ts}
    alarms = [head | alarm._asdict() for alarm in state.alarms.news]
    state.alarms.news.clear()
    for alarm in alarms:
        if alarm["active"]:
            log.warning("%s: alarm. %s", state.machine.name, alarm["detail"])
    return alarms
