"""Starts the threads and the device, runs the loop, and stops them in order."""

import hashlib
import logging
import socket
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeopt.connect.commands import REFUSED, Command
from edgeopt.connect.messages import validate
from edgeopt.connect.mqtt import receipts
from edgeopt.connect.mqtt.broker import broker_of
from edgeopt.connect.mqtt.link import Link
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.database import describe, open_database, start_afresh
from edgeopt.history.store.lock import sole_instance
from edgeopt.history.store.roster import read_departed
from edgeopt.history.store.rows import Row
from edgeopt.history.store.upkeep import Upkeep, retention_of
from edgeopt.history.store.writer import Writer
from edgeopt.plan.job_plan import Plan
from edgeopt.search.planner import Planner
from edgeopt.service.background import Background
from edgeopt.service.cases import setups_of
from edgeopt.service.commands import carry_out
from edgeopt.service.config.loader import Config
from edgeopt.service.cycle import Cycle
from edgeopt.service.device_watchdog import DeviceWatchdog
from edgeopt.service.edge_node import EdgeNode, node_of
from edgeopt.service.fleet import Fleet, read_stored
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.service.ingest.receiver import Receiver, now, read_receipts
from edgeopt.service.isolation import contained
from edgeopt.service.links import Links
from edgeopt.service.lobes import Diagrams, awaiting_lobes
from edgeopt.service.loop import Loop
from edgeopt.service.outlet import Outlet
from edgeopt.service.reloader import Reloaded, Reloader
from edgeopt.service.systemd import Supervisor
from edgeopt.service.vitals import Vitals, troubles_of

if TYPE_CHECKING:
    from edgeopt.service.programs.library import Library

log = logging.getLogger(__name__)

_WATCH_EVERY_S, _LAST_ROWS_WITHIN_S = 0.2, 5.0
_HUNG_AFTER_S, _COMMAND_WITHIN_S = 30.0, 5.0
_NOT_TAKEN = "The service did not get to this command in time. Give it again."
_NOT_STORED = "The command is in force, but not stored yet, so a restart now would forget it."


