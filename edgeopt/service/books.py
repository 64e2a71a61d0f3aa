"""Keeps the machines' books: what their cutting has taught, worn and saved, as rows to store."""

import math
from collections.abc import Container, Iterable, Sequence
from itertools import islice, takewhile

from edgeopt.control.clocks import Moment
from edgeopt.control.ledger import book
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store.rows import Change, Row
from edgeopt.service import records
from edgeopt.service.fleet import Fleet
from edgeopt.service.isolation import contained, isolated
from edgeopt.service.profiles import profile_rows
from edgeopt.service.run_rows import rows_of_runs

_WAIT_INTERVALS, _MACHINES_AT_A_TIME = 5, 8  # for machines that follow a plan


class Books:
    """`failures` has what went wrong for a machine, until its next answer takes it."""

    def __init__(self, fleet: Fleet, interval_s: float, *, has_history: bool) -> None:
        self._fleet, self._wait_s, self._has_history = (
            fleet,
            _WAIT_INTERVALS * interval_s,
            has_history,
        )
        self._due_at_s: dict[str, float] = {}
        self.failures: dict[str, Exception] = {}

    def make_all_due(self) -> None:
        self._due_at_s = dict.fromkeys(self._fleet.states, -math.inf)

    def keep(
        self, states: Sequence[MachineState], due: Container[str], now: Moment
    ) -> list[Change]:
        """Call it before these machines are answered."""
        fleet, ts = self._fleet, timestamp(now.epoch_s)
        turn = self._whose_turn(states, due, now.steady_s)
        lived = [(state, state.cut_log.drain(state.machine.tools)) for state in turn]
        learned = fleet.learner.learn(lived, now.epoch_s)
        self.failures |= learned.failures
        entries = isolated(
            lambda part: [book([(state.machine, s) for state, s in part], fleet.learner.models)],
            lived,
            lambda pair: pair[0].machine.name,
        )
        booked = [entry for part in entries if not isinstance(part, Hold) for entry in part]
        return [
            *records.of_learning(fleet, learned, ts),
            *(row for state in states for row in self._memories(state, ts)),
            *records.of_ledger(booked, ts),
            *records.of_runs(list(dict.fromkeys([*states, *turn])), booked),
        ]

    def close(self, now: Moment) -> list[Change]:
        """For a stop, with all that has come in since."""
        self.make_all_due()
        states = list(self._fleet.states.values())
        return self.keep(states, (), now) + rows_of_runs(states, is_last_call=True)

    def _whose_turn(
        self, states: Iterable[MachineState], due: Container[str], now_s: float
    ) -> list[MachineState]:
        """A machine that follows a plan needs no fresh books, so it waits for a batch."""
        waiting, names = self._due_at_s, []
        for state in states:
            name, is_planned = state.machine.name, state.lookahead.source == "program"
            is_needed = name in due and not is_planned
            if is_needed or not state.cut_log.can_wait(loads_are_observed=is_planned):
                names.append(name)
            else:
                waiting.setdefault(name, now_s + self._wait_s)
        if overdue := sum(1 for _ in takewhile(lambda at_s: at_s <= now_s, waiting.values())):
            names += islice(waiting, max(overdue, _MACHINES_AT_A_TIME))
        for name in names:
            waiting.pop(name, None)
        known = self._fleet.states
        return [known[name] for name in dict.fromkeys(names) if name in known]

    def _memories(self, state: MachineState, ts: str) -> list[Row]:
        ahead, rows = state.lookahead, records.of_memories(state, ts)
        if ahead.profiles and self._has_history:
            ahead.unload_profiles()
            if ahead.unloaded:
                self._fleet.untaught.add(state.machine.name)
        if ahead.unsaved:
            with contained(state.machine.name):
                rows += profile_rows(state, ts)
        return rows
