"""All machines' states, which belong to the loop's thread."""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, select

from edgeopt.control.given import GivenValue
from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState, Update
from edgeopt.cutting.shop import Machine, ModelFacts
from edgeopt.history.store import tables
from edgeopt.models.runtime import Model
from edgeopt.service.given_rows import read_given
from edgeopt.service.isolation import contained
from edgeopt.service.run_rows import LastRun, read_last_runs

STORED_TABLES = *tables.REMEMBERED, tables.machines, tables.program_runs  # of `read_stored`


class Stored(NamedTuple):
    """What the history knows of each machine. `memories` are its tools', and `orders` its own."""

    given: list[tuple[str, GivenValue]]
    memories: list[tuple[str, str, str]]
    profiles: Sequence[tuple[str, str]] = ()  # only their names
    runs: Sequence[LastRun] = ()
    orders: Sequence[tuple[str, str, str]] = ()


def read_stored(connection: Connection) -> Stored:
    known, told = tables.profiles.c, tables.machine_memories.c
    profiles = _standing(connection, known.samples, known.machine, known.program)
    orders = _standing(connection, told.value, told.machine, told.name, told.value)
    memories = [row[:3] for row in connection.execute(select(tables.tool_memories))]
    return Stored(read_given(connection), memories, profiles, read_last_runs(connection), orders)


def _standing(connection: Connection, text: Column[str], *columns: Column[str]) -> list[Any]:
    return list(connection.execute(select(*columns).where(text.is_not(None))))


class Fleet:
    """Other threads may read a state, but only the loop changes one.

    The cycle empties `heard` and `urgent`, and the gate `news` and `endangered`. The machines in
    `untaught` wait for a taught part from the history.
    """

    def __init__(self, machines: Iterable[Machine], models: Mapping[ModelFacts, Model]) -> None:
        self.states = {machine.name: MachineState(machine) for machine in machines}
        self.learner = Learner(models)
        self.heard: set[str] = set()
        self.urgent: set[str] = set()
        self.news: set[str] = set()
        self.endangered: set[str] = set()
        self.untaught: set[str] = set()

    @property
    def tools(self) -> set[tuple[str, str]]:
        return {(name, tool) for name, state in self.states.items() for tool in state.machine.tools}

    def adopt(
        self, machines: Mapping[str, Machine], models: Mapping[ModelFacts, Model], stored: Stored
    ) -> None:
        """A new configuration. A machine that stays keeps what is known of it."""
        old, old_tools, self.learner.models = self.states, self.tools, models
        self.states = {name: old.get(name) or MachineState(m) for name, m in machines.items()}
        for name, state in self.states.items():
            with contained(name):
                state.adopt(machines[name])
        self._restore_tools(stored, self.tools - old_tools)
        self._restore_machines(stored, self.states.keys() - old.keys())

    def restore(self, stored: Stored) -> None:
        self._restore_tools(stored, self.tools)
        self._restore_machines(stored, self.states)

    def _restore_tools(self, stored: Stored, tools: Container[tuple[str, str]]) -> None:
        """A depth of cut that was sent once must not fall back to the recipe's after a restart."""
        for machine, given in stored.given:
            if (machine, given.tool) in tools:
                state = self.states[machine]
                if given.name in state.machine.tools[given.tool].accepted:
                    state.given.restore(given)
        for state in self.states.values():
            state.given.follow_recipes(state.machine.tools)
        for machine, tool, memory in stored.memories:
            if (machine, tool) in tools:
                with contained(machine):
                    self.learner.restore(self.states[machine], tool, json.loads(memory))

    def _restore_machines(self, stored: Stored, machines: Container[str]) -> None:
        for machine, run, stop in stored.runs:
            if machine in machines:
                self.states[machine].runs.restore(run, stop)
        for machine, name, value in stored.orders:
            if machine in machines:
                with contained(machine):
                    self.states[machine].restore_memory(name, value)
        for machine, program in stored.profiles:
            if machine in machines:
                self.states[machine].lookahead.profiles[program] = None

    def note(self, name: str, update: Update) -> None:
        self.heard.add(name)
        if update.is_protective:
            self.endangered.add(name)
        if update.urgent:
            self.news.add(name)
            self.urgent.add(name)