class Service:
    """`stop`, `reload` and `vitals` are safe from any thread, and from a signal handler."""

    def __init__(self, config: Config, planner: Planner | None = None) -> None:
        """`planner` may be open already."""
        with ExitStack() as held:  # a start that fails lets go of the lock and the database
            self._assemble(config, planner, held)
            self._held = held.pop_all()

    def _assemble(self, config: Config, planner: Planner | None, held: ExitStack) -> None:
        mqtt = config.file.mqtt
        broker, client_id = broker_of(mqtt, config.path), _client_id(config)
        self.config, self._topics = config, Topics(mqtt.prefix, mqtt.box)
        held.enter_context(sole_instance(config.store, client_id))
        self._fleet = Fleet(config.machines.values(), config.models)
        database = self._database = open_database(config.store)
        held.callback(database.dispose)
        with database.connect() as connection:
            self._fleet.restore(read_stored(connection))
            seen = read_receipts(connection, client_id)
            departed = read_departed(connection, mqtt.box, config.machines)
        self._upkeep = Upkeep(
            retention_of(config.file.store, config.store), client_id, receipts.WINDOW
        )
        self._writer = Writer(database, self._upkeep)
        held.callback(self._writer.close)
        self._link = Link(broker, client_id, self._topics, departed, self._writer.has_room)
        self._writer.after_commit = self._link.wake
        self._links = Links(self._topics, self._link.publish)
        held.callback(self._links.close)
        self._decoder = Decoder(config, self._fleet, self._topics)
        self._receiver = Receiver(self._decoder, seen, self._link, self._writer)
        node = node_of(config.file)
        self._node = EdgeNode(broker, client_id, *node) if node else None
        self._gate = Gate(Cycle(self._fleet, 1, False))  # `_configure` brings the real cycle
        self._outlet = Outlet(
            self._topics, self._link, self._receiver, self._node, self._writer, self._gate
        )
        self._receiver.react = self._outlet.react
        planner = planner or Planner(config.machines.values(), config.models, config.device_choice)
        self._device = DeviceWatchdog(planner, self._link.wake)
        self._reloader, self._supervisor = Reloader(config), Supervisor()
        self._library: Library | None = None
        self._lobes = Background[Diagrams]("lobes", self._hurry, spare=4096)
        self._plans = Background[Plan]("plans", self._hurry)
        held.callback(self._lobes.close)
        held.callback(self._plans.close)
        self._loop = Loop(self._gate, self._link, self._writer, self._outlet, database)
        self._stopping, self._beat_at_s = False, time.monotonic()
        self._configure(config)

    @property
    def fleet(self) -> Fleet:
        return self._fleet

    def stop(self) -> None:
        self._stopping = True
        self._link.wake()

    def reload(self) -> None:
        self._reloader.request()

    def tell(self, machine: str, body: Mapping[str, Any], who: str, via: str) -> dict[str, Any]:
        """Waits its turn among the messages. Returns its row once that is stored.

        Raises InputError if it is refused, and TimeoutError with what has become of it.
        """
        command, done = validate(Command, {**body, "who": who, "via": via}), Future[Any]()

        def run() -> None:
            if not done.set_running_or_notify_cancel():
                return
            try:
                if not (state := self._fleet.states.get(machine)):
                    raise InputError(f'There is no machine "{machine:.200}".')
                text = command.model_dump_json(exclude_none=True)
                row, changes = carry_out(self._fleet, state, command, text, now())
                self._outlet.react()
                self._writer.write(changes, partial(done.set_result, row))
            except Exception as error:
                done.set_exception(error)

        self._link.call(run)
        try:
            row: dict[str, Any] = done.result(_COMMAND_WITHIN_S)
        except TimeoutError:
            if done.cancel():  # so that it does not happen later
                raise TimeoutError(_NOT_TAKEN) from None
            raise TimeoutError(_NOT_STORED) from None
        if row["outcome"].startswith(REFUSED):
            raise InputError(row["outcome"])
        return row

    def vitals(self) -> Vitals:
        link, decoder, writer = self._link, self._decoder, self._writer
        disk = self._upkeep.outlook
        troubles = {
            **troubles_of(link, writer),
            "links": self._links.trouble,
            "disk": disk.warning,
            "device": not self._device.is_working and self._device.planner.pool.last_failure,
            "loop": self._is_hung() and "A thread has stopped making progress.",
        }
        return Vitals(
            {part: text for part, text in troubles.items() if text},
            dict(decoder.taken),
            dict(self._outlet.answers),
            decoder.refusals.count,
            decoder.repeats,
            writer.queued,
            link.waited_s,
            self._loop.cycle_s,
            self._loop.cycles,
            disk.full_in_days,
        )

    def run(self) -> None:
        with self._held:
            self._link.open(self._receiver)
            if self._node:
                self._node.open()
            try:
                self._watch_programs(self.config)
                self._keep_ticking()
            finally:
                self._shut_down()
            if (damage := self._writer.damage) and isinstance(self.config.store, Path):
                start_afresh(self.config.store, damage).dispose()
                raise OSError("Stopped, to start again on the new database.")

    def _keep_ticking(self) -> None:
        is_ready, watch_at_s = False, 0.0
        while not (self._stopping or self._writer.damage):
            if time.monotonic() >= watch_at_s:
                watch_at_s = time.monotonic() + _WATCH_EVERY_S
                self._watch_threads(feeds=is_ready)
                self._device.revive()
                self._links.check()
                if is_ready and (reloaded := self._reloader.poll()):
                    self._adopt(reloaded)
            if self._device.has_tried and not is_ready:
                is_ready = True
                self._link.set_ready()
                self._supervisor.notify("READY=1")
            if is_ready:
                self._loop.tick()
            else:
                self._link.step()

    def _watch_threads(self, *, feeds: bool) -> None:
        """A missing broker or a full disk is no reason to restart: the watchdog is still fed."""
        self._beat_at_s = time.monotonic()
        if not (self._writer.is_alive or self._writer.damage):
            raise RuntimeError("a thread of the service has died")
        self._writer.log_delay()
        if self._library:
            self._library.check()
        if feeds and not self._is_hung():
            self._supervisor.feed(lambda: " ".join(self.vitals().troubles.values()) or "Running.")

    def _is_hung(self) -> bool:
        beats = self._beat_at_s, self._writer.beat_at_s, self._loop.searching_since_s
        return time.monotonic() - min(beats) > _HUNG_AFTER_S

    def _adopt(self, reloaded: Reloaded) -> None:
        config, planner, stored = reloaded
        self._device.replace(planner)
        self._fleet.adopt(config.machines, config.models, stored)
        self._loop.reconsider()
        self._configure(config)
        self._watch_programs(config)
        digests = ", ".join(facts.digest for facts in config.models)
        log.info("Reloaded %s. Now using %s", config.path, digests)

    def _configure(self, config: Config) -> None:
        optimizer, (setups, rows) = config.file.optimizer, setups_of(config)
        box = {"box": config.file.mqtt.box}
        self._writer.write(
            rows + [Row(tables.machines, box | {"machine": m}) for m in config.machines]
        )
        pace = optimizer.interval_s, optimizer.warm_start
        solve = self._device.solver
        self._gate.cycle = Cycle(self._fleet, *pace, setups, self._lobes, self._plans, solve)
        for machine in config.machines.values():
            for recipe in machine.tools.values():
                with contained(machine.name):
                    awaiting_lobes(self._lobes, machine, recipe, {})
        self._upkeep.retention = retention_of(config.file.store, config.store)
        self._receiver.adopt(config)
        self._links.adopt(config.path, config.file)
        self._link.set_patience(m.stale_after_s for m in config.machines.values())
        if self._node:
            self._node.set_machines(config.machines)
        self.config = config

    def _hurry(self, machine: str) -> None:
        self._link.call(lambda: self._fleet.urgent.add(machine))

    def _watch_programs(self, config: Config) -> None:
        if self._library:
            self._library.adopt(config)
        elif any(machine.has_programs for machine in config.file.machines.values()):
            from edgeopt.service.programs.library import Library  # slow, and many shops have none

            self._library = Library(config, self._fleet, self._link.call)
            self._library.open()

    def _shut_down(self) -> None:
        self._stopping = True
        self._supervisor.notify("STOPPING=1")
        self._links.ask_to_stop()
        self._link.stop_taking()
        self._writer.stop_retrying()
        self._loop.close()
        self._receiver.close()
        self._writer.write(self._gate.cycle.books.close(now()))
        self._writer.flush(_LAST_ROWS_WITHIN_S)
        self._receiver.fall_back()
        self._link.close()
        self._links.close()
        if self._node:
            self._node.close()
        self._writer.close()
        self._device.close()
        if self._library:
            self._library.close()
        log.info("Stopped")


def _client_id(config: Config) -> str:
    """The same at each start, so that the broker finds our session again."""
    mqtt, store = config.file.mqtt, config.store
    place = store.resolve() if isinstance(store, Path) else describe(store)
    identity = " ".join(
        map(str, filter(None, (socket.gethostname(), place, mqtt.prefix, mqtt.box)))
    )
    return mqtt.client_id or f"edgeopt-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
