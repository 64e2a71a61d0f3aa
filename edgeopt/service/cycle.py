"""One pass of the decision loop: states to problems, problems to answers, answers to messages."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from edgeopt.decision.planner import Planner
from edgeopt.domain.machine_state import MachineState
from edgeopt.domain.problem import Hold, Problem, State
from edgeopt.domain.recommendation import Advice, Answer, recommendation, timestamp
from edgeopt.service.fleet import Fleet
from edgeopt.store import tables
from edgeopt.store.writer import Row, given_row

log = logging.getLogger(__name__)

_STATE_KEYS = ("machine", "tool", "ts", "status", "reason", "detail")
_ROW_KEYS = [column.name for column in tables.recommendations.c]


class Outgoing(NamedTuple):
    """`state` is set when the machine's status has changed. `expires_at` is monotonic."""

    machine: str
    row: Row
    state: str | None
    expires_at: float


class _Said(NamedTuple):
    tool: str | None
    hold: Hold | None
    expires_at: float


class Outcome(NamedTuple):
    outgoing: list[Outgoing]
    learnt: list[Row]


class _Case(NamedTuple):
    """A machine as it was when the cycle began."""

    state: MachineState
    activity: tuple[str | None, State | None]
    problem: Problem | Hold
    was_heard: bool


class Cycle:
    def __init__(self, fleet: Fleet, interval_s: float, warm_start: bool) -> None:
        self._fleet = fleet
        self._interval_s, self._warm_start = interval_s, warm_start
        self._said: dict[str, _Said] = {}

    def run(self, planner: Planner, *, everyone: bool) -> Outcome:
        """Answers all machines, or only those whose tool or cut has just changed."""
        fleet = self._fleet
        with fleet.lock:
            now_s, epoch_s = time.monotonic(), time.time()
            states = [fleet.states[name] for name in (fleet.states if everyone else fleet.urgent)]
            fleet.urgent.clear()
            learnt = self._learn(states, timestamp(epoch_s))
            cases = [self._case(state, now_s) for state in states]
        solved = iter(planner.answer([c.problem for c in cases if isinstance(c.problem, Problem)]))
        answers = [
            (c, next(solved) if isinstance(c.problem, Problem) else c.problem) for c in cases
        ]
        with fleet.lock:
            # A machine that began to tap while we searched must not get advice for its old cut.
            answers = [
                (c, a) for c, a in answers if isinstance(a, Hold) or c.state.activity == c.activity
            ]
        messages = (self._message(case, answer, now_s, epoch_s) for case, answer in answers)
        return Outcome([message for message in messages if message], learnt)

    def _learn(self, states: Sequence[MachineState], ts: str) -> list[Row]:
        learner = self._fleet.learner
        changed, observations = learner.learn(states)
        rows = [
            Row(tables.observations, seen._asdict() | {"ts": ts, "inputs": _json(seen.inputs)})
            for seen in observations
        ]
        for machine, tool in changed:
            memory = learner.memories[machine, tool]
            if memory.wear or memory.biases:
                key = {"machine": machine, "tool": tool, "ts": ts}
                rows.append(Row(tables.tool_memories, key | {"memory": _json(memory.stored())}))
            if memory.wear:
                rows.append(given_row(machine, tool, "wear_mm", memory.wear.wear_mm, ts))
        return rows

    def _case(self, state: MachineState, now_s: float) -> _Case:
        fleet, name, problem = self._fleet, state.machine.name, state.problem(now_s)
        if isinstance(problem, Problem):
            fleet.learner.adjust(problem, state.tool or "")
        was_heard = name in fleet.heard
        fleet.heard.discard(name)
        return _Case(state, state.activity, problem, was_heard)

    def _message(
        self, case: _Case, answer: Answer, now_s: float, epoch_s: float
    ) -> Outgoing | None:
        """None for a hold that a silent machine has already, and that is still valid."""
        state, machine, tool = case.state, case.state.machine, case.activity[0]
        hold = answer if isinstance(answer, Hold) else None
        before = self._said.get(machine.name, _Said(None, Hold("stale", ""), -math.inf))
        unchanged = (before.tool, before.hold) == (tool, hold)
        if hold and unchanged and not case.was_heard and now_s < before.expires_at:
            return None
        if (before.hold and before.hold.reason) != (hold and hold.reason):
            log.info("%s: %s", machine.name, f"hold, {hold.reason}" if hold else "recommending")
        if isinstance(answer, Advice) and self._warm_start:
            state.last_targets[tool] = answer.target.setting
        valid_s = max(machine.stale_after_s, 2 * self._interval_s)
        self._said[machine.name] = _Said(tool, hold, now_s + valid_s)
        message = recommendation(
            machine, tool, answer, timestamp(epoch_s), timestamp(epoch_s + valid_s)
        )
        message |= self._fleet.learner.report(state, tool, epoch_s)
        summary = None if unchanged else _json({key: message[key] for key in _STATE_KEYS})
        row = {key: message.get(key) for key in _ROW_KEYS} | {"payload": _json(message)}
        return Outgoing(machine.name, Row(tables.recommendations, row), summary, now_s + valid_s)


def _json(fields: Mapping[str, Any]) -> str:
    return to_json(fields, inf_nan_mode="null").decode()
