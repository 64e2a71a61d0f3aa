"""All machines' states, shared by the network thread and the decision loop."""

import json
import queue
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sqlalchemy import Engine, select

from edgeopt.domain.machine_state import MachineState
from edgeopt.domain.shop import Machine, ModelFacts
from edgeopt.learning.learner import Learner
from edgeopt.model.runtime import Model
from edgeopt.store import tables


class Fleet:
    """Hold `lock` to touch a state, the learner, `heard` or `urgent`."""

    def __init__(self, machines: Iterable[Machine], models: Mapping[ModelFacts, Model]) -> None:
        self.lock = threading.Lock()
        self.states = {machine.name: MachineState(machine) for machine in machines}
        self.learner = Learner(models)
        self.heard: set[str] = set()
        self.urgent: set[str] = set()
        self._alarm: queue.SimpleQueue[None] = queue.SimpleQueue()  # safe in a signal handler

    def restore(self, database: Engine) -> None:
        """A depth of cut that was sent once must not fall back to the recipe's after a restart."""
        with database.connect() as connection:
            for machine, tool, name, value, label, _ in connection.execute(
                select(tables.given_values)
            ):
                if (state := self._using(machine, tool)) and name in state.machine.tools[
                    tool
                ].accepted:
                    state.reported[tool][name] = value if label is None else label
            for machine, tool, memory, _ in connection.execute(select(tables.tool_memories)):
                if state := self._using(machine, tool):
                    self.learner.restore(state, tool, json.loads(memory))

    def adopt(self, machines: Mapping[str, Machine], models: Mapping[ModelFacts, Model]) -> None:
        """The same machines, with new models."""
        with self.lock:
            self.learner.models = models
            for name, state in self.states.items():
                state.machine = machines[name]

    def _using(self, machine: str, tool: str) -> MachineState | None:
        state = self.states.get(machine)
        return state if state and tool in state.machine.tools else None

    def wake(self) -> None:
        self._alarm.put(None)

    def sleep(self, at_most_s: float) -> None:
        with suppress(queue.Empty):
            self._alarm.get(timeout=max(at_most_s, 0))
            while True:
                self._alarm.get_nowait()
