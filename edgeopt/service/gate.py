"""The last check: every override passes here just before it is sent.

No fact can arrive between the last look at an answer and its sending. Protective
overrides leave from here without a model, a device or the disk, and are stored afterwards.
"""

from edgeopt.control.clocks import Moment
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.overrides import overrides_of
from edgeopt.cutting.problem import Problem, ProtectiveOverride
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store.rows import Applied, Change
from edgeopt.service import records
from edgeopt.service.announcer import Outgoing, drain_alarms
from edgeopt.service.cycle import Cycle, Outcome
from edgeopt.service.isolation import contained, failed

PATIENCE_S = 0.5

_LATE = Hold(
    "internal_error",
    f"The cut has changed, and no answer to it was ready within {PATIENCE_S:g} s. "
    "The database, the device or the processor is stalled: see /healthz and the log.",
)


class Gate:
    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        self._standing_until_s: dict[str, float] = {}
        self._waiting_since_s: dict[str, float] = {}

    def release(self, stored: Outcome, now: Moment) -> Outcome:
        """What may still be sent. The changes mark the rest as not applied."""
        cycle, passed, changes = self.cycle, [], list[Change]()
        results = [(said.case, said.answer) for said in stored.outgoing]
        for said, is_current in zip(stored.outgoing, cycle.current(results, now), strict=True):
            name = said.message["machine"]
            is_overtaken = said.case.revision < said.case.state.protected_revision
            if is_current and not is_overtaken:
                passed.append(said)
                self._note(said)
            else:
                cycle.announcer.take_back(name)
                changes.append(Applied(name, said.message["id"], False, None))
        return Outcome(passed, stored.alarms, changes)

    def react(self, now: Moment) -> Outcome:
        """Protective overrides, and holds for machines whose news has gone unanswered."""
        fleet, outcome = self.cycle.fleet, Outcome([], [], [])
        for name in fleet.news:
            if now.steady_s < self._standing_until_s.get(name, 0):
                self._waiting_since_s.setdefault(name, now.steady_s)
        waiting = self._waiting_since_s.items()
        late = {name for name, since_s in waiting if now.steady_s - since_s >= PATIENCE_S}
        for name in sorted(fleet.endangered | late):
            self._waiting_since_s.pop(name, None)
            if state := fleet.states.get(name):
                with contained(name):
                    self._answer(state, now, outcome, is_late=name in late)
        fleet.news.clear()
        fleet.endangered.clear()
        return outcome

    def _answer(self, state: MachineState, now: Moment, outcome: Outcome, *, is_late: bool) -> None:
        cycle, name = self.cycle, state.machine.name
        answer: Problem | ProtectiveOverride | Hold
        try:
            answer = state.problem(now.steady_s)
        except Exception as error:
            answer = failed(name, error)
        if isinstance(answer, Problem):
            cycle.fleet.urgent.add(name)
            if not is_late:
                return
            answer = _LATE
        else:
            cycle.fleet.urgent.discard(name)
        cycle.fleet.heard.add(name)
        state.protected_revision = state.revision = state.revision + 1
        alarms = drain_alarms(state, timestamp(now.epoch_s))
        outcome.alarms.extend(alarms)
        outcome.changes.extend(map(records.of_alarm, alarms))
        if said := cycle.announce(outcome, cycle.case(state, answer, now), answer, now):
            self._note(said)
        if answer is _LATE and now.steady_s < self._standing_until_s.get(name, 0):
            self._waiting_since_s[name] = now.steady_s

    def _note(self, said: Outgoing) -> None:
        name, pair = said.message["machine"], overrides_of(said.message)
        said.case.state.last_answer = said.message, said.case.inputs, said.setup
        has_moved = (
            pair is not None
            and pair != (100, 100)
            and not isinstance(said.answer, ProtectiveOverride)
        )
        if not isinstance(said.answer, Hold):  # a hold may be lost, and the advice then stands
            self._standing_until_s[name] = said.expires_at_s if has_moved else 0.0
        self._waiting_since_s.pop(name, None)
        self.cycle.fleet.news.discard(name)
