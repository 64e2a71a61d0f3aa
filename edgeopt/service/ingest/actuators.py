"""The machines whose overrides the service writes itself: those with a Sparkplug source."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from edgeopt.connect.sources.base import Command, Snapshot, Source, SourceEvent
from edgeopt.connect.sources.sparkplug import SparkplugSource
from edgeopt.connect.sources.sparkplug_overrides import OverrideWriter
from edgeopt.control.machine_state import MachineState
from edgeopt.history.store.rows import Applied
from edgeopt.service.isolation import contained

log = logging.getLogger(__name__)


class Actuators:
    def __init__(self) -> None:
        self._writers: dict[str, OverrideWriter] = {}
        self._commands: list[Command] = []
        self._complaints: dict[str, str | None] = {}

    @property
    def machines(self) -> list[str]:
        return list(self._writers)

    def adopt(self, sources: Mapping[str, Source]) -> None:
        for name, writer in list(self._writers.items()):
            if sources.get(name) is not writer.source:
                writer.fall_back(time.monotonic())
                self._commands += self._writers.pop(name).commands
        for name, source in sources.items():
            if isinstance(source, SparkplugSource) and name not in self._writers:
                self._writers[name] = OverrideWriter(source)

    def observe(self, state: MachineState, event: SourceEvent, now_s: float) -> None:
        writer = self._writers.get(state.machine.name)
        if writer and isinstance(event, Snapshot) and not event.is_past and state.is_fresh(now_s):
            writer.observe(*state.activity, event.fields, now_s)

    def follow(self, message: Mapping[str, Any], now_s: float) -> None:
        if writer := self._writers.get(message["machine"]):
            with contained(message["machine"]):
                writer.receive(message, now_s)

    def resume(self, machine: str) -> None:
        if writer := self._writers.get(machine):
            writer.follower.resume()

    def fall_back(self, now_s: float) -> None:
        for name, writer in self._writers.items():
            with contained(name):
                writer.fall_back(now_s)

    def collect(self, now_s: float) -> tuple[list[Command], list[Applied]]:
        """The writes that are due, and the recommendations whose fate is now known."""
        commands, self._commands, marks = self._commands, [], []
        for name, writer in self._writers.items():
            with contained(name):
                writer.carry_out(writer.follower.tick(now_s))
            commands += writer.commands
            for id_, applied, why in writer.acks:
                marks.append(Applied(name, id_, applied, None))
                if why and why != self._complaints.get(name):
                    log.warning("%s: an override was not written. %s", name, why)
                self._complaints[name] = why
            writer.commands, writer.acks = [], []
        return commands, marks
