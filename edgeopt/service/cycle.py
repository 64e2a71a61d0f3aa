"""One pass of the decision loop: states to problems, problems to answers, answers to messages."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from edgeopt.domain.clocks import Moment
from edgeopt.domain.machine_state import MachineState
from edgeopt.domain.problem import Hold, Problem, State
from edgeopt.domain.recommendation import Advice, Answer, recommendation, timestamp
from edgeopt.history.cases import inputs_of
from edgeopt.ingest.fleet import Fleet
from edgeopt.learning.ledger import book
from edgeopt.mqtt.messages import to_text
from edgeopt.service import records
from edgeopt.store.rows import Change

log = logging.getLogger(__name__)

_STATE_KEYS = ("machine", "tool", "ts", "status", "reason", "detail", "alarm")

Solver = Callable[[Sequence[Problem]], Sequence[Answer]]


class Outgoing(NamedTuple):
    """`state` is set when the machine's status has changed."""

    message: dict[str, Any]
    text: str
    state: str | None
    expires_at_s: float


class Outcome(NamedTuple):
    """Store `changes` before anything is published."""

    outgoing: list[Outgoing]
    alarms: list[dict[str, Any]]
    changes: list[Change]


class _Said(NamedTuple):
    tool: str | None
    hold: Hold | None
    alarm: str | None
    expires_at_s: float


_NOTHING_SAID = _Said(None, Hold("stale", ""), None, -math.inf)


class _Case(NamedTuple):
    """A machine as it was when the cycle began."""

    state: MachineState
    activity: tuple[str | None, State | None]
    problem: Problem | Hold
    inputs: dict[str, Any]
    alarm: str | None
    was_heard: bool


class Cycle:
    def __init__(
        self,
        fleet: Fleet,
        interval_s: float,
        warm_start: bool,
        setups: Mapping[tuple[str, str], str] | None = None,
    ) -> None:
        self._fleet, self._setups = fleet, setups or {}
        self._interval_s, self._warm_start = interval_s, warm_start
        self._said: dict[str, _Said] = {}

    def run(
        self,
        solve: Solver,
        clock: Callable[[], Moment],
        *,
        everyone: bool = False,
        due: Iterable[str] = (),
    ) -> Outcome:
        """Answers all machines, or those that are `due` and those whose cut has just changed."""
        fleet = self._fleet
        with fleet.lock:
            now = clock()
            ts = timestamp(now.epoch_s)
            names = fleet.states if everyone else fleet.urgent.union(due)
            states = [fleet.states[name] for name in names if name in fleet.states]
            fleet.urgent.clear()
            lived = [(state, state.experience.drain(state.machine.tools)) for state in states]
            changes = records.of_learning(fleet.learner, *fleet.learner.learn(lived), ts)
            alarms = [alarm for state in states for alarm in _drain_alarms(state, ts)]
            cases = [self._case(state, now.steady_s) for state in states]
        solved = iter(solve([c.problem for c in cases if isinstance(c.problem, Problem)]))
        answers = [
            (c, next(solved) if isinstance(c.problem, Problem) else c.problem) for c in cases
        ]
        with fleet.lock:
            # A machine that began to tap while we searched must not get advice for its old cut.
            answers = [(c, a) for c, a in answers if isinstance(a, Hold) or _is_current(c, now)]
            for case, answer in answers:
                self._remember(case, answer)
        # Advice ages from the moment of its data. A hold after a hung search must still be valid.
        outgoing, later = [], clock()
        for case, answer in answers:
            if said := self._message(case, answer, later if isinstance(answer, Hold) else now):
                outgoing.append(said)
                setup = self._setups.get((case.state.machine.name, case.activity[0] or ""))
                changes += records.of_answer(said.message, said.text, setup, case.inputs)
        entries = book([(state.machine, each) for state, each in lived], fleet.learner.models)
        changes += [*records.of_ledger(entries, ts), *map(records.of_alarm, alarms)]
        return Outcome(outgoing, alarms, changes)

    def _case(self, state: MachineState, now_s: float) -> _Case:
        fleet, name, problem = self._fleet, state.machine.name, state.problem(now_s)
        if isinstance(problem, Problem):
            fleet.learner.adjust(problem, state.tool or "")
        was_heard, alarm = name in fleet.heard, state.load.alarm.alarm if state.load.alarm else None
        fleet.heard.discard(name)
        return _Case(state, state.activity, problem, inputs_of(state, problem), alarm, was_heard)

    def _remember(self, case: _Case, answer: Answer) -> None:
        state, tool = case.state, case.activity[0]
        if isinstance(answer, Hold):
            state.uptake.target = None
            return
        state.uptake.advise(tool, answer.now.setting, answer.target.setting)
        if self._warm_start and answer.phase == "cut":
            state.last_targets[tool] = answer.target.setting

    def _message(self, case: _Case, answer: Answer, now: Moment) -> Outgoing | None:
        """None for a hold that a silent machine has already, and that is still valid."""
        state, machine, tool = case.state, case.state.machine, case.activity[0]
        hold = None if isinstance(answer, Advice) else answer
        before = self._said.get(machine.name, _NOTHING_SAID)
        unchanged = before[:3] == (tool, hold, case.alarm)
        if hold and unchanged and not case.was_heard and now.steady_s < before.expires_at_s:
            return None
        if (before.hold and before.hold.reason) != (hold and hold.reason):
            log.info("%s: %s", machine.name, f"hold, {hold.reason}" if hold else "recommending")
        valid_s = max(machine.stale_after_s, 2 * self._interval_s)
        self._said[machine.name] = _Said(tool, hold, case.alarm, now.steady_s + valid_s)
        message = recommendation(
            machine, tool, answer, timestamp(now.epoch_s), timestamp(now.epoch_s + valid_s)
        )
        message |= self._fleet.learner.report(state, tool, now.epoch_s) | {"alarm": case.alarm}
        summary = None if unchanged else to_text({key: message[key] for key in _STATE_KEYS})
        return Outgoing(message, to_text(message), summary, now.steady_s + valid_s)


def _is_current(case: _Case, now: Moment) -> bool:
    return case.state.activity == case.activity and case.state.is_fresh(now.steady_s)


def _drain_alarms(state: MachineState, ts: str) -> list[dict[str, Any]]:
    head = {"v": 1, "machine": state.machine.name, "ts": ts}
    alarms = [head | alarm._asdict() for alarm in state.alarm_news]
    state.alarm_news.clear()
    for alarm in alarms:
        if alarm["active"]:
            log.warning("%s: alarm. %s", state.machine.name, alarm["detail"])
    return alarms
