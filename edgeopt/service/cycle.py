"""One pass of the decision loop: states to problems, problems to answers, answers to messages."""

import logging
import math
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import to_json

from edgeopt.decision.planner import Planner
from edgeopt.domain.machine_state import MachineState
from edgeopt.domain.problem import Hold, Problem
from edgeopt.domain.recommendation import Advice, Answer, recommendation, timestamp
from edgeopt.service.fleet import Fleet
from edgeopt.store import tables
from edgeopt.store.writer import Row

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
    tool: str | None = None
    hold: Hold | None = None
    expires_at: float = -math.inf


class Cycle:
    def __init__(self, fleet: Fleet, planner: Planner, interval_s: float, warm_start: bool) -> None:
        self._fleet, self._planner = fleet, planner
        self._interval_s, self._warm_start = interval_s, warm_start
        self._said: dict[str, _Said] = {}

    def run(self, *, everyone: bool) -> list[Outgoing]:
        """Answers all machines, or only those whose tool or cut has just changed."""
        fleet = self._fleet
        with fleet.lock:
            now_s, epoch_s = time.monotonic(), time.time()
            names = list(fleet.states if everyone else fleet.urgent)
            heard = fleet.heard.intersection(names)
            fleet.urgent.clear()
            fleet.heard -= heard
            states = [fleet.states[name] for name in names]
            posed = [(state, state.activity, state.problem(now_s)) for state in states]
        solved = iter(self._planner.answer([p for *_, p in posed if isinstance(p, Problem)]))
        answers = [(s, a, next(solved) if isinstance(p, Problem) else p) for s, a, p in posed]
        with fleet.lock:
            # A machine that began to tap while we searched must not get advice for its old cut.
            current = [
                (state, activity[0], answer)
                for state, activity, answer in answers
                if isinstance(answer, Hold) or state.activity == activity
            ]
        return self._messages(current, heard, now_s, epoch_s)

    def _messages(
        self,
        answers: Iterable[tuple[MachineState, str | None, Answer]],
        heard: set[str],
        now_s: float,
        epoch_s: float,
    ) -> list[Outgoing]:
        ts, outgoing = timestamp(epoch_s), []
        for state, tool, answer in answers:
            machine, hold = state.machine, answer if isinstance(answer, Hold) else None
            before = self._said.get(machine.name)
            unchanged = before is not None and (before.tool, before.hold) == (tool, hold)
            if (
                before
                and unchanged
                and hold
                and machine.name not in heard
                and now_s < before.expires_at
            ):
                continue
            if isinstance(answer, Advice) and self._warm_start:
                state.last_targets[tool] = answer.target.setting
            valid_s = max(machine.stale_after_s, 2 * self._interval_s)
            message = recommendation(machine, tool, answer, ts, timestamp(epoch_s + valid_s))
            self._said[machine.name] = _Said(tool, hold, now_s + valid_s)
            if not before or (before.hold and before.hold.reason) != (hold and hold.reason):
                log.info("%s: %s", machine.name, f"hold, {hold.reason}" if hold else "recommending")
            summary = None if unchanged else _json({key: message[key] for key in _STATE_KEYS})
            row = {key: message.get(key) for key in _ROW_KEYS} | {"payload": _json(message)}
            outgoing.append(
                Outgoing(machine.name, Row(tables.recommendations, row), summary, now_s + valid_s)
            )
        return outgoing


def _json(fields: dict[str, Any]) -> str:
    return to_json(fields).decode()
