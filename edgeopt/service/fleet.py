"""All machines' states, shared by the network thread and the decision loop."""

import queue
import threading
from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import Engine, select

from edgeopt.domain.machine_state import MachineState
from edgeopt.domain.shop import Machine
from edgeopt.store import tables


class Fleet:
    """Hold `lock` to touch a state, `heard` or `urgent`."""

    def __init__(self, machines: Iterable[Machine]) -> None:
        self.lock = threading.Lock()
        self.states = {machine.name: MachineState(machine) for machine in machines}
        self.heard: set[str] = set()
        self.urgent: set[str] = set()
        self._alarm: queue.SimpleQueue[None] = queue.SimpleQueue()  # safe in a signal handler

    def restore(self, database: Engine) -> None:
        """A depth of cut that was sent once must not fall back to the recipe's after a restart."""
        with database.connect() as connection:
            for machine, tool, name, value, _ in connection.execute(select(tables.given_values)):
                state = self.states.get(machine)
                recipe = state.machine.tools.get(tool) if state else None
                if state and recipe and name in recipe.accepted:
                    state.reported[tool][name] = value

    def wake(self) -> None:
        self._alarm.put(None)

    def sleep(self, at_most_s: float) -> None:
        with suppress(queue.Empty):
            self._alarm.get(timeout=max(at_most_s, 0))
            while True:
                self._alarm.get_nowait()
